//! New memory for a program, and how much is left.

use abi::Status;
use abi::memory::pool::PoolAttribute;
use ptxvk_device::{Memory, MemoryKind};

use crate::device::Device;
use crate::driver::Driver;
use crate::error::{Error, Result, require};
use crate::memory::allocation::Kind;
use crate::memory::backing;
use crate::memory::pool::Pool;
use crate::memory::table::Table;

/// The bytes to leave behind each allocation. A captured launch must tell a pointer to the end of one from a
/// pointer to the start of the next.
pub(crate) fn spare_bytes(driver: &Driver) -> u64 {
    driver.settings().capture.is_some().into()
}

/// Makes a second attempt if memory has run out and pools can give some up.
pub(crate) fn with_pools_drained<T>(driver: &Driver, attempt: impl Fn() -> Result<T>) -> Result<T> {
    attempt().or_else(|error| {
        if error.status != Status::OUT_OF_MEMORY {
            return Err(error);
        }
        let drained = Pool::all(driver).iter().filter(|pool| pool.reserve().release_unused()).count();
        if drained > 0 { attempt() } else { Err(error) }
    })
}

/// New memory of exactly this size.
pub(crate) fn allocate(driver: &Driver, device: &Device, bytes: u64, kind: MemoryKind) -> Result<Memory> {
    require(bytes > 0, "an allocation cannot be empty")?;
    let total = device.facts()?.memory_bytes;
    if kind == MemoryKind::Device && bytes > total {
        return Err(Error::quiet(
            Status::OUT_OF_MEMORY,
            format!("the device has {total} bytes, not {bytes}"),
        ));
    }
    let room = bytes.saturating_add(spare_bytes(driver));
    let memory = with_pools_drained(driver, || backing::allocate(driver, device, room, kind))?;
    Ok(memory.part(0, bytes)?)
}

/// A device's memory, less what this process has of it.
pub fn free_bytes(driver: &Driver, device: &Device) -> Result<u64> {
    let allocations = Table::of(driver).select(device, |allocation| {
        !allocation.lies_on_host() && !matches!(allocation.kind(), Kind::Pooled(_))
    });
    let allocated: u64 = allocations.iter().map(|allocation| allocation.bytes()).sum();
    let pools = Pool::all(driver).into_iter().filter(|pool| pool.lies_on(device.ordinal()));
    let reserved: u64 = pools.map(|pool| pool.reserve().attribute(PoolAttribute::Reserved)).sum();
    Ok(device.facts()?.memory_bytes.saturating_sub(allocated + reserved))
}
