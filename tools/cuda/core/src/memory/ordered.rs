//! The calls that allocate and free in a stream's order.

use std::sync::Arc;

use abi::Handle;

use crate::error::Result;
use crate::graphs;
use crate::memory::allocating::to_be_freed;
use crate::memory::allocation::{Allocation, Kind};
use crate::memory::pool::Pool;
use crate::memory::release::release;
use crate::memory::supply::{spare_bytes, with_pools_drained};
use crate::memory::table::Table;
use crate::stream::Stream;

/// `cuMemAllocAsync`
pub fn allocate(stream: &Stream, bytes: u64) -> Result<u64> {
    let context = stream.context();
    allocate_from(&Pool::current_of(context.driver(), context.device()), stream, bytes)
}

/// `cuMemAllocFromPoolAsync`. For no bytes the pointer is null.
pub fn allocate_from(pool: &Arc<Pool>, stream: &Stream, bytes: u64) -> Result<u64> {
    if bytes == 0 {
        return Ok(0);
    }
    if let Some(pointer) = graphs::hooks::capture_allocation(stream, pool.properties(), bytes)? {
        return Ok(pointer);
    }
    let driver = stream.context().driver();
    let memory = with_pools_drained(driver, || pool.reserve().take(stream, bytes, spare_bytes(driver)))?;
    let allocation = Allocation::new(Kind::Pooled(pool.clone()), pool.device(), Handle::NULL, memory);
    Table::of(driver).insert(&allocation);
    Ok(allocation.pointer())
}

/// `cuMemFreeAsync`. It also takes what `cuMemAlloc` gave.
pub fn free(stream: &Stream, pointer: u64) -> Result {
    if pointer == 0 || graphs::hooks::capture_free(stream, pointer)? {
        return Ok(());
    }
    let context = stream.context();
    release(context.driver(), &*to_be_freed(context.driver(), Some(context), pointer)?, Some(stream))
}
