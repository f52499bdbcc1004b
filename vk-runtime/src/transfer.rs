//! Copies and fills.

use ash::vk;
use bytemuck::Pod;

use crate::error::{Error, Result};
use crate::memory::Region;
use crate::pacing::TRANSFER_BYTES;
use crate::stream::STAGING_BYTES;
use crate::{Buffer, Stream};

impl Stream {
    /// Queues a copy to the start of a buffer. `data` is not needed after the call.
    pub fn write<T: Pod>(&mut self, buffer: &Buffer, data: &[T]) -> Result<()> {
        self.context.check_owns(&buffer.context, "buffer")?;
        let bytes: &[u8] = bytemuck::cast_slice(data);
        let target = buffer.slice(..bytes.len() as u64)?.region();
        for (chunk, to) in bytes.chunks(STAGING_BYTES).zip(pieces(target, STAGING_BYTES as u64)) {
            let at = self.reserve(share(to), chunk.len(), 16)?;
            self.staging.mapped()[at..][..chunk.len()].copy_from_slice(chunk);
            self.transfer(self.staging.region().part(at as u64, to.bytes), to)?;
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
        let source = buffer.slice(..bytes.len() as u64)?.region();
        for (chunk, from) in bytes.chunks_mut(STAGING_BYTES).zip(pieces(source, STAGING_BYTES as u64)) {
            let at = self.reserve(share(from), chunk.len(), 16)?;
            self.transfer(from, self.staging.region().part(at as u64, from.bytes))?;
            self.wait()?;
            chunk.copy_from_slice(&self.staging.mapped()[at..][..chunk.len()]);
        }
        self.wait()
    }

    /// Queues a copy of all of one buffer to the start of another, which it must not overlap.
    pub fn copy(&mut self, from: &Buffer, to: &Buffer) -> Result<()> {
        [from, to].into_iter().try_for_each(|buffer| self.context.check_owns(&buffer.context, "buffer"))?;
        let (source, target) = (from.region(), to.slice(..from.size())?.region());
        if source.address.abs_diff(target.address) < from.size() {
            return Err(Error::Invalid("a copy's source and its target overlap".to_owned()));
        }
        for (from, to) in pieces(source, TRANSFER_BYTES).zip(pieces(target, TRANSFER_BYTES)) {
            self.reserve(share(from), 0, 1)?;
            self.transfer(from, to)?;
        }
        Ok(())
    }

    /// Queues a fill of a whole buffer with the bytes of a word, lowest first and over and over.
    pub fn fill(&mut self, buffer: &Buffer, word: u32) -> Result<()> {
        // The device fills aligned words alone.
        let (region, size) = (buffer.region(), buffer.size());
        let head = (region.offset.wrapping_neg() % 4).min(size);
        let (middle, turned) = ((size - head) / 4 * 4, word.rotate_right(8 * head as u32));
        self.write(buffer, &word.to_le_bytes()[..head as usize])?;
        self.write(
            &buffer.slice(head + middle..)?,
            &turned.to_le_bytes()[..(size - head - middle) as usize],
        )?;
        self.fill_words(region.part(head, middle), turned)
    }

    /// The region must be of aligned words, and outlive the batch.
    pub(crate) fn fill_words(&mut self, region: Region, word: u32) -> Result<()> {
        for piece in pieces(region, TRANSFER_BYTES) {
            self.reserve(share(piece), 0, 1)?;
            // SAFETY: the range is aligned and inside the buffer, which outlives the batch.
            self.record(|device, commands| unsafe {
                device.cmd_fill_buffer(commands, piece.buffer, piece.offset, piece.bytes, word)
            })?;
        }
        Ok(())
    }

    fn transfer(&mut self, from: Region, to: Region) -> Result<()> {
        let range = vk::BufferCopy { src_offset: from.offset, dst_offset: to.offset, size: from.bytes };
        // SAFETY: the ranges are inside their buffers, which outlive the batch, and do not overlap.
        self.record(|device, commands| unsafe {
            device.cmd_copy_buffer(commands, from.buffer, to.buffer, &[range])
        })
    }
}

/// A region in pieces of at most so many bytes.
fn pieces(region: Region, most: u64) -> impl Iterator<Item = Region> {
    (0..region.bytes).step_by(most as usize).map(move |at| region.part(at, most.min(region.bytes - at)))
}

/// The share of a submission's time that copying or filling a region takes.
fn share(region: Region) -> f64 {
    region.bytes as f64 / TRANSFER_BYTES as f64
}
