//! The calls that allocate and free outside any stream. None of them waits, but for the end of a
//! registration.

use std::sync::Arc;

use abi::memory::allocation::{HostAllocFlags, RegisterFlags};
use abi::memory::managed::Attachment;
use abi::memory::pointer::Pointer;
use abi::{Known, Status};
use ptxvk_device::MemoryKind;

use crate::context::Context;
use crate::driver::Driver;
use crate::error::{Error, Result, invalid, require, unsupported};
use crate::graphs;
use crate::memory::allocation::{Allocation, Kind};
use crate::memory::host::HostBytes;
use crate::memory::place::MOST_PITCH;
use crate::memory::release::release;
use crate::memory::supply;
use crate::memory::table::Table;

/// What a pitch is a multiple of. Any element and any texture may start a row.
const PITCH_ALIGNMENT: u64 = 256;

/// Gives the pointer that the program is to have.
fn allocate_as(context: &Arc<Context>, bytes: u64, kind: Kind, memory_kind: MemoryKind) -> Result<u64> {
    graphs::hooks::before_unsafe_call(context)?;
    let memory = supply::allocate(context.driver(), context.device(), bytes, memory_kind)?;
    let allocation = Allocation::new(kind, context.device(), context.handle(), memory);
    Table::of(context.driver()).insert(&allocation);
    Ok(allocation.pointer())
}

/// `cuMemAlloc`
pub fn allocate(context: &Arc<Context>, bytes: u64) -> Result<u64> {
    allocate_as(context, bytes, Kind::Device, MemoryKind::Device)
}

/// Rows that each start aligned.
pub struct Pitched {
    /// The first.
    pub pointer: u64,
    /// The bytes from one to the next.
    pub pitch: u64,
}

/// `cuMemAllocPitch`
pub fn allocate_pitched(
    context: &Arc<Context>,
    width: u64,
    height: u64,
    element_bytes: u32,
) -> Result<Pitched> {
    require(matches!(element_bytes, 4 | 8 | 16), "an element must have 4, 8 or 16 bytes")?;
    let pitch = width.checked_next_multiple_of(PITCH_ALIGNMENT).filter(|&pitch| pitch <= MOST_PITCH);
    let pitch = pitch.ok_or_else(|| invalid("the width is above the device's limit for a pitch"))?;
    Ok(Pitched { pointer: allocate(context, pitch.saturating_mul(height))?, pitch })
}

/// `cuMemHostAlloc`. All pinned memory is portable and mapped, so the flags are only kept.
pub fn allocate_pinned(context: &Arc<Context>, bytes: u64, flags: HostAllocFlags) -> Result<u64> {
    allocate_as(context, bytes.max(1), Kind::Pinned(flags.known()?), MemoryKind::Pinned)
}

/// `cuMemAllocManaged`. Every stream may reach it at any time, so the attachment makes no difference.
pub fn allocate_managed(context: &Arc<Context>, bytes: u64, attachment: Attachment) -> Result<u64> {
    require(attachment != Attachment::Single, "new memory cannot be attached to a single stream")?;
    if !context.facts().is_unified {
        return Err(unsupported("managed memory, on a device whose addresses are not the host's,"));
    }
    allocate_as(context, bytes, Kind::Managed, MemoryKind::Pinned)
}

/// The current context, for a call that can do without one.
fn optional_context() -> Result<Option<Arc<Context>>> {
    let context = Context::current_even_if_failed().ok();
    context.iter().try_for_each(|context| context.check())?;
    Ok(context)
}

/// The allocation of device memory that starts at a pointer, if a program may free it.
pub(crate) fn to_be_freed(
    driver: &Driver,
    caller: Option<&Context>,
    pointer: u64,
) -> Result<Arc<Allocation>> {
    let span = Table::of(driver).anywhere(caller.map(|context| &**context.device()), pointer)?;
    let span = span.ok_or_else(|| invalid(format_args!("{pointer:#x} is in no allocation")))?;
    require(span.offset == 0, format_args!("{pointer:#x} is not the start of its allocation"))?;
    match span.allocation.kind() {
        Kind::Device | Kind::Managed | Kind::Pooled(_) => Ok(span.allocation),
        Kind::Pinned(_) | Kind::Registered => Err(invalid("the pointer is to host memory")),
        Kind::Variable { .. } | Kind::Array => Err(invalid("the memory belongs to a module or an array")),
        Kind::Graph => Err(invalid("the memory belongs to a graph, which has not allocated it")),
    }
}

/// `cuMemFree`
pub fn free(driver: &Driver, pointer: u64) -> Result {
    let context = optional_context()?;
    if pointer == 0 {
        return Ok(());
    }
    if let Some(context) = &context {
        graphs::hooks::before_unsafe_call(context)?;
        if graphs::hooks::free(context, pointer)? {
            return Ok(());
        }
    }
    release(driver, &*to_be_freed(driver, context.as_deref(), pointer)?, None)
}

/// `cuMemFreeHost`
pub fn free_pinned(driver: &Driver, pointer: u64) -> Result {
    let context = optional_context()?;
    if pointer == 0 {
        return Ok(());
    }
    context.iter().try_for_each(graphs::hooks::before_unsafe_call)?;
    match Table::of(driver).on_host(pointer) {
        Some(span) if span.offset == 0 && matches!(span.allocation.kind(), Kind::Pinned(_)) => {
            release(driver, &span.allocation, None)
        }
        _ => Err(invalid(format_args!("{pointer:#x} is not the start of a pinned allocation"))),
    }
}

/// `cuMemHostRegister`. The range may start and end anywhere.
pub fn register(context: &Arc<Context>, start: Pointer, bytes: u64, flags: RegisterFlags) -> Result {
    let flags = flags.known()?;
    require(bytes > 0, "the range is empty")?;
    let range = HostBytes::of_program(start, 0, bytes)?;
    if !context.facts().imports_host_memory {
        return Err(unsupported("registering host memory, on a device that cannot import it,"));
    }
    if flags.intersects(RegisterFlags::IO_MEMORY | RegisterFlags::READ_ONLY) {
        return Err(unsupported("registering I/O memory or read-only memory"));
    }
    graphs::hooks::before_unsafe_call(context)?;

    let table = Table::of(context.driver());
    table.overlapping_on_host(range.address(), bytes).map_or(Ok(()), refuse_overlap)?;
    let is_on_device =
        context.facts().is_unified && table.on_device(context.device(), range.address()).is_some();
    require(!is_on_device && range.is_mapped(), "the range is not all the program's own memory")?;
    let memory = range.import(&**context.backend())?;
    let allocation = Allocation::new(Kind::Registered, context.device(), context.handle(), memory);
    // Another thread may have registered a part since the look above.
    table.insert_if_apart(&allocation).map_or(Ok(()), refuse_overlap)
}

fn refuse_overlap(other: Arc<Allocation>) -> Result {
    Err(match other.kind() {
        Kind::Registered => {
            Error::quiet(Status::HOST_MEMORY_ALREADY_REGISTERED, "a part of the range is registered already")
        }
        _ => invalid("a part of the range is an allocation of the driver's"),
    })
}

/// `cuMemHostUnregister`. It waits for all work, since the program may unmap the range next.
pub fn unregister(driver: &Driver, pointer: u64) -> Result {
    optional_context()?.iter().try_for_each(graphs::hooks::before_unsafe_call)?;
    require(pointer != 0, "the pointer is null")?;
    let span =
        Table::of(driver).on_host(pointer).filter(|span| matches!(span.allocation.kind(), Kind::Registered));
    let span = span.ok_or_else(|| {
        Error::quiet(Status::HOST_MEMORY_NOT_REGISTERED, format_args!("{pointer:#x} is not registered"))
    })?;
    require(span.offset == 0, format_args!("{pointer:#x} is not the start of the registered range"))?;
    release(driver, &span.allocation, None)
}
