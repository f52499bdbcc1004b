//! What a program can ask about a pointer.

use abi::memory::allocation::HostAllocFlags;
use abi::memory::pointer::{DEVICE_INVALID, MemoryType, PointerAttribute};
use abi::memory::pool::Access;
use abi::{Handle, Status};

use crate::context::Context;
use crate::driver::Driver;
use crate::error::{Error, Result, invalid, require, unsupported};
use crate::memory::allocation::{Kind, Span};
use crate::memory::table::Table;

/// The value of an attribute, at the width that C has for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    /// An `int`, an enumeration or a truth value.
    Narrow(i32),
    /// A pointer, a handle, a size or an id.
    Wide(u64),
}

impl From<bool> for Value {
    fn from(truth: bool) -> Value {
        Value::Narrow(truth.into())
    }
}

impl From<Handle> for Value {
    fn from(handle: Handle) -> Value {
        Value::Wide(handle.0 as u64)
    }
}

/// Programs ask about any pointer, to learn whether it is the driver's.
fn unknown(pointer: u64) -> Error {
    Error::quiet(Status::INVALID_VALUE, format_args!("{pointer:#x} is in no allocation"))
}

fn look_up(driver: &Driver, caller: Option<&Context>, pointer: u64) -> Result<Option<Span>> {
    Table::of(driver).anywhere(caller.map(|context| &**context.device()), pointer)
}

/// `cuPointerGetAttribute`, which refuses a pointer that lacks the attribute.
pub fn attribute(driver: &Driver, attribute: PointerAttribute, pointer: u64) -> Result<Value> {
    let caller = match attribute {
        PointerAttribute::DevicePointer => Some(Context::current_even_if_failed()?),
        _ => Context::current_even_if_failed().ok(),
    };
    let span = look_up(driver, caller.as_deref(), pointer)?.ok_or_else(|| unknown(pointer))?;
    value_of(attribute, &span, pointer, caller.as_deref())?.ok_or_else(|| {
        Error::quiet(Status::INVALID_VALUE, format_args!("{pointer:#x} has no {attribute:?} for this caller"))
    })
}

/// `cuPointerGetAttributes`, which gives null for what a pointer lacks, even if it is in no allocation.
pub fn attributes(driver: &Driver, attributes: &[PointerAttribute], pointer: u64) -> Result<Vec<Value>> {
    require(!attributes.contains(&PointerAttribute::PeerTokens), "peer tokens must be asked for alone")?;
    let caller = Context::current_even_if_failed().ok();
    let span = look_up(driver, caller.as_deref(), pointer)?;
    let value = |&attribute| {
        let found = span.as_ref().map(|span| value_of(attribute, span, pointer, caller.as_deref()));
        Ok(found.transpose()?.flatten().unwrap_or_else(|| null_of(attribute)))
    };
    attributes.iter().map(value).collect()
}

fn value_of(
    attribute: PointerAttribute,
    span: &Span,
    pointer: u64,
    caller: Option<&Context>,
) -> Result<Option<Value>> {
    use PointerAttribute as Asked;
    let allocation = &span.allocation;
    let device_pointer = || match caller {
        Some(context) => {
            Table::of(context.driver()).map(span, context.device()).ok().map(|memory| memory.pointer())
        }
        None => Some(allocation.address() + span.offset),
    };
    Ok(Some(match attribute {
        Asked::Context => allocation.context().into(),
        Asked::MemoryType if allocation.lies_on_host() => Value::Narrow(MemoryType::Host as i32),
        Asked::MemoryType => Value::Narrow(MemoryType::Device as i32),
        Asked::DevicePointer => return Ok(device_pointer().map(Value::Wide)),
        Asked::HostPointer => {
            return Ok(allocation.host_address().map(|start| Value::Wide(start + span.offset)));
        }
        Asked::PeerTokens => return Err(unsupported("access to device memory by other hardware")),
        Asked::SyncMemops => allocation.always_synchronizes().into(),
        Asked::BufferId | Asked::BlockId => Value::Wide(allocation.id()),
        Asked::IsManaged => allocation.is_managed().into(),
        Asked::DeviceOrdinal => Value::Narrow(allocation.device().ordinal()),
        Asked::RangeStart | Asked::MappingBase => Value::Wide(pointer - span.offset),
        Asked::RangeSize | Asked::MappingSize => Value::Wide(allocation.bytes()),
        Asked::Mapped => true.into(),
        Asked::AccessFlags if device_pointer().is_some() => Value::Narrow(Access::ReadWrite as i32),
        Asked::AccessFlags => Value::Narrow(Access::None as i32),
        Asked::Pool => match allocation.kind() {
            Kind::Pooled(pool) => pool.handle().into(),
            _ => Handle::NULL.into(),
        },
        Asked::IsLegacyIpcCapable
        | Asked::AllowedHandleTypes
        | Asked::IsRdmaCapable
        | Asked::IsDecompressCapable => null_of(attribute),
    }))
}

fn null_of(attribute: PointerAttribute) -> Value {
    use PointerAttribute as Asked;
    match attribute {
        Asked::DeviceOrdinal => Value::Narrow(DEVICE_INVALID),
        Asked::MemoryType | Asked::AccessFlags => Value::Narrow(0),
        Asked::SyncMemops | Asked::IsManaged | Asked::Mapped => false.into(),
        Asked::IsLegacyIpcCapable | Asked::IsRdmaCapable | Asked::IsDecompressCapable => false.into(),
        Asked::Context | Asked::Pool => Handle::NULL.into(),
        Asked::DevicePointer | Asked::HostPointer | Asked::RangeStart | Asked::MappingBase => Value::Wide(0),
        Asked::BufferId | Asked::BlockId | Asked::RangeSize | Asked::MappingSize => Value::Wide(0),
        Asked::PeerTokens | Asked::AllowedHandleTypes => Value::Wide(0),
    }
}

/// `cuPointerSetAttribute`. It holds for the whole allocation.
pub fn set_attribute(driver: &Driver, attribute: PointerAttribute, value: u32, pointer: u64) -> Result {
    require(attribute == PointerAttribute::SyncMemops, format_args!("{attribute:?} cannot be set"))?;
    let caller = Context::current_even_if_failed().ok();
    let span = look_up(driver, caller.as_deref(), pointer)?.ok_or_else(|| unknown(pointer))?;
    span.allocation.set_always_synchronizes(value != 0);
    Ok(())
}

/// `cuMemGetAddressRange`: the allocation that a pointer is in, by the same kind of pointer.
pub fn address_range(context: &Context, pointer: u64) -> Result<std::ops::Range<u64>> {
    let span = look_up(context.driver(), Some(context), pointer)?;
    let span = span.ok_or_else(|| Error { status: Status::NOT_FOUND, ..unknown(pointer) })?;
    Ok(pointer - span.offset..pointer + span.bytes_left())
}

/// `cuMemHostGetDevicePointer`
pub fn device_pointer(context: &Context, host_pointer: u64, flags: u32) -> Result<u64> {
    require(flags == 0, "the flags must be 0")?;
    let table = Table::of(context.driver());
    let span = table.on_host(host_pointer).ok_or_else(|| unknown(host_pointer))?;
    Ok(table.map(&span, context.device())?.pointer())
}

/// `cuMemHostGetFlags`
pub fn pinned_flags(context: &Context, host_pointer: u64) -> Result<HostAllocFlags> {
    let span = Table::of(context.driver()).on_host(host_pointer).ok_or_else(|| unknown(host_pointer))?;
    match span.allocation.kind() {
        Kind::Pinned(flags) => Ok(*flags),
        _ => Err(invalid("the memory is not from `cuMemHostAlloc` or `cuMemAllocHost`")),
    }
}
