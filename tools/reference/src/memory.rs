//! Global memory: allocations with gaps between them, so that an overrun is a fault.

use std::collections::BTreeMap;

use crate::{Error, Result};

/// Generic addresses of shared and of local memory start here, whatever the width of a pointer.
pub(crate) const SHARED_WINDOW: u64 = 0xfe00_0000;
pub(crate) const LOCAL_WINDOW: u64 = 0xff00_0000;
/// No global address is below this, which tells a kernel's parameter from a function's.
pub(crate) const WINDOW_BYTES: u64 = 1 << 24;

const LARGEST_ALLOCATION: u64 = 1 << 33;

/// The bytes that global and constant addresses point to.
pub struct Memory {
    address_bits: u32,
    allocations: BTreeMap<u64, Vec<u8>>,
}

impl Memory {
    pub(crate) fn new(address_bits: u32) -> Memory {
        Memory { address_bits, allocations: BTreeMap::new() }
    }

    /// Zeroed memory. Like a device's, it is padded to whole vectors.
    pub fn allocate(&mut self, bytes: u64, align: u64) -> Result<u64> {
        let end =
            self.allocations.last_key_value().map_or(WINDOW_BYTES, |(start, data)| start + data.len() as u64);
        let mut start = (end + 256).next_multiple_of(align.max(256));
        if start < 1 << 32 && start.saturating_add(bytes) > SHARED_WINDOW - 256 {
            start = 1 << 32;
        }
        if bytes > LARGEST_ALLOCATION || (self.address_bits == 32 && start >> 32 != 0) {
            return Err(Error::Fault(format!("the interpreter has no room for {bytes} more bytes")));
        }
        self.allocations.insert(start, vec![0; bytes.next_multiple_of(16) as usize]);
        Ok(start)
    }

    pub(crate) fn free(&mut self, start: u64) {
        self.allocations.remove(&start);
    }

    /// A range within one allocation.
    pub fn bytes(&mut self, address: u64, count: usize) -> Result<&mut [u8]> {
        let found = self.allocations.range_mut(..=address).next_back();
        let bytes =
            found.and_then(|(start, data)| data.get_mut((address - start) as usize..)?.get_mut(..count));
        bytes.ok_or_else(|| {
            Error::Fault(format!("{count} bytes at {address:#x} are outside every allocation"))
        })
    }
}
