//! The low arena: one block of memory that the pointers of 32-bit modules are offsets into.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::error::{Error, Result};
use crate::gpu::{Block, lock};

/// No allocation starts below this, so that none has a null pointer.
const FIRST: u64 = 256;

pub struct Arena {
    pub block: Block,
    bytes: u64,
    /// The end of each free range, by its start. No two touch.
    free: Mutex<BTreeMap<u64, u64>>,
}

/// A range of the arena, which is free again when this is dropped.
pub struct Lease {
    pub arena: Arc<Arena>,
    taken: Range<u64>,
    /// Where the aligned part of the range starts.
    pub offset: u64,
}

impl Arena {
    pub fn new(block: Block, bytes: u64) -> Arena {
        Arena { block, bytes, free: Mutex::new([(FIRST, bytes)].into()) }
    }

    pub fn lease(self: &Arc<Self>, bytes: u64, align: u64) -> Result<Lease> {
        let mut free = lock(&self.free);
        let fits = |(start, end): &(u64, u64)| start.next_multiple_of(align).saturating_add(bytes) <= *end;
        let Some((start, end)) = free.iter().map(|(&start, &end)| (start, end)).find(fits) else {
            let size = self.bytes;
            return Err(Error::OutOfMemory(format!(
                "the low arena of {size} bytes has no room for {bytes} more"
            )));
        };
        let offset = start.next_multiple_of(align);
        free.remove(&start);
        if offset + bytes < end {
            free.insert(offset + bytes, end);
        }
        Ok(Lease { arena: self.clone(), taken: start..offset + bytes, offset })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut free = lock(&self.arena.free);
        let end = free.remove(&self.taken.end).unwrap_or(self.taken.end);
        let before = free.range(..self.taken.start).next_back().filter(|(_, end)| **end == self.taken.start);
        let start = before.map_or(self.taken.start, |(&start, _)| start);
        free.insert(start, end);
    }
}
