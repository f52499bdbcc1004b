//! Taking an allocation from the program.

use crate::driver::Driver;
use crate::error::{Result, require};
use crate::memory::allocation::{Allocation, Kind};
use crate::memory::backing::wait_for_all;
use crate::memory::supply::spare_bytes;
use crate::memory::table::Table;
use crate::stream::Stream;

/// Unlists an allocation. Its device keeps the bytes for the work that is queued, so only imported memory
/// waits. A pool hands them out again once `stream` has got here, or at once if there is none.
pub(crate) fn release(driver: &Driver, allocation: &Allocation, stream: Option<&Stream>) -> Result {
    let pending = match (allocation.kind(), stream) {
        (Kind::Pooled(pool), Some(stream)) => Some(pool.reserve().free_on(stream)?),
        _ => None,
    };
    require(Table::of(driver).remove(allocation), "the memory has been freed already")?;
    if allocation.is_imported() {
        wait_for_all(driver, |_| true);
    }
    if let Kind::Pooled(pool) = allocation.kind() {
        pool.reserve().give_back(allocation.memory(), spare_bytes(driver), pending);
    }
    Ok(())
}
