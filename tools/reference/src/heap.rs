//! What `malloc` hands out. Each block is an allocation by itself, so that an overrun or a late use is a fault.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ptxvk_abi::fault::FaultKind;
use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::memory::Memory;

/// What CUDA promises of a block.
const ALIGNMENT: u64 = 16;

/// A heap, which any number of launches may share. Its blocks end with it.
pub struct Heap {
    memory: Arc<Memory>,
    capacity: u64,
    blocks: Mutex<Blocks>,
}

#[derive(Default)]
struct Blocks {
    /// By their addresses.
    sizes: FxHashMap<u64, u64>,
    total: u64,
}

impl Heap {
    /// A heap whose blocks have fewer than `capacity` bytes together.
    pub fn new(memory: Arc<Memory>, capacity: u64) -> Heap {
        Heap { memory, capacity, blocks: Mutex::default() }
    }

    fn blocks(&self) -> MutexGuard<'_, Blocks> {
        self.blocks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives null if the heap is full.
    pub(crate) fn allocate(&self, bytes: u64) -> Result<u64> {
        let mut blocks = self.blocks();
        if bytes >= self.capacity - blocks.total {
            return Ok(0);
        }
        let pointer = self.memory.allocate(bytes, ALIGNMENT)?;
        blocks.sizes.insert(pointer, bytes);
        blocks.total += bytes;
        Ok(pointer)
    }

    /// Returns the block's size.
    pub(crate) fn free(&self, pointer: u64) -> Result<u64> {
        let mut blocks = self.blocks();
        let bytes = blocks.sizes.remove(&pointer).ok_or(FaultKind::BadFree)?;
        blocks.total -= bytes;
        self.memory.free(pointer);
        Ok(bytes)
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        self.blocks().sizes.keys().for_each(|&pointer| self.memory.free(pointer));
    }
}
