//! Copies and fills.

use ash::vk;
use bytemuck::Pod;

use crate::error::{Error, Result};
use crate::stream::STAGING_BYTES;
use crate::{Buffer, Stream};

impl Stream {
    /// Queues a copy to the start of a buffer. `data` is not needed after the call.
    pub fn write<T: Pod>(&mut self, buffer: &Buffer, data: &[T]) -> Result<()> {
        self.context.check_owns(&buffer.context, "buffer")?;
        let bytes: &[u8] = bytemuck::cast_slice(data);
        let (target, start) = buffer.slice(..bytes.len() as u64)?.raw();
        for (chunk, to) in bytes.chunks(STAGING_BYTES).zip((start..).step_by(STAGING_BYTES)) {
            let at = self.reserve(chunk.len(), 16)?;
            self.staging.mapped()[at..][..chunk.len()].copy_from_slice(chunk);
            self.transfer(self.staged(at), (target, to), chunk.len() as u64)?;
        }
        Ok(())
    }

    /// Waits for the stream, and gives the whole elements that a buffer then holds.
    pub fn read<T: Pod>(&mut self, buffer: &Buffer) -> Result<Vec<T>> {
        let mut data = vec![T::zeroed(); (buffer.size() as usize).checked_div(size_of::<T>()).unwrap_or(0)];
        self.read_into(buffer, &mut data).map(|()| data)
    }

    /// Waits for the stream, and fills `data` from the start of a buffer.
    pub fn read_into<T: Pod>(&mut self, buffer: &Buffer, data: &mut [T]) -> Result<()> {
        self.context.check_owns(&buffer.context, "buffer")?;
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(data);
        let (source, start) = buffer.slice(..bytes.len() as u64)?.raw();
        for (chunk, from) in bytes.chunks_mut(STAGING_BYTES).zip((start..).step_by(STAGING_BYTES)) {
            let at = self.reserve(chunk.len(), 16)?;
            self.transfer((source, from), self.staged(at), chunk.len() as u64)?;
            self.wait()?;
            chunk.copy_from_slice(&self.staging.mapped()[at..][..chunk.len()]);
        }
        self.wait()
    }

    /// Queues a copy of all of one buffer to the start of another, which it must not overlap.
    pub fn copy(&mut self, from: &Buffer, to: &Buffer) -> Result<()> {
        [from, to].into_iter().try_for_each(|buffer| self.context.check_owns(&buffer.context, "buffer"))?;
        let (source, target) = (from.raw(), to.slice(..from.size())?.raw());
        if source.0 == target.0 && source.1.abs_diff(target.1) < from.size() {
            return Err(Error::Invalid("a copy's source and its target overlap".to_owned()));
        }
        self.reserve(0, 1)?;
        if from.size() == 0 { Ok(()) } else { self.transfer(source, target, from.size()) }
    }

    /// Queues a fill of a whole buffer with the bytes of a word, lowest first and over and over.
    pub fn fill(&mut self, buffer: &Buffer, word: u32) -> Result<()> {
        // The device fills aligned words alone.
        let ((raw, start), size) = (buffer.raw(), buffer.size());
        let head = (start.wrapping_neg() % 4).min(size);
        let (middle, turned) = ((size - head) / 4 * 4, word.rotate_right(8 * head as u32));
        self.write(buffer, &word.to_le_bytes()[..head as usize])?;
        self.write(
            &buffer.slice(head + middle..)?,
            &turned.to_le_bytes()[..(size - head - middle) as usize],
        )?;
        if middle == 0 {
            return Ok(());
        }
        self.reserve(0, 1)?;
        // SAFETY: the range is aligned and inside the buffer, which outlives the batch.
        self.record(|device, commands| unsafe {
            device.cmd_fill_buffer(commands, raw, start + head, middle, turned)
        })
    }

    fn staged(&self, at: usize) -> (vk::Buffer, u64) {
        (self.staging.buffer, self.staging.start + at as u64)
    }

    fn transfer(&mut self, from: (vk::Buffer, u64), to: (vk::Buffer, u64), size: u64) -> Result<()> {
        let region = vk::BufferCopy { src_offset: from.1, dst_offset: to.1, size };
        // SAFETY: the ranges are inside their buffers, which outlive the batch, and do not overlap.
        self.record(|device, commands| unsafe { device.cmd_copy_buffer(commands, from.0, to.0, &[region]) })
    }
}
