//! The ranges of a pool's memory, and which stream may have each next.
//!
//! It is handed its chunks, and calls no device.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeBounds;
use std::sync::Arc;

use ptxvk_device::{Event, Memory};

/// A range starts as an allocation of its size would. See [`ptxvk_device::Device::allocate`].
const ALIGNMENT: u64 = 256;
const LARGE_BYTES: u64 = 64 << 10;
const LARGE_ALIGNMENT: u64 = 4 << 10;

/// A free that its stream may not have reached.
#[derive(Clone)]
pub(crate) struct PendingFree {
    pub stream: u64,
    /// Drawn before the event is recorded, so that of two frees on a stream the higher one's event stands for
    /// both.
    pub serial: u64,
    pub event: Option<Arc<dyn Event>>,
}

struct Chunk {
    memory: Memory,
    /// How many ranges of it are handed out.
    taken: usize,
}

#[derive(Clone)]
struct FreeRange {
    end: u64,
    /// The address of its chunk.
    chunk: u64,
    pending: Option<PendingFree>,
}

/// The free ranges, in two orders.
#[derive(Default)]
struct FreeRanges {
    by_start: BTreeMap<u64, FreeRange>,
    /// The size and then the start of each.
    by_size: BTreeSet<(u64, u64)>,
}

impl FreeRanges {
    fn insert(&mut self, start: u64, range: FreeRange) {
        self.by_size.insert((range.end - start, start));
        self.by_start.insert(start, range);
    }

    fn remove(&mut self, start: u64) {
        if let Some(range) = self.by_start.remove(&start) {
            self.by_size.remove(&(range.end - start, start));
        }
    }

    /// Removes those that start among some addresses and are chosen.
    fn extract(
        &mut self,
        addresses: impl RangeBounds<u64>,
        chooses: impl Fn(&FreeRange) -> bool,
    ) -> Vec<(u64, FreeRange)> {
        let extracted: Vec<_> = self.by_start.extract_if(addresses, |_, range| chooses(range)).collect();
        for (start, range) in &extracted {
            self.by_size.remove(&(range.end - start, *start));
        }
        extracted
    }

    /// Those of so many bytes or more, smallest first.
    fn at_least(&self, bytes: u64) -> impl Iterator<Item = (u64, &FreeRange)> {
        self.by_size.range((bytes, 0)..).map(|&(_, start)| (start, &self.by_start[&start]))
    }
}

/// A range that has been handed out.
pub(crate) struct Taken {
    pub memory: Memory,
    /// What must have happened before it is used.
    pub pending: Option<PendingFree>,
}

/// Chunks of one device, by their addresses.
#[derive(Default)]
pub(crate) struct Arena {
    chunks: BTreeMap<u64, Chunk>,
    free: FreeRanges,
    reserved_bytes: u64,
}

impl Arena {
    pub fn reserved_bytes(&self) -> u64 {
        self.reserved_bytes
    }

    pub fn has_free_ranges(&self) -> bool {
        !self.free.by_start.is_empty()
    }

    /// Adds a chunk, whose size is a multiple of a page.
    pub fn add(&mut self, memory: Memory) {
        let start = memory.pointer();
        self.reserved_bytes += memory.bytes();
        self.free.insert(start, FreeRange { end: start + memory.bytes(), chunk: start, pending: None });
        self.chunks.insert(start, Chunk { memory, taken: 0 });
    }

    /// Cuts so many bytes from the smallest free range that has room, and that has no pending free which is
    /// refused.
    pub fn take(&mut self, bytes: u64, accepts: impl Fn(&PendingFree) -> bool) -> Option<Taken> {
        let alignment = if bytes >= LARGE_BYTES { LARGE_ALIGNMENT } else { ALIGNMENT };
        let room = bytes.checked_next_multiple_of(ALIGNMENT)?;
        let (range_start, range) = self
            .free
            .at_least(room)
            .filter(|(start, range)| range.end.saturating_sub(start.next_multiple_of(alignment)) >= room)
            .find(|(_, range)| range.pending.as_ref().is_none_or(&accepts))?;
        let range = range.clone();
        let start = range_start.next_multiple_of(alignment);
        let chunk = self.chunks.get_mut(&range.chunk)?;
        let memory = chunk.memory.part(start - range.chunk, bytes).ok()?;

        chunk.taken += 1;
        self.free.remove(range_start);
        if range_start < start {
            self.free.insert(range_start, FreeRange { end: start, ..range.clone() });
        }
        if start + room < range.end {
            self.free.insert(start + room, range.clone());
        }
        Some(Taken { memory, pending: range.pending })
    }

    /// Takes back the range that `take` gave for so many bytes.
    pub fn give_back(&mut self, start: u64, bytes: u64, pending: Option<PendingFree>) {
        let Some((&chunk_start, chunk)) = self.chunks.range_mut(..=start).next_back() else { return };
        chunk.taken -= 1;
        let end = start + bytes.next_multiple_of(ALIGNMENT);
        self.insert_joined(start, FreeRange { end, chunk: chunk_start, pending });
    }

    fn insert_joined(&mut self, mut start: u64, mut range: FreeRange) {
        if let Some((&before_start, before)) = self.free.by_start.range(..start).next_back()
            && before.end == start
            && let Some(joined) = join(before, &range)
        {
            self.free.remove(before_start);
            start = before_start;
            range = joined;
        }
        if let Some(joined) = self.free.by_start.get(&range.end).and_then(|after| join(&range, after)) {
            self.free.remove(range.end);
            range = joined;
        }
        self.free.insert(start, range);
    }

    /// Opens to all streams the ranges whose frees have been reached.
    pub fn settle(&mut self, is_reached: impl Fn(&PendingFree) -> bool) {
        let reached = self.free.extract(.., |range| range.pending.as_ref().is_some_and(&is_reached));
        for (start, range) in reached {
            self.insert_joined(start, FreeRange { pending: None, ..range });
        }
    }

    /// Removes each chunk that is all free and that is chosen, given what is reserved and the chunk's size.
    /// A chunk with a pending free stays, unless `takes_pending`: its device then keeps it until the free is
    /// reached.
    pub fn release(&mut self, takes_pending: bool, chooses: impl Fn(u64, u64) -> bool) -> Vec<Memory> {
        let mut released = Vec::new();
        self.chunks.retain(|&start, chunk| {
            let bytes = chunk.memory.bytes();
            let addresses = start..start + bytes;
            let goes = chunk.taken == 0
                && (takes_pending
                    || self.free.by_start.range(addresses.clone()).all(|(_, free)| free.pending.is_none()))
                && chooses(self.reserved_bytes, bytes);
            if goes {
                self.free.extract(addresses, |_| true);
                self.reserved_bytes -= bytes;
                released.push(chunk.memory.clone());
            }
            !goes
        });
        released
    }
}

/// One range for two neighbours, if they are of one chunk and wait for one stream at most.
fn join(low: &FreeRange, high: &FreeRange) -> Option<FreeRange> {
    let pending = match (&low.pending, &high.pending) {
        (Some(one), Some(other)) if one.stream != other.stream => return None,
        (one, other) => one.iter().chain(other).max_by_key(|pending| pending.serial),
    };
    (low.chunk == high.chunk).then(|| FreeRange {
        end: high.end,
        chunk: low.chunk,
        pending: pending.cloned(),
    })
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use ptxvk_device::{Device, MemoryKind, Reference, Settings};

    use super::*;

    #[test]
    fn taking_does_not_look_at_every_hole() {
        const PIECES: u64 = 1000;
        let device = Reference::open(&Settings::default());
        let mut arena = Arena::default();
        arena.add(device.allocate(PIECES * ALIGNMENT, MemoryKind::Device).unwrap());
        let starts: Vec<_> = (0..PIECES).map(|_| arena.take(1, |_| true).unwrap().memory.pointer()).collect();
        for (serial, &start) in (0..).zip(starts.iter().step_by(2)) {
            arena.give_back(start, 1, Some(PendingFree { stream: 1, serial, event: None }));
        }

        let looks = Cell::new(0);
        let accepts = |_: &PendingFree| {
            looks.set(looks.get() + 1);
            true
        };
        assert_eq!(arena.take(1, accepts).unwrap().memory.pointer(), starts[0]);
        assert_eq!(looks.get(), 1);
    }
}
