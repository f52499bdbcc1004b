//! The factors that `wgmma` and `tcgen05` find in shared memory.
//!
//! The manual's sections are "Shared Memory Matrix Layout" and "Matrix Descriptor Format".

use ptxvk_ptx::{Access, LINE_BYTES, Space};

use crate::context::Context;
use crate::error::Result;
use crate::location::PLAIN;
use crate::thread::Thread;
use crate::words::low;
use crate::{access, cluster};

/// The manual's layouts are in elements of 128 bits.
pub const UNIT_BYTES: usize = 16;

/// What one instruction reads of a row of A, or of a column of B.
pub type Line = [u8; LINE_BYTES as usize];

#[derive(Clone, Copy)]
pub struct Descriptor {
    /// That of the block whose memory it describes.
    rank: usize,
    start: usize,
    /// The leading dimension byte offset, and the stride dimension byte offset.
    leading: usize,
    stride: usize,
    base_offset: usize,
    /// In bytes.
    swizzle: Option<usize>,
}

impl Descriptor {
    pub fn decode(bits: u64, rank: usize) -> Descriptor {
        let field = |position: u32, count: u32| low(bits >> position, count) as usize;
        Descriptor {
            rank,
            start: field(0, 14) * UNIT_BYTES,
            leading: field(16, 14) * UNIT_BYTES,
            stride: field(32, 14) * UNIT_BYTES,
            base_offset: field(49, 3),
            swizzle: [None, Some(128), Some(64), Some(32)][field(62, 2)],
        }
    }

    /// The manual's canonical K-major layouts: where a byte of a line is.
    fn k_major(self, line: usize, byte: usize) -> usize {
        let in_group = match self.swizzle {
            None => line % 8 * UNIT_BYTES + byte / UNIT_BYTES * self.leading + byte % UNIT_BYTES,
            Some(width) => line % 8 * width + byte,
        };
        self.address(line / 8 * self.stride + in_group)
    }

    /// Its MN-major ones: where a byte is, of those that all lines have at `k`.
    fn mn_major(self, k: usize, byte: usize) -> usize {
        self.address(match self.swizzle {
            None => {
                byte / UNIT_BYTES * self.stride
                    + byte % UNIT_BYTES
                    + k / 8 * self.leading
                    + k % 8 * UNIT_BYTES
            }
            Some(width) => byte / width * self.leading + byte % width + k / 8 * self.stride + k % 8 * width,
        })
    }

    fn address(self, offset: usize) -> usize {
        let address = self.start + offset;
        let Some(width) = self.swizzle else { return address };
        let row_in_pattern = (address / 128).wrapping_sub(self.base_offset);
        address ^ (row_in_pattern % (width / UNIT_BYTES) * UNIT_BYTES)
    }

    /// One of the two units of a line of a K-major matrix.
    pub fn read_unit(
        self,
        context: &mut Context,
        thread: &mut Thread,
        line: usize,
        unit: usize,
    ) -> Result<[u8; UNIT_BYTES]> {
        self.read(context, thread, self.k_major(line, unit * UNIT_BYTES))
    }

    /// A multiple of eight lines. `transposed` has the bytes of an element, if the factor is MN-major.
    pub fn read_lines(
        self,
        context: &mut Context,
        thread: &mut Thread,
        lines: std::ops::Range<usize>,
        transposed: Option<usize>,
    ) -> Result<Vec<Line>> {
        let mut found = vec![Line::default(); lines.len()];
        let Some(size) = transposed else {
            for (line, bytes) in lines.zip(&mut found) {
                for (unit, place) in bytes.chunks_mut(UNIT_BYTES).enumerate() {
                    place.copy_from_slice(&self.read_unit(context, thread, line, unit)?);
                }
            }
            return Ok(found);
        };
        let per_unit = UNIT_BYTES / size;
        for k in 0..size_of::<Line>() / size {
            for (first, neighbours) in lines.clone().step_by(per_unit).zip(found.chunks_mut(per_unit)) {
                let unit = self.read(context, thread, self.mn_major(k, first * size))?;
                for (bytes, element) in neighbours.iter_mut().zip(unit.chunks(size)) {
                    bytes[k * size..][..size].copy_from_slice(element);
                }
            }
        }
        Ok(found)
    }

    fn read(self, context: &mut Context, thread: &mut Thread, offset: usize) -> Result<[u8; UNIT_BYTES]> {
        let shared = Access { space: Some(Space::Cluster), ..PLAIN };
        let address = cluster::in_block(offset as u64, self.rank as u64);
        let words = access::load(context, thread, shared, address, 8, UNIT_BYTES / 8)?;
        Ok(std::array::from_fn(|index| words[index / 8].to_le_bytes()[index % 8]))
    }
}

/// `count` bits of a line, from this one on.
pub fn bits_at(line: &Line, position: u32, count: u32) -> u64 {
    let bytes = &line[position as usize / 8..];
    low(crate::words::from_bytes(bytes) >> (position % 8), count)
}

/// The elements of a line that has no padding.
pub fn elements(line: &Line, bits: u32) -> Vec<u64> {
    (0..8 * LINE_BYTES).step_by(bits as usize).map(|position| bits_at(line, position, bits)).collect()
}
