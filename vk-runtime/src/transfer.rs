//! Copies and fills, as commands on a timeline. Their arguments have been checked.

use std::sync::Arc;

use ash::vk;

use crate::buffer::{Span, Storage};
use crate::error::Result;
use crate::memory::{ALIGN, Location, Region};
use crate::pacing::TRANSFER_BYTES;
use crate::rows::Rows;
use crate::timeline::{Command, Timeline, Work};

/// Copies from and to ordinary memory go in pieces of this size, so that the host fills one while the device moves
/// another. A few fit the staging memory that a device always has.
const STAGING_BYTES: usize = 4 << 20;

/// The most rows in one command.
const COMMAND_ROWS: u64 = 4096;

/// A row takes at least as long as so many bytes do.
const LEAST_ROW_BYTES: u64 = 1024;

/// Queues a copy to the start of a span.
pub fn write(timeline: &Arc<Timeline>, to: &Span, bytes: &[u8]) -> Result<()> {
    for (index, piece) in bytes.chunks(STAGING_BYTES).enumerate() {
        let size = piece.len() as u64;
        timeline.make_room();
        let staging = stage(timeline, size)?;
        // SAFETY: the staging memory is new, mapped and this large.
        unsafe { staging.mapped().copy_from_nonoverlapping(piece.as_ptr(), piece.len()) };
        let target = to.part((index * STAGING_BYTES) as u64, size);
        let command = Command { staged_bytes: size, ..copy_command(staging, target, Rows::one(size)) };
        timeline.push(Work::Command(command))?;
    }
    Ok(())
}

/// Waits for the work so far, and fills `bytes` from the start of a span.
pub fn read(timeline: &Arc<Timeline>, from: &Span, bytes: &mut [u8]) -> Result<()> {
    let mut in_flight = None;
    for (index, piece) in bytes.chunks_mut(STAGING_BYTES).enumerate() {
        let size = piece.len() as u64;
        let staging = stage(timeline, size)?;
        let source = from.part((index * STAGING_BYTES) as u64, size);
        let position =
            timeline.push_to_wait(Work::Command(copy_command(source, staging.clone(), Rows::one(size))))?;
        let earlier = in_flight.replace(Download { position, staging, piece });
        earlier.map_or(Ok(()), |download| download.finish(timeline))?;
    }
    in_flight.map_or(Ok(()), |download| download.finish(timeline))
}

/// A piece on its way to the host.
struct Download<'a> {
    position: u64,
    staging: Span,
    piece: &'a mut [u8],
}

impl Download<'_> {
    fn finish(self, timeline: &Timeline) -> Result<()> {
        timeline.wait_until(self.position)?;
        // SAFETY: the staging memory is mapped and as large as the piece, and the device is done with it.
        unsafe { self.staging.mapped().copy_to_nonoverlapping(self.piece.as_mut_ptr(), self.piece.len()) };
        Ok(())
    }
}

/// Staging memory. If the heap is full, earlier copies give theirs back as they end.
fn stage(timeline: &Timeline, bytes: u64) -> Result<Span> {
    let allocate = || timeline.context.allocator.allocate(Location::Staging, bytes, ALIGN);
    let allocation = timeline.retry_while_it_frees(allocate)?;
    Ok(Span::whole(Arc::new(Storage::Own(allocation))))
}

/// Queues a copy of rows between the starts of two spans.
pub fn copy(timeline: &Arc<Timeline>, from: &Span, to: &Span, rows: Rows) -> Result<()> {
    let rows = rows.joined();
    for column in (0..rows.width).step_by(TRANSFER_BYTES as usize) {
        let width = TRANSFER_BYTES.min(rows.width - column);
        let most_rows = COMMAND_ROWS.min(TRANSFER_BYTES / width);
        for row in (0..rows.count).step_by(most_rows as usize) {
            let piece = Rows { width, count: most_rows.min(rows.count - row), ..rows };
            let source = from.starting_at(row * rows.from_pitch + column);
            let target = to.starting_at(row * rows.to_pitch + column);
            timeline.push(Work::Command(copy_command(source, target, piece)))?;
        }
    }
    Ok(())
}

fn copy_command(from: Span, to: Span, rows: Rows) -> Command {
    let command = Command::new(move |device, commands| {
        let (source, target) = (from.region(), to.region());
        let row = |index| vk::BufferCopy {
            src_offset: source.offset + index * rows.from_pitch,
            dst_offset: target.offset + index * rows.to_pitch,
            size: rows.width,
        };
        let regions: Vec<_> = (0..rows.count).map(row).collect();
        // SAFETY: the rows are inside their buffers, which this closure owns, and no target overlaps any other row.
        unsafe { device.cmd_copy_buffer(commands, source.buffer, target.buffer, &regions) };
    });
    Command { share: share(rows.count * rows.width.max(LEAST_ROW_BYTES)), ..command }
}

/// Queues a fill of a span with the bytes of a word, lowest first and over and over.
pub fn fill(timeline: &Arc<Timeline>, span: &Span, word: u32) -> Result<()> {
    // The device fills aligned words alone.
    let region = span.region();
    let head = (region.offset.wrapping_neg() % 4).min(region.bytes);
    let middle = (region.bytes - head) / 4 * 4;
    let tail = region.bytes - head - middle;
    let turned = word.rotate_right(8 * head as u32);
    write(timeline, span, &word.to_le_bytes()[..head as usize])?;
    write(timeline, &span.starting_at(head + middle), &turned.to_le_bytes()[..tail as usize])?;
    fill_words(timeline, region.part(head, middle), turned, span.clone())
}

/// Queues a fill of aligned words. `owner` must keep them allocated.
pub fn fill_words(
    timeline: &Arc<Timeline>,
    region: Region,
    word: u32,
    owner: impl Clone + Send + Sync + 'static,
) -> Result<()> {
    for start in (0..region.bytes).step_by(TRANSFER_BYTES as usize) {
        let piece = region.part(start, TRANSFER_BYTES.min(region.bytes - start));
        let owner = owner.clone();
        let command = Command::new(move |device, commands| {
            let _kept = &owner;
            // SAFETY: the range is aligned and inside the buffer, which this closure keeps.
            unsafe { device.cmd_fill_buffer(commands, piece.buffer, piece.offset, piece.bytes, word) };
        });
        timeline.push(Work::Command(Command { share: share(piece.bytes), ..command }))?;
    }
    Ok(())
}

/// The share of a batch's time that copying or filling so many bytes takes.
fn share(bytes: u64) -> f64 {
    bytes as f64 / TRANSFER_BYTES as f64
}
