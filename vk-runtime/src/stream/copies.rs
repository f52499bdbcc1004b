//! A stream's copies and fills.

use bytemuck::Pod;

use super::Stream;
use crate::buffer::{Buffer, Span};
use crate::error::{Error, Result};
use crate::rows::Rows;
use crate::transfer;

impl Stream {
    /// Queues a copy to the start of a buffer. `data` is not needed after the call.
    pub fn write<T: Pod>(&mut self, buffer: &Buffer, data: &[T]) -> Result<()> {
        let bytes: &[u8] = bytemuck::cast_slice(data);
        let target = self.span(buffer, bytes.len() as u64)?;
        if let Some(mapped) = buffer.host_pointer()
            && self.has_finished()
        {
            self.timeline().context.gpu.check_alive()?;
            // SAFETY: the buffer is mapped and this large, and no work of the stream's comes before.
            unsafe { mapped.copy_from(bytes.as_ptr(), bytes.len()) };
            return Ok(());
        }
        transfer::write(self.admit()?, &target, bytes)
    }

    /// Waits for the stream, and gives the whole elements that a buffer then holds.
    pub fn read<T: Pod>(&mut self, buffer: &Buffer) -> Result<Vec<T>> {
        let mut data = vec![T::zeroed(); (buffer.size() as usize).checked_div(size_of::<T>()).unwrap_or(0)];
        self.read_into(buffer, &mut data).map(|()| data)
    }

    /// Waits for the stream, and fills `data` from the start of a buffer.
    pub fn read_into<T: Pod>(&mut self, buffer: &Buffer, data: &mut [T]) -> Result<()> {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(data);
        let source = self.span(buffer, bytes.len() as u64)?;
        if bytes.is_empty() {
            return self.wait();
        }
        if let Some(mapped) = buffer.host_pointer() {
            self.wait()?;
            // SAFETY: the buffer is mapped and this large, and the stream's work is done.
            unsafe { mapped.copy_to(bytes.as_mut_ptr(), bytes.len()) };
            return Ok(());
        }
        transfer::read(self.admit()?, &source, bytes)?;
        self.timeline().take_fault()
    }

    /// Queues a copy of all of one buffer to the start of another, which it must not overlap.
    pub fn copy(&mut self, from: &Buffer, to: &Buffer) -> Result<()> {
        self.copy_rows(from, to, Rows::one(from.size()))
    }

    /// Queues a copy of rows between the starts of two buffers. No row of the target may overlap another, or one of the
    /// source.
    pub fn copy_rows(&mut self, from: &Buffer, to: &Buffer, rows: Rows) -> Result<()> {
        let extent = |pitch| if rows.is_empty() { 0 } else { rows.extent(pitch) };
        let source = self.span(from, extent(rows.from_pitch))?;
        let target = self.span(to, extent(rows.to_pitch))?;
        if rows.is_empty() {
            return Ok(());
        }
        // Memory that is imported twice has two device addresses.
        let overlap = match from.host_pointer().zip(to.host_pointer()) {
            Some((from, to)) => rows.overlap(from.addr() as u64, to.addr() as u64),
            None => rows.overlap(from.address(), to.address()),
        };
        if overlap {
            return Err(Error::Invalid("a copy's source and its target overlap".to_owned()));
        }
        transfer::copy(self.admit()?, &source, &target, rows)
    }

    /// Queues a fill of a whole buffer with the bytes of a word, lowest first and over and over.
    pub fn fill(&mut self, buffer: &Buffer, word: u32) -> Result<()> {
        let span = self.span(buffer, buffer.size())?;
        transfer::fill(self.admit()?, &span, word)
    }

    /// The first so many bytes of a buffer, which must be this device's.
    fn span(&self, buffer: &Buffer, bytes: u64) -> Result<Span> {
        self.timeline().context.check_owns(&buffer.context, "buffer")?;
        Ok(buffer.slice(..bytes)?.span())
    }
}
