//! The low arena: one allocation that the pointers of 32-bit modules are offsets into.

use std::sync::{Arc, Mutex};

use super::free_list::FreeList;
use super::{ALIGN, Allocation, Allocator, Location, Region, rounded};
use crate::error::{Error, Result};
use crate::gpu::lock;

pub struct Arena {
    memory: Allocation,
    free: Mutex<FreeList>,
}

/// A range of the arena, which is free again when this is dropped.
pub struct Lease {
    arena: Arc<Arena>,
    pub offset: u64,
    bytes: u64,
}

impl Arena {
    pub fn new(allocator: &Arc<Allocator>, bytes: u64) -> Result<Arena> {
        let memory = allocator.allocate(Location::Device, bytes, ALIGN)?;
        let mut free = FreeList::default();
        // No lease starts at zero, which is the null pointer.
        free.give(ALIGN..memory.region().bytes);
        Ok(Arena { memory, free: Mutex::new(free) })
    }

    pub fn lease(self: &Arc<Self>, bytes: u64, align: u64) -> Result<Lease> {
        let offset = lock(&self.free).take(rounded(bytes), align).ok_or_else(|| {
            let size = self.memory.region().bytes;
            Error::OutOfMemory(format!("the low arena of {size} bytes has no room for {bytes} more"))
        })?;
        Ok(Lease { arena: self.clone(), offset, bytes: rounded(bytes) })
    }
}

impl Lease {
    pub fn region(&self) -> Region {
        self.arena.memory.region().part(self.offset, self.bytes)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        lock(&self.arena.free).give(self.offset..self.offset + self.bytes);
    }
}
