//! Global memory: allocations with gaps between them, so that an overrun is a fault.

use std::collections::BTreeMap;

use ptxvk_abi::limits;

use crate::{Error, Result};

/// Generic addresses of shared and of local memory start here, whatever the width of a pointer.
pub(crate) const SHARED_WINDOW: u64 = 0xfe00_0000;
pub(crate) const LOCAL_WINDOW: u64 = 0xff00_0000;
pub(crate) const WINDOW_BYTES: u64 = 1 << 24;
/// The lowest global address, at which the running kernel has its parameters. A function's are below it.
pub(crate) const PARAMETERS: u64 = WINDOW_BYTES;

const LARGEST_ALLOCATION: u64 = 1 << 33;

struct Allocation {
    /// Like a device's, it is padded to whole vectors.
    storage: Vec<u8>,
    /// The bytes of the storage before its address, and those that were asked for.
    skipped: usize,
    size: u64,
}

/// The bytes that global and constant addresses point to.
pub struct Memory {
    address_bits: u32,
    allocations: BTreeMap<u64, Allocation>,
    /// No address is used twice, so that a use after `free` is a fault.
    next: u64,
}

impl Memory {
    pub(crate) fn new(address_bits: u32) -> Memory {
        Memory { address_bits, allocations: BTreeMap::new(), next: PARAMETERS + limits::PARAMETER_BYTES }
    }

    /// Zeroed memory.
    pub fn allocate(&mut self, bytes: u64, align: u64) -> Result<u64> {
        let mut start = (self.next + 256).next_multiple_of(align.max(256));
        if start < 1 << 32 && start.saturating_add(bytes) > SHARED_WINDOW - 256 {
            start = 1 << 32;
        }
        let storage = zeros(bytes, 0, self.address_bits == 64 || start >> 32 == 0)?;
        self.next = start + storage.len() as u64;
        self.allocations.insert(start, Allocation { storage, skipped: 0, size: bytes });
        Ok(start)
    }

    /// Zeroed memory, aligned to 256 bytes, that has the same address for kernels as for this process.
    pub fn allocate_unified(&mut self, bytes: u64) -> Result<u64> {
        let mut storage = zeros(bytes, 256, self.address_bits == 64)?;
        let address = storage.as_mut_ptr().expose_provenance();
        let start = address.next_multiple_of(256);
        self.allocations.insert(start as u64, Allocation { storage, skipped: start - address, size: bytes });
        Ok(start as u64)
    }

    pub(crate) fn set_parameters(&mut self, mut storage: Vec<u8>) {
        storage.resize(storage.len().next_multiple_of(16), 0);
        self.allocations.insert(PARAMETERS, Allocation { size: storage.len() as u64, storage, skipped: 0 });
    }

    /// Ends the allocation that starts at an address.
    pub fn free(&mut self, start: u64) {
        self.allocations.remove(&start);
    }

    /// The start and the size of the last allocation that starts at or before an address.
    pub(crate) fn before(&self, address: u64) -> Option<(u64, u64)> {
        self.allocations.range(..=address).next_back().map(|(&start, allocation)| (start, allocation.size))
    }

    /// A range within one allocation.
    pub fn bytes(&mut self, address: u64, count: usize) -> Result<&mut [u8]> {
        let found = self.allocations.range_mut(..=address).next_back().and_then(|(start, allocation)| {
            let padded = &mut allocation.storage[allocation.skipped..]
                [..allocation.size.next_multiple_of(16) as usize];
            padded.get_mut((address - start) as usize..)?.get_mut(..count)
        });
        found.ok_or_else(|| {
            Error::Fault(format!("{count} bytes at {address:#x} are outside every allocation"))
        })
    }
}

fn zeros(bytes: u64, spare: usize, has_address: bool) -> Result<Vec<u8>> {
    let fits = has_address && bytes <= LARGEST_ALLOCATION;
    let storage =
        fits.then(|| bytemuck::allocation::try_zeroed_vec(bytes.next_multiple_of(16) as usize + spare).ok());
    storage
        .flatten()
        .ok_or_else(|| Error::Fault(format!("the interpreter has no room for {bytes} more bytes")))
}
