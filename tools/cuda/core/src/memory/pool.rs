//! Pools: memory that is reserved in chunks, and handed out and taken back in stream order.
//!
//! A pool belongs to no context, and neither does what it hands out. It knows nothing of the table of allocations.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use abi::memory::pointer::{Location, LocationType};
use abi::memory::pool::{Access, AccessDescription, PoolAttribute, PoolProperties};
use abi::{Handle, Status};
use parking_lot::Mutex;
use ptxvk_device::{Memory, MemoryKind, Timing};

use crate::device::Device;
use crate::driver::Driver;
use crate::error::{Error, Result, invalid, require, unsupported};
use crate::handles::{self, Object};
use crate::memory::arena::{Arena, PendingFree};
use crate::memory::location::processor;
use crate::memory::pages::Processor;
use crate::stream::Stream;

/// A chunk's size is a multiple of this. Small allocations share one.
const CHUNK_GRANULE: u64 = 1 << 20;

/// Where a pool's memory lies.
#[derive(Clone)]
pub enum Home {
    /// In a device's own memory.
    Device(Arc<Device>),
    /// In pinned memory.
    Host,
}

/// Checks the properties of a pool, or of a graph's allocation.
pub fn check_properties(driver: &Driver, properties: &PoolProperties) -> Result<Home> {
    properties.allocation_type.known()?;
    let home = match properties.location.kind.known()? {
        LocationType::Device => {
            // These calls have no code of their own for a device that does not exist.
            let device = driver.device(properties.location.id).map_err(|error| invalid(error.message))?;
            Home::Device(device.clone())
        }
        LocationType::Host => {
            require(properties.handle_types == 0, "a pool on no NUMA node cannot be shared")?;
            Home::Host
        }
        LocationType::HostNuma => processor(driver, properties.location).map(|_| Home::Host)?,
        LocationType::HostNumaCurrent | LocationType::Invalid => {
            return Err(invalid("a pool must lie on a device or on the host"));
        }
    };
    if properties.handle_types != 0 {
        return Err(unsupported("sharing a pool with other processes"));
    }
    if properties.usage != 0 {
        return Err(unsupported("a pool for hardware decompression"));
    }
    Ok(home)
}

/// A `CUmemoryPool`.
pub struct Pool {
    handle: Handle,
    properties: PoolProperties,
    /// The device that allocates its chunks, pinned ones too.
    device: Arc<Device>,
    kind: MemoryKind,
    /// How many frees there have been.
    frees: AtomicU64,
    state: Mutex<State>,
}

impl Object for Pool {
    const NAME: &str = "memory pool";
    const INVALID: Status = Status::INVALID_VALUE;
}

struct State {
    arena: Arena,
    used_bytes: u64,
    used_high: u64,
    reserved_high: u64,
    release_threshold: u64,
    /// Only a permission: which events a stream has waited for is not tracked.
    reuse_follows_events: bool,
    reuse_is_opportunistic: bool,
    reuse_adds_dependencies: bool,
    /// For pinned memory, by the ordinal of a device.
    access: BTreeMap<i32, Access>,
}

impl State {
    fn count_taken(&mut self, bytes: u64) {
        self.used_bytes += bytes;
        self.used_high = self.used_high.max(self.used_bytes);
    }
}

/// The pools of a driver.
#[derive(Default)]
struct Pools {
    /// A destroyed pool lives on while it has allocations.
    all: Mutex<Vec<Weak<Pool>>>,
    /// By the ordinal of a device.
    of_device: Mutex<BTreeMap<i32, DevicePools>>,
}

struct DevicePools {
    default: Arc<Pool>,
    current: Arc<Pool>,
}

fn with_pools_of<T>(driver: &Driver, device: &Arc<Device>, action: impl FnOnce(&mut DevicePools) -> T) -> T {
    let pools = driver.attached::<Pools>();
    let mut of_device = pools.of_device.lock();
    action(of_device.entry(device.ordinal()).or_insert_with(|| {
        let properties = PoolProperties::at(Location::of_device(device.ordinal()));
        let default = Pool::new(driver, properties, device.clone(), MemoryKind::Device);
        DevicePools { current: default.clone(), default }
    }))
}

impl Pool {
    fn new(driver: &Driver, properties: PoolProperties, device: Arc<Device>, kind: MemoryKind) -> Arc<Pool> {
        let state = State {
            arena: Arena::default(),
            used_bytes: 0,
            used_high: 0,
            reserved_high: 0,
            release_threshold: 0,
            reuse_follows_events: true,
            reuse_is_opportunistic: true,
            reuse_adds_dependencies: true,
            access: BTreeMap::new(),
        };
        let handle = handles::fresh();
        let frees = AtomicU64::new(0);
        let pool = Arc::new(Pool { handle, properties, device, kind, frees, state: Mutex::new(state) });
        handles::insert(handle, Handle::NULL, pool.clone());

        let pools = driver.attached::<Pools>();
        let mut all = pools.all.lock();
        all.retain(|pool| pool.strong_count() > 0);
        all.push(Arc::downgrade(&pool));
        pool
    }

    /// `cuMemPoolCreate`
    pub fn create(driver: &Driver, properties: PoolProperties) -> Result<Arc<Pool>> {
        Ok(match check_properties(driver, &properties)? {
            Home::Device(device) => Pool::new(driver, properties, device, MemoryKind::Device),
            Home::Host => Pool::new(driver, properties, driver.device(0)?.clone(), MemoryKind::Pinned),
        })
    }

    /// `cuMemPoolDestroy`. What the pool has handed out stays valid until it is freed.
    pub fn destroy(&self, driver: &Driver) -> Result {
        with_pools_of(driver, &self.device, |pools| -> Result {
            require(pools.default.handle != self.handle, "a device's default pool cannot be destroyed")?;
            if pools.current.handle == self.handle {
                pools.current = pools.default.clone();
            }
            Ok(())
        })?;
        Pool::remove(self.handle)?;
        self.state.lock().release_threshold = 0;
        self.release_unused();
        Ok(())
    }

    /// The pools that a driver has.
    pub(crate) fn all(driver: &Driver) -> Vec<Arc<Pool>> {
        driver.attached::<Pools>().all.lock().iter().filter_map(Weak::upgrade).collect()
    }

    /// The pool that a device starts with.
    pub fn default_of(driver: &Driver, device: &Arc<Device>) -> Arc<Pool> {
        with_pools_of(driver, device, |pools| pools.default.clone())
    }

    /// The pool that serves `cuMemAllocAsync` on a device's streams.
    pub fn current_of(driver: &Driver, device: &Arc<Device>) -> Arc<Pool> {
        with_pools_of(driver, device, |pools| pools.current.clone())
    }

    /// `cuDeviceSetMemPool`
    pub fn make_current(self: &Arc<Pool>, driver: &Driver, device: &Arc<Device>) -> Result {
        require(self.lies_on(device.ordinal()), "the pool's memory is not on that device")?;
        with_pools_of(driver, device, |pools| pools.current = self.clone());
        Ok(())
    }

    /// What the program calls it.
    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// What it was made with.
    pub fn properties(&self) -> &PoolProperties {
        &self.properties
    }

    pub(crate) fn device(&self) -> &Arc<Device> {
        &self.device
    }

    pub(crate) fn is_pinned(&self) -> bool {
        self.kind == MemoryKind::Pinned
    }

    pub(crate) fn lies_on(&self, ordinal: i32) -> bool {
        !self.is_pinned() && self.device.ordinal() == ordinal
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

    fn is_home(&self, processor: Processor) -> bool {
        match processor {
            Processor::Device(ordinal) => self.lies_on(ordinal),
            Processor::Host | Processor::HostNode(_) => self.is_pinned(),
        }
    }

    /// `cuMemPoolGetAccess`
    pub fn access(&self, driver: &Driver, location: Location) -> Result<Access> {
        Ok(match processor(driver, location).map_err(|error| invalid(error.message))? {
            home if self.is_home(home) => Access::ReadWrite,
            Processor::Device(ordinal) => {
                self.state.lock().access.get(&ordinal).copied().unwrap_or(Access::None)
            }
            Processor::Host | Processor::HostNode(_) => Access::None,
        })
    }

    /// `cuMemPoolSetAccess`. If one description is refused, none takes effect.
    pub fn set_access(&self, driver: &Driver, descriptions: &[AccessDescription]) -> Result {
        let mut changes = Vec::new();
        for description in descriptions {
            let access = description.access.known()?;
            match processor(driver, description.location).map_err(|error| invalid(error.message))? {
                home if self.is_home(home) => {
                    require(access == Access::ReadWrite, "a pool's own location keeps its access")?;
                }
                Processor::Device(ordinal) if self.is_pinned() => changes.push((ordinal, access)),
                _ if access == Access::None => {}
                _ => return Err(unsupported("access to a device's pool from another processor")),
            }
        }
        self.state.lock().access.extend(changes);
        Ok(())
    }

    /// `cuMemPoolTrimTo`: releases what it can, but keeps so many bytes at least.
    pub fn trim_to(&self, kept_bytes: u64) {
        let mut state = self.state.lock();
        state.arena.settle();
        let _released = state.arena.release(false, |reserved, chunk| reserved - chunk >= kept_bytes);
    }

    /// Releases what it can while it is above its threshold.
    pub(crate) fn release_excess(&self) {
        let mut state = self.state.lock();
        let threshold = state.release_threshold;
        state.arena.settle();
        let _released = state.arena.release(false, |reserved, _| reserved > threshold);
    }

    /// Releases every chunk that holds no allocation, and says whether there was one.
    pub(crate) fn release_unused(&self) -> bool {
        let released = self.state.lock().arena.release(true, |_, _| true);
        !released.is_empty()
    }

    /// Memory for the work that a stream is given from now on. `spare` more bytes behind it stay unused.
    pub(crate) fn take(&self, stream: &Stream, bytes: u64, spare: u64) -> Result<Memory> {
        let room = bytes.saturating_add(spare);
        let memory = match self.reuse(stream, room) {
            Some(memory) => memory,
            None => self.grow(room).or_else(|error| self.take_when_full(stream, room, error))?,
        };
        self.state.lock().count_taken(bytes);
        Ok(memory.part(0, bytes)?)
    }

    /// A range that the stream can have without waiting.
    fn reuse(&self, stream: &Stream, bytes: u64) -> Option<Memory> {
        let is_in_order = |pending: &PendingFree| pending.stream == stream.id();
        let mut state = self.state.lock();
        let mut taken = state.arena.take(bytes, is_in_order);
        if taken.is_none() && state.reuse_is_opportunistic {
            state.arena.settle();
            taken = state.arena.take(bytes, is_in_order);
        }
        Some(taken?.memory)
    }

    /// A range from a new chunk.
    fn grow(&self, bytes: u64) -> Result<Memory> {
        let full = || Error::quiet(Status::OUT_OF_MEMORY, format!("the pool has no room for {bytes} bytes"));
        let limit = match self.properties.most_bytes {
            0 if self.is_pinned() => u64::MAX,
            0 => self.device.facts()?.memory_bytes,
            most => most.checked_next_multiple_of(CHUNK_GRANULE).unwrap_or(u64::MAX),
        };
        let chunk_bytes = bytes.checked_next_multiple_of(CHUNK_GRANULE).ok_or_else(full)?;
        let fits = |state: &State| state.arena.reserved_bytes().saturating_add(chunk_bytes) <= limit;
        if !fits(&self.state.lock()) {
            return Err(full());
        }
        // The device may wait for retired memory, so the lock is not held, and another thread may grow the pool.
        let chunk = self.device.backend()?.allocate(chunk_bytes, self.kind)?;
        let mut state = self.state.lock();
        if !fits(&state) {
            return Err(full());
        }
        state.arena.add(chunk);
        state.reserved_high = state.reserved_high.max(state.arena.reserved_bytes());
        Ok(state.arena.take(bytes, |_| false).ok_or_else(full)?.memory)
    }

    /// What is left when the pool cannot grow: to make the stream wait for another's free, or to trade chunks that are
    /// too small for one that is large enough.
    fn take_when_full(&self, stream: &Stream, bytes: u64, error: Error) -> Result<Memory> {
        let mut state = self.state.lock();
        let may_wait = state.reuse_adds_dependencies;
        let taken = state.arena.take(bytes, |_| may_wait);
        drop(state);
        let Some(taken) = taken else {
            return if self.release_unused() { self.grow(bytes) } else { Err(error) };
        };
        if let Some(pending) = &taken.pending
            && let Err(error) = stream.enqueue(|queue| queue.wait_for(&pending.event))
        {
            self.state.lock().arena.give_back(taken.memory.pointer(), bytes, taken.pending);
            return Err(error);
        }
        Ok(taken.memory)
    }

    /// Marks the point in a stream from which freed memory may be used again.
    pub(crate) fn free_on(&self, stream: &Stream) -> Result<PendingFree> {
        let serial = self.frees.fetch_add(1, Ordering::AcqRel);
        let event = stream.enqueue(|queue| queue.record(Timing::Untimed))?;
        Ok(PendingFree { stream: stream.id(), serial, event })
    }

    /// Takes back what `take` gave. Without a pending free, the program has seen to it that nothing uses it.
    pub(crate) fn give_back(&self, memory: &Memory, spare: u64, pending: Option<PendingFree>) {
        let mut state = self.state.lock();
        state.used_bytes -= memory.bytes();
        state.arena.give_back(memory.pointer(), memory.bytes() + spare, pending);
    }
}
