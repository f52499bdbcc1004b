//! Hands out ranges of a few large Vulkan buffers. It does not know when the device is done with a range.

pub mod arena;
mod block;
mod claims;
mod free_list;
mod pool;

use ash::vk;

pub use block::{Block, Location};
pub use pool::{Allocation, Allocator};

/// CUDA's alignment for every allocation. Sizes are multiples of it too, so nothing is lost between neighbours.
pub const ALIGN: u64 = 256;

/// Blocks and large allocations start on a multiple of this.
const PAGE: u64 = 4096;

/// A range of a Vulkan buffer, by each of its names. It does not keep the buffer alive.
#[derive(Clone, Copy)]
pub struct Region {
    pub buffer: vk::Buffer,
    pub offset: u64,
    pub bytes: u64,
    pub address: u64,
    /// Where this process has it, if it is mapped. On a GPU that is not its device address.
    host_address: Option<usize>,
}

impl Region {
    /// So many bytes, this far into it.
    pub fn part(self, skipped: u64, bytes: u64) -> Region {
        Region {
            buffer: self.buffer,
            offset: self.offset + skipped,
            bytes,
            address: self.address + skipped,
            host_address: self.host_address.map(|start| start + skipped as usize),
        }
    }

    /// What names its buffer on a device that binds memory.
    pub fn high_word(self) -> u16 {
        (self.address >> 32) as u16
    }

    pub fn host_pointer(self) -> Option<*mut u8> {
        self.host_address.map(std::ptr::with_exposed_provenance_mut)
    }
}

/// The bytes that an allocation takes. They cover the whole word in which a kernel may access its last byte.
fn rounded(bytes: u64) -> u64 {
    bytes.max(1).checked_next_multiple_of(ALIGN).unwrap_or(u64::MAX)
}

/// The bytes from an address to the next multiple of an alignment.
fn gap(address: u64, align: u64) -> u64 {
    (align - address % align) % align
}
