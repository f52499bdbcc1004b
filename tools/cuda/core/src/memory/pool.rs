//! Pools: where each lies, who may reach it, and which one serves a device.
//!
//! A pool belongs to no context, and neither does what it hands out. It knows nothing of the table of
//! allocations.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use abi::memory::pointer::{Location, LocationType};
use abi::memory::pool::{Access, AccessDescription, PoolProperties};
use abi::{Handle, Status};
use parking_lot::Mutex;
use ptxvk_device::MemoryKind;

use crate::device::Device;
use crate::driver::Driver;
use crate::error::{Result, invalid, require, unsupported};
use crate::handles::{self, Object};
use crate::memory::location::processor;
use crate::memory::pages::Processor;
use crate::memory::reserve::Reserve;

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
    reserve: Reserve,
    /// For pinned memory, by the ordinal of a device.
    access: Mutex<BTreeMap<i32, Access>>,
}

impl Object for Pool {
    const NAME: &str = "memory pool";
    const INVALID: Status = Status::INVALID_VALUE;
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
        let handle = handles::fresh();
        let reserve = Reserve::new(device.clone(), kind, properties.most_bytes);
        let pool = Arc::new(Pool { handle, properties, device, kind, reserve, access: Mutex::default() });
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
        self.reserve.close();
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

    /// Its memory, with the attributes that count and govern that.
    pub fn reserve(&self) -> &Reserve {
        &self.reserve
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
            Processor::Device(ordinal) => self.access.lock().get(&ordinal).copied().unwrap_or(Access::None),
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
        self.access.lock().extend(changes);
        Ok(())
    }
}
