//! A pool's memory: reserved in chunks, and handed out and taken back in stream order.
//!
//! A stream has what it has freed back at once. Another has it when the free has been reached, which an event
//! tells. An event ends a submission, so none is recorded while a pool serves a single stream.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use abi::Status;
use abi::memory::pool::PoolAttribute;
use parking_lot::Mutex;
use ptxvk_device::{Memory, MemoryKind, Timing};

use crate::context::Context;
use crate::device::Device;
use crate::driver::Driver;
use crate::error::{Error, Result, invalid};
use crate::memory::arena::{Arena, PendingFree};
use crate::memory::backing;
use crate::stream::Stream;

/// A chunk's size is a multiple of this. Small allocations share one.
const CHUNK_GRANULE: u64 = 1 << 20;

/// The memory of one pool.
pub struct Reserve {
    device: Arc<Device>,
    kind: MemoryKind,
    /// The program's limit, in whole granules.
    most_bytes: Option<u64>,
    /// How many frees there have been.
    frees: AtomicU64,
    state: Mutex<State>,
}

struct State {
    arena: Arena,
    /// The id of the first stream that has used it. Only that one's frees can lack an event.
    first_stream: Option<u64>,
    has_other_streams: bool,
    used_bytes: u64,
    used_high: u64,
    reserved_high: u64,
    release_threshold: u64,
    /// Only a permission: which events a stream has waited for is not tracked.
    reuse_follows_events: bool,
    reuse_is_opportunistic: bool,
    reuse_adds_dependencies: bool,
}

impl State {
    fn note_user(&mut self, stream: &Stream) {
        self.has_other_streams |= *self.first_stream.get_or_insert(stream.id()) != stream.id();
    }
}

/// A stream is forgotten only once it is idle, and a fault ends its work.
fn is_idle(driver: &Driver, id: u64) -> bool {
    let stream = Context::all(driver).iter().flat_map(Stream::all).find(|stream| stream.id() == id);
    stream.is_none_or(|stream| stream.is_idle().unwrap_or(true))
}

impl Reserve {
    /// With a limit of zero, it may take all that the device has.
    pub(crate) fn new(device: Arc<Device>, kind: MemoryKind, most_bytes: u64) -> Reserve {
        let state = State {
            arena: Arena::default(),
            first_stream: None,
            has_other_streams: false,
            used_bytes: 0,
            used_high: 0,
            reserved_high: 0,
            release_threshold: 0,
            reuse_follows_events: true,
            reuse_is_opportunistic: true,
            reuse_adds_dependencies: true,
        };
        let most_bytes = most_bytes.checked_next_multiple_of(CHUNK_GRANULE).filter(|&bytes| bytes > 0);
        Reserve { device, kind, most_bytes, frees: AtomicU64::new(0), state: Mutex::new(state) }
    }

    /// The value of an attribute. A switch is 0 or 1.
    pub fn attribute(&self, attribute: PoolAttribute) -> u64 {
        let state = self.state.lock();
        match attribute {
            PoolAttribute::ReuseFollowsEvents => state.reuse_follows_events.into(),
            PoolAttribute::ReuseIsOpportunistic => state.reuse_is_opportunistic.into(),
            PoolAttribute::ReuseAddsDependencies => state.reuse_adds_dependencies.into(),
            PoolAttribute::ReleaseThreshold => state.release_threshold,
            PoolAttribute::Reserved => state.arena.reserved_bytes(),
            PoolAttribute::ReservedHigh => state.reserved_high,
            PoolAttribute::Used => state.used_bytes,
            PoolAttribute::UsedHigh => state.used_high,
        }
    }

    /// Sets an attribute. A high-water mark takes only zero, and falls to the present level.
    pub fn set_attribute(&self, attribute: PoolAttribute, value: u64) -> Result {
        let mut state = self.state.lock();
        match attribute {
            PoolAttribute::ReuseFollowsEvents => state.reuse_follows_events = value != 0,
            PoolAttribute::ReuseIsOpportunistic => state.reuse_is_opportunistic = value != 0,
            PoolAttribute::ReuseAddsDependencies => state.reuse_adds_dependencies = value != 0,
            PoolAttribute::ReleaseThreshold => state.release_threshold = value,
            PoolAttribute::ReservedHigh | PoolAttribute::UsedHigh if value != 0 => {
                return Err(invalid("a high-water mark can only be reset, with zero"));
            }
            PoolAttribute::ReservedHigh => state.reserved_high = state.arena.reserved_bytes(),
            PoolAttribute::UsedHigh => state.used_high = state.used_bytes,
            PoolAttribute::Reserved | PoolAttribute::Used => {
                return Err(invalid("a pool's present level cannot be set"));
            }
        }
        Ok(())
    }

    /// Opens to all streams the ranges whose frees have been reached.
    fn settle(&self, driver: &Driver) {
        // The work before any free with a lower serial has been queued by now.
        let horizon = self.frees.load(Ordering::Acquire);
        let first_stream = self.state.lock().first_stream;
        let first_is_idle = first_stream.is_some_and(|id| is_idle(driver, id));
        self.state.lock().arena.settle(|pending| match &pending.event {
            // An event that gives a fault is done as well.
            Some(event) => event.is_done().unwrap_or(true),
            None => first_is_idle && pending.serial < horizon,
        });
    }

    /// `cuMemPoolTrimTo`: releases what it can, but keeps so many bytes at least.
    pub fn trim_to(&self, driver: &Driver, kept_bytes: u64) {
        self.settle(driver);
        let _released =
            self.state.lock().arena.release(false, |reserved, chunk| reserved - chunk >= kept_bytes);
    }

    /// Follows a wait: releases what it can while it is above its threshold.
    pub(crate) fn release_excess(&self, driver: &Driver) {
        if !self.state.lock().arena.has_free_ranges() {
            return;
        }
        self.settle(driver);
        let threshold = self.attribute(PoolAttribute::ReleaseThreshold);
        let _released = self.state.lock().arena.release(false, |reserved, _| reserved > threshold);
    }

    /// Releases every chunk that holds no allocation, and says whether there was one.
    pub(crate) fn release_unused(&self) -> bool {
        let released = self.state.lock().arena.release(true, |_, _| true);
        !released.is_empty()
    }

    /// Keeps nothing from now on but what is handed out.
    pub(crate) fn close(&self) {
        self.state.lock().release_threshold = 0;
        self.release_unused();
    }

    /// Memory for the work that a stream is given from now on. `spare` more bytes behind it stay unused.
    pub(crate) fn take(&self, stream: &Stream, bytes: u64, spare: u64) -> Result<Memory> {
        let room = bytes.saturating_add(spare);
        let memory = match self.reuse(stream, room) {
            Some(memory) => memory,
            None => self.grow(stream, room).or_else(|error| self.take_when_full(stream, room, error))?,
        };
        let mut state = self.state.lock();
        state.used_bytes += bytes;
        state.used_high = state.used_high.max(state.used_bytes);
        Ok(memory.part(0, bytes)?)
    }

    /// A range that the stream can have without waiting.
    fn reuse(&self, stream: &Stream, bytes: u64) -> Option<Memory> {
        let is_in_order = |pending: &PendingFree| pending.stream == stream.id();
        let mut state = self.state.lock();
        state.note_user(stream);
        let mut taken = state.arena.take(bytes, is_in_order);
        if taken.is_none() && state.has_other_streams && state.reuse_is_opportunistic {
            drop(state);
            self.settle(stream.context().driver());
            taken = self.state.lock().arena.take(bytes, is_in_order);
        }
        Some(taken?.memory)
    }

    /// A range from a new chunk.
    fn grow(&self, stream: &Stream, bytes: u64) -> Result<Memory> {
        let full = || Error::quiet(Status::OUT_OF_MEMORY, format!("the pool has no room for {bytes} bytes"));
        let limit = match self.most_bytes {
            Some(most_bytes) => most_bytes,
            None if self.kind == MemoryKind::Pinned => u64::MAX,
            None => self.device.facts()?.memory_bytes,
        };
        let chunk_bytes = bytes.checked_next_multiple_of(CHUNK_GRANULE).ok_or_else(full)?;
        let fits = |state: &State| state.arena.reserved_bytes().saturating_add(chunk_bytes) <= limit;
        if !fits(&self.state.lock()) {
            return Err(full());
        }
        // This may wait, so the lock is not held, and another thread may grow the pool meanwhile.
        let chunk = backing::allocate(stream.context().driver(), &self.device, chunk_bytes, self.kind)?;
        let mut state = self.state.lock();
        if !fits(&state) {
            return Err(full());
        }
        state.arena.add(chunk);
        state.reserved_high = state.reserved_high.max(state.arena.reserved_bytes());
        Ok(state.arena.take(bytes, |_| false).ok_or_else(full)?.memory)
    }

    /// What is left when the pool cannot grow: to make the stream wait for another's free, or to trade
    /// chunks that are too small for one that is large enough.
    fn take_when_full(&self, stream: &Stream, bytes: u64, error: Error) -> Result<Memory> {
        self.settle(stream.context().driver());
        let may_wait = self.state.lock().reuse_adds_dependencies;
        let taken = self.state.lock().arena.take(bytes, |pending| may_wait && pending.event.is_some());
        let Some(taken) = taken else {
            return if self.release_unused() { self.grow(stream, bytes) } else { Err(error) };
        };
        if let Some(PendingFree { event: Some(event), .. }) = &taken.pending
            && let Err(error) = stream.enqueue(|queue| queue.wait_for(event))
        {
            self.state.lock().arena.give_back(taken.memory.pointer(), bytes, taken.pending);
            return Err(error);
        }
        Ok(taken.memory)
    }

    /// Marks the point in a stream from which freed memory may be used again.
    pub(crate) fn free_on(&self, stream: &Stream) -> Result<PendingFree> {
        let mut state = self.state.lock();
        state.note_user(stream);
        // A pool with a limit cannot grow for a second stream, which then needs an event to wait for.
        let needs_event = state.has_other_streams || self.most_bytes.is_some();
        drop(state);
        // A free is work in its stream, and so follows the default stream's rule even without an event.
        stream.enqueue(|queue| {
            let serial = self.frees.fetch_add(1, Ordering::AcqRel);
            let event = needs_event.then(|| queue.record(Timing::Untimed)).transpose()?;
            Ok(PendingFree { stream: stream.id(), serial, event })
        })
    }

    /// Takes back what `take` gave. Without a pending free, the program has seen to it that nothing uses it.
    pub(crate) fn give_back(&self, memory: &Memory, spare: u64, pending: Option<PendingFree>) {
        let mut state = self.state.lock();
        state.used_bytes -= memory.bytes();
        state.arena.give_back(memory.pointer(), memory.bytes() + spare, pending);
    }
}
