//! The calls that give hints about managed memory, and that read them back.

use std::ops::Range;

use abi::Status;
use abi::memory::managed::{Advice, Attachment, RangeAttribute};
use abi::memory::pointer::{DEVICE_CPU, DEVICE_INVALID, Location, LocationType};

use crate::context::Context;
use crate::error::{Error, Result, require};
use crate::graphs;
use crate::memory::allocation::Span;
use crate::memory::location::processor;
use crate::memory::pages::{Hints, Processor};
use crate::memory::table::find;
use crate::stream::Stream;

fn managed_span(context: &Context, pointer: u64, bytes: u64) -> Result<Span> {
    require(bytes > 0, "the range is empty")?;
    let span = find(context, pointer, bytes)?;
    require(span.allocation.is_managed(), "the memory is not managed")?;
    Ok(span)
}

fn offsets(span: &Span) -> Range<u64> {
    span.offset..span.offset + span.bytes
}

fn change(span: &Span, change: impl Fn(&mut Hints)) {
    span.allocation.pages().lock().change(offsets(span), change);
}

/// The processor at a location, which must be one that reaches managed memory.
fn sharer(context: &Context, location: Location) -> Result<Processor> {
    let processor = processor(context.driver(), location)?;
    if let Processor::Device(ordinal) = processor
        && !context.driver().device(ordinal)?.facts()?.is_unified
    {
        return Err(Error::new(
            Status::INVALID_DEVICE,
            format_args!("device {ordinal} has no managed memory"),
        ));
    }
    Ok(processor)
}

/// `cuMemAdvise`. Advice that needs no location does not look at it.
pub fn advise(context: &Context, pointer: u64, bytes: u64, advice: Advice, location: Location) -> Result {
    let span = managed_span(context, pointer, bytes)?;
    let accessor = || -> Result<Processor> {
        let processor = sharer(context, location)?;
        require(!matches!(processor, Processor::HostNode(_)), "a NUMA node makes no accesses")?;
        Ok(processor)
    };
    match advice {
        Advice::SetReadMostly => change(&span, |hints| hints.is_read_mostly = true),
        Advice::UnsetReadMostly => change(&span, |hints| hints.is_read_mostly = false),
        Advice::SetPreferredLocation => {
            let processor = sharer(context, location)?;
            change(&span, |hints| hints.preferred = Some(processor));
        }
        Advice::UnsetPreferredLocation => change(&span, |hints| hints.preferred = None),
        Advice::SetAccessedBy => {
            let processor = accessor()?;
            change(&span, |hints| _ = hints.accessed_by.insert(processor));
        }
        Advice::UnsetAccessedBy => {
            let processor = accessor()?;
            change(&span, |hints| _ = hints.accessed_by.remove(&processor));
        }
    }
    Ok(())
}

/// `cuMemPrefetchAsync`
pub fn prefetch(stream: &Stream, pointer: u64, bytes: u64, location: Location, flags: u32) -> Result {
    require(flags == 0, "the flags must be 0")?;
    let span = managed_span(stream.context(), pointer, bytes)?;
    let processor = sharer(stream.context(), location)?;
    change(&span, |hints| hints.last_prefetch = Some(processor));
    Ok(())
}

/// `cuStreamAttachMemAsync`. It only lifts limits that devices with concurrent managed access do not have.
pub fn attach(stream: &Stream, pointer: u64, bytes: u64, attachment: Attachment) -> Result {
    graphs::hooks::refuse_capture(stream, "attaching memory to a stream")?;
    let span = managed_span(stream.context(), pointer, bytes.max(1))?;
    require(bytes == 0 || bytes == span.allocation.bytes(), "only a whole allocation can be attached")?;
    require(
        attachment != Attachment::Single || !stream.is_legacy(),
        "memory cannot be tied to the legacy stream",
    )
}

/// `cuMemRangeGetAttribute`: the 32-bit numbers that fill so many bytes.
pub fn range_attribute(
    context: &Context,
    attribute: RangeAttribute,
    room: u64,
    pointer: u64,
    bytes: u64,
) -> Result<impl Iterator<Item = i32> + use<>> {
    const NUMBER_BYTES: u64 = size_of::<i32>() as u64;
    let count = room / NUMBER_BYTES;
    let is_right_count = count == 1 || (count > 1 && attribute == RangeAttribute::AccessedBy);
    require(is_right_count && room.is_multiple_of(NUMBER_BYTES), "the size does not fit the attribute")?;
    let span = managed_span(context, pointer, bytes)?;
    let hints = span.allocation.pages().lock().common(offsets(&span));
    let numbers = match attribute {
        RangeAttribute::ReadMostly => vec![hints.is_read_mostly.into()],
        RangeAttribute::AccessedBy => hints.accessed_by.into_iter().map(Some).map(as_device).collect(),
        RangeAttribute::PreferredLocation => vec![as_device(hints.preferred)],
        RangeAttribute::PreferredLocationType => vec![location_type(hints.preferred) as i32],
        RangeAttribute::PreferredLocationId => vec![location_id(hints.preferred)],
        RangeAttribute::LastPrefetchLocation => vec![as_device(hints.last_prefetch)],
        RangeAttribute::LastPrefetchLocationType => vec![location_type(hints.last_prefetch) as i32],
        RangeAttribute::LastPrefetchLocationId => vec![location_id(hints.last_prefetch)],
    };
    Ok(numbers.into_iter().chain(std::iter::repeat(DEVICE_INVALID)).take(count as usize))
}

fn as_device(processor: Option<Processor>) -> i32 {
    match processor {
        Some(Processor::Device(ordinal)) => ordinal,
        Some(Processor::Host | Processor::HostNode(_)) => DEVICE_CPU,
        None => DEVICE_INVALID,
    }
}

fn location_type(processor: Option<Processor>) -> LocationType {
    match processor {
        Some(Processor::Device(_)) => LocationType::Device,
        Some(Processor::Host) => LocationType::Host,
        Some(Processor::HostNode(_)) => LocationType::HostNuma,
        None => LocationType::Invalid,
    }
}

fn location_id(processor: Option<Processor>) -> i32 {
    match processor {
        Some(Processor::HostNode(node)) => node,
        other => as_device(other),
    }
}
