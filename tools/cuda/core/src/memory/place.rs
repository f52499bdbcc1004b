//! One side of a copy: checked against its allocation or its array, and found to be the driver's memory or
//! the program's.

use abi::memory::copy::{CopySide, Extent};
use abi::memory::pointer::{MemoryType, Pointer};

use crate::context::Context;
use crate::error::{Result, invalid, require};
use crate::memory::allocation::{Allocation, Span};
use crate::memory::host::HostBytes;
use crate::memory::layout::Pitches;
use crate::memory::table::{Table, find};
use crate::textures::array;

/// `CU_DEVICE_ATTRIBUTE_MAX_PITCH`
pub const MOST_PITCH: u64 = i32::MAX as u64;

/// From the first byte of a box to its last.
#[derive(Clone)]
pub(crate) enum Bytes {
    Allocated(Span),
    Pageable(HostBytes),
}

/// Where a box lies.
#[derive(Clone)]
pub(crate) struct Place {
    pub bytes: Bytes,
    pub pitches: Pitches,
}

impl Place {
    /// Checks a side of a copy that is not empty.
    pub fn new(context: &Context, side: &CopySide, extent: Extent) -> Result<Place> {
        require(side.level == 0, "a copy's level of detail must be 0")?;
        let kind = side.kind.known()?;
        let locate = match kind {
            MemoryType::Array => return in_array(side, extent),
            MemoryType::Host => at_host_pointer,
            MemoryType::Device => at_device_pointer,
            MemoryType::Unified => at_unified_pointer,
        };
        let pointer = if kind == MemoryType::Host { side.host } else { side.device };
        let pitches = pitches_of(side, extent)?;
        let (offset, bytes) = range_of(side, extent, pitches)?;
        Ok(Place { bytes: locate(context, pointer, offset, bytes)?, pitches })
    }

    pub fn allocation(&self) -> Option<&Allocation> {
        match &self.bytes {
            Bytes::Allocated(span) => Some(&span.allocation),
            Bytes::Pageable(_) => None,
        }
    }

    pub fn is_pageable(&self) -> bool {
        self.allocation().is_none()
    }

    /// Whether it is pageable, pinned or registered memory.
    pub fn lies_on_host(&self) -> bool {
        self.allocation().is_none_or(Allocation::lies_on_host)
    }
}

/// A pitch or a height may be left at zero where the box does not need it.
fn pitches_of(side: &CopySide, extent: Extent) -> Result<Pitches> {
    let needs_height = extent.depth > 1 || side.z > 0;
    let needs_pitch = extent.height > 1 || side.y > 0 || needs_height;
    if needs_pitch || side.pitch != 0 {
        // The manual wants every row within its pitch. Dr.Jit gives an `x` beyond that, as a plain offset.
        let indent = if side.x < side.pitch { side.x } else { 0 };
        require(indent.saturating_add(extent.width) <= side.pitch, "a row of the copy passes its pitch")?;
    }
    if needs_height || side.height != 0 {
        require(
            side.y.saturating_add(extent.height) <= side.height,
            "a slice of the copy passes its height",
        )?;
    }
    require(!needs_pitch || side.pitch <= MOST_PITCH, "the pitch is above the device's limit")?;
    Ok(Pitches { row: side.pitch, slice: side.pitch.saturating_mul(side.height) })
}

/// The offset of a box's first byte, and the bytes from there to its end.
fn range_of(side: &CopySide, extent: Extent, pitches: Pitches) -> Result<(u64, u64)> {
    let range = pitches.offset(side.x, side.y, side.z).zip(pitches.span(extent));
    range.ok_or_else(|| invalid("the box does not fit in 64 bits"))
}

fn in_array(side: &CopySide, extent: Extent) -> Result<Place> {
    let storage = array::storage(side.array)?;
    let is_inside = side.x.saturating_add(extent.width) <= storage.extent.width
        && side.y.saturating_add(extent.height) <= storage.extent.height
        && side.z.saturating_add(extent.depth) <= storage.extent.depth;
    require(is_inside, "the box passes the edge of the array")?;
    let has_whole_elements =
        [side.x, extent.width].iter().all(|bytes| bytes.is_multiple_of(storage.element_bytes));
    require(has_whole_elements, "the box cuts through an element of the array")?;

    let pitches = Pitches::packed(storage.extent);
    let (offset, bytes) = range_of(side, extent, pitches)?;
    Ok(Place { bytes: Bytes::Allocated(storage.span.part(offset, bytes)?), pitches })
}

fn at_device_pointer(context: &Context, pointer: Pointer, offset: u64, bytes: u64) -> Result<Bytes> {
    Ok(Bytes::Allocated(find(context, pointer.address().saturating_add(offset), bytes)?))
}

fn at_unified_pointer(context: &Context, pointer: Pointer, offset: u64, bytes: u64) -> Result<Bytes> {
    let table = Table::of(context.driver());
    match table.anywhere(Some(context.device()), pointer.address().saturating_add(offset))? {
        Some(span) => Ok(Bytes::Allocated(span.part(0, bytes)?)),
        None => pageable(&table, HostBytes::of_program(pointer, offset, bytes)?),
    }
}

fn at_host_pointer(context: &Context, pointer: Pointer, offset: u64, bytes: u64) -> Result<Bytes> {
    let table = Table::of(context.driver());
    let start = pointer.address().saturating_add(offset);
    if let Some(span) = table.on_host(start) {
        return Ok(Bytes::Allocated(span.part(0, bytes)?));
    }
    let own = HostBytes::of_program(pointer, offset, bytes);
    // A device pointer where a host pointer is due. Without unified addresses it may be both, and then is the
    // host's.
    if let Some(span) = table.on_device(context.device(), start)
        && (context.facts().is_unified || !own.as_ref().is_ok_and(HostBytes::is_mapped))
    {
        return Ok(Bytes::Allocated(span.part(0, bytes)?));
    }
    pageable(&table, own?)
}

fn pageable(table: &Table, own: HostBytes) -> Result<Bytes> {
    let is_all_pageable = table.overlapping_on_host(own.address(), own.bytes()).is_none();
    require(is_all_pageable, "only a part of the host range is pinned or registered")?;
    Ok(Bytes::Pageable(own))
}
