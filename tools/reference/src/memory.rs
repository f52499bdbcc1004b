//! Global memory: allocations with gaps between them, so that an overrun is a fault.
//!
//! Any number of threads may use it. Its lock is held for one access of a kernel at most, and never for a copy.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use ptxvk_abi::fault::FaultKind;
use ptxvk_abi::limits;

use crate::allocation::Allocation;
use crate::error::{Error, Result};
use crate::words::from_bytes;

/// Generic addresses of shared and of local memory start here, whatever the width of a pointer.
pub(crate) const SHARED_WINDOW: u64 = 0xfe00_0000;
pub(crate) const LOCAL_WINDOW: u64 = 0xff00_0000;
pub(crate) const WINDOW_BYTES: u64 = 1 << 24;
const WINDOWS: Range<u64> = SHARED_WINDOW..LOCAL_WINDOW + WINDOW_BYTES;
/// The global addresses at which a kernel sees its own parameters. A function's are below them.
pub(crate) const PARAMETERS: Range<u64> = WINDOW_BYTES..WINDOW_BYTES + limits::PARAMETER_BYTES;

const LARGEST_ALLOCATION: u64 = 1 << 33;
/// The least alignment of an allocation, and the least gap between two.
const GRAIN: u64 = 256;
/// The bytes that a long copy or fill moves at a time.
const CHUNK_BYTES: u64 = 64 << 10;

/// The bytes that global and constant addresses point to.
pub struct Memory {
    address_bits: u32,
    map: RwLock<Map>,
}

/// Names a range of the host's that [`Memory::import`] has taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Import {
    start: u64,
    serial: u64,
}

struct Map {
    /// By their addresses.
    allocations: BTreeMap<u64, Arc<Allocation>>,
    /// These may overlap.
    imports: BTreeMap<Import, Arc<Allocation>>,
    imports_made: u64,
    /// No address of our own making is used twice, so that a use after `free` is a fault.
    next: u64,
}

impl Memory {
    pub(crate) fn new(address_bits: u32) -> Memory {
        let map = Map {
            allocations: BTreeMap::new(),
            imports: BTreeMap::new(),
            imports_made: 0,
            next: PARAMETERS.end,
        };
        Memory { address_bits, map: RwLock::new(map) }
    }

    fn map(&self) -> RwLockReadGuard<'_, Map> {
        self.map.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn map_mut(&self) -> RwLockWriteGuard<'_, Map> {
        self.map.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// Zeroed memory, whose address depends only on what was allocated before.
    pub fn allocate(&self, bytes: u64, align: u64) -> Result<u64> {
        let allocation = zeroed(bytes, size_of::<u64>() as u64)?;
        let mut map = self.map_mut();
        let mut after = map.next;
        let start = loop {
            let start = (after + GRAIN).next_multiple_of(align.max(GRAIN));
            match map.obstacle(start..start + allocation.padded_size + GRAIN) {
                Some(obstacle) if obstacle == WINDOWS => after = WINDOWS.end - GRAIN,
                Some(obstacle) => after = obstacle.end,
                None => break start,
            }
        };
        if self.address_bits < 64 && start >= WINDOWS.end {
            return Err(no_room(bytes));
        }
        map.next = start + allocation.padded_size;
        map.allocations.insert(start, Arc::new(allocation));
        Ok(start)
    }

    /// Zeroed memory that has the same address for kernels as for this process, and so one that nothing else here has.
    /// If it `is_mapped`, the host may use it by that address, and a kernel that polls it waits for the host.
    pub fn allocate_unified(&self, bytes: u64, align: u64, is_mapped: bool) -> Result<u64> {
        if self.address_bits < 64 {
            return Err(no_host_addresses());
        }
        // The heap of a program that is not position-independent is low, among addresses of our own making. What is
        // refused is kept for now, so that the system offers something else.
        let mut refused = Vec::new();
        loop {
            let mut allocation = zeroed(bytes, align.max(GRAIN))?;
            allocation.is_mapped = is_mapped;
            let range = allocation.host_range();
            let mut map = self.map_mut();
            if map.made_up_obstacle(&range).is_none() {
                map.allocations.insert(range.start, Arc::new(allocation));
                return Ok(range.start);
            }
            refused.push(allocation);
        }
    }

    /// Lets kernels and copies reach memory of this process, by its own addresses.
    ///
    /// # Safety
    ///
    /// The range must stay valid until [`Memory::release`], and the end of any copy that began before that.
    pub unsafe fn import(&self, start: *mut u8, bytes: u64) -> Result<Import> {
        if self.address_bits < 64 {
            return Err(no_host_addresses());
        }
        // SAFETY: the caller's promise.
        let allocation = unsafe { Allocation::imported(start, bytes) };
        let range = allocation.host_range();
        let mut map = self.map_mut();
        if map.made_up_obstacle(&range).is_some() {
            return Err(Error::Invalid(format!(
                "the interpreter has another use for the addresses {range:#x?}"
            )));
        }
        let import = Import { start: range.start, serial: map.imports_made };
        map.imports_made += 1;
        map.imports.insert(import, Arc::new(allocation));
        Ok(import)
    }

    /// Ends an import.
    pub fn release(&self, import: Import) {
        self.map_mut().imports.remove(&import);
    }

    /// Ends the allocation that starts at an address.
    pub fn free(&self, start: u64) {
        // Its pages go back to the system once the lock is free.
        let _allocation = self.map_mut().allocations.remove(&start);
    }

    /// Fills `bytes` from within one allocation.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        let (allocation, offset) = self.hold(address, bytes.len() as u64)?;
        allocation.read(offset, bytes);
        Ok(())
    }

    /// Writes within one allocation.
    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        let (allocation, offset) = self.hold(address, bytes.len() as u64)?;
        allocation.write(offset, bytes);
        Ok(())
    }

    /// Copies between ranges that do not overlap.
    pub fn copy(&self, to: u64, from: u64, bytes: u64) -> Result<()> {
        let (target, target_offset) = self.hold(to, bytes)?;
        let (source, source_offset) = self.hold(from, bytes)?;
        let mut buffer = vec![0; bytes.min(CHUNK_BYTES) as usize];
        for (done, count) in chunks(bytes) {
            source.read(source_offset + done, &mut buffer[..count]);
            target.write(target_offset + done, &buffer[..count]);
        }
        Ok(())
    }

    /// Fills a range with the bytes of a word, lowest first and over and over.
    pub fn fill(&self, address: u64, bytes: u64, word: u32) -> Result<()> {
        let (allocation, offset) = self.hold(address, bytes)?;
        let pattern = word.to_le_bytes().repeat(bytes.min(CHUNK_BYTES).div_ceil(4) as usize);
        for (done, count) in chunks(bytes) {
            allocation.write(offset + done, &pattern[..count]);
        }
        Ok(())
    }

    /// A value of up to eight bytes.
    pub(crate) fn load(&self, address: u64, size: usize) -> Result<u64> {
        let mut bytes = [0; 8];
        self.visit(address, size, |allocation, offset| allocation.read(offset, &mut bytes[..size]))?;
        Ok(from_bytes(&bytes))
    }

    /// Shows `work` the allocation that holds a range, and the range's offset in it.
    pub(crate) fn visit<T>(
        &self,
        address: u64,
        count: usize,
        work: impl FnOnce(&Arc<Allocation>, u64) -> T,
    ) -> Result<T> {
        let map = self.map();
        let Some((start, allocation)) = map.find(address, count) else {
            return Err(outside_allocations(address, count));
        };
        Ok(work(allocation, address - start))
    }

    /// The allocation that holds a range, and the range's offset in it.
    pub(crate) fn hold(&self, address: u64, bytes: u64) -> Result<(Arc<Allocation>, u64)> {
        self.visit(address, bytes as usize, |allocation, offset| (allocation.clone(), offset))
    }

    /// The allocation that holds a range, or else the last that starts before it, without its padding.
    pub(crate) fn nearest(&self, address: u64, count: usize) -> Option<Range<u64>> {
        let map = self.map();
        let (start, allocation) = map.find(address, count).or_else(|| map.last_before(address))?;
        Some(start..start + allocation.size)
    }
}

impl Map {
    fn last_before(&self, address: u64) -> Option<(u64, &Arc<Allocation>)> {
        self.allocations.range(..=address).next_back().map(|(&start, allocation)| (start, allocation))
    }

    fn find(&self, address: u64, count: usize) -> Option<(u64, &Arc<Allocation>)> {
        let imports = self.imports.range(..=Import { start: address, serial: u64::MAX }).rev();
        let imports = imports.map(|(import, allocation)| (import.start, allocation));
        let mut candidates = self.last_before(address).into_iter().chain(imports);
        candidates.find(|(start, allocation)| allocation.holds(address - start, count))
    }

    /// Something in the way of a range of new addresses.
    fn obstacle(&self, range: Range<u64>) -> Option<Range<u64>> {
        let last = self.last_before(range.end - 1).map(|(start, last)| start..start + last.padded_size);
        let imports = self.imports.values().map(|import| import.host_range());
        [WINDOWS].into_iter().chain(last).chain(imports).find(|other| overlap(other, &range))
    }

    /// Addresses of our own making that a range of the host's overlaps.
    fn made_up_obstacle(&self, range: &Range<u64>) -> Option<Range<u64>> {
        let before_end = self.allocations.range(..range.end.max(range.start + 1)).rev();
        let overlapping =
            before_end.take_while(|(start, other)| **start + other.padded_size.max(1) > range.start);
        let made_up = overlapping
            .filter(|(start, other)| **start != other.host_range().start)
            .map(|(&start, other)| start..start + other.padded_size);
        [PARAMETERS, WINDOWS].into_iter().filter(|other| overlap(other, range)).chain(made_up).next()
    }
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

/// The offset and the size of each chunk of so many bytes.
fn chunks(bytes: u64) -> impl Iterator<Item = (u64, usize)> {
    (0..bytes).step_by(CHUNK_BYTES as usize).map(move |done| (done, CHUNK_BYTES.min(bytes - done) as usize))
}

fn zeroed(bytes: u64, align: u64) -> Result<Allocation> {
    let allocation = (bytes <= LARGEST_ALLOCATION).then(|| Allocation::zeroed(bytes, align as usize));
    allocation.flatten().ok_or_else(|| no_room(bytes))
}

fn no_room(bytes: u64) -> Error {
    Error::OutOfMemory(format!("the interpreter has no room for {bytes} more bytes"))
}

fn no_host_addresses() -> Error {
    Error::Invalid("a module with 32-bit addresses cannot reach the host's memory".to_owned())
}

pub(crate) fn outside_allocations(address: u64, count: usize) -> Error {
    Error::fault(FaultKind::WildAccess, format!("{count} bytes at {address:#x} are outside every allocation"))
}
