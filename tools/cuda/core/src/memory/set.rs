//! Filling rows of memory with a value.

use abi::memory::copy::Extent;
use ptxvk_device::Rows;

use crate::context::Context;
use crate::error::{Result, invalid, require};
use crate::memory::allocation::{Allocation, Span};
use crate::memory::layout::Pitches;
use crate::memory::table::find;
use crate::memory::transfer::enqueue_on;
use crate::stream::Stream;

/// What a `cuMemset` call or a memset node says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SetDescription {
    /// The first element.
    pub to: u64,
    /// The bytes from one row to the next. One row needs none.
    pub pitch: u64,
    /// Its low bytes are an element's.
    pub value: u32,
    /// 1, 2 or 4.
    pub element_bytes: u32,
    /// The elements of a row.
    pub width: u64,
    /// The rows.
    pub height: u64,
}

/// A set that has been checked, and can run any number of times.
#[derive(Clone)]
pub struct Set {
    description: SetDescription,
    /// The element, repeated.
    word: u32,
    /// An empty set has none, and its pointer is not looked at.
    target: Option<Span>,
}

impl Set {
    /// Checks a description.
    pub fn new(context: &Context, description: SetDescription) -> Result<Set> {
        let SetDescription { to, pitch, value, element_bytes, width, height } = description;
        let word = match element_bytes {
            1 => (value & 0xff) * 0x0101_0101,
            2 => (value & 0xffff) * 0x0001_0001,
            4 => value,
            _ => return Err(invalid("an element must have 1, 2 or 4 bytes")),
        };
        let element_bytes = u64::from(element_bytes);
        let extent = Extent { width: width.saturating_mul(element_bytes), height, depth: 1 };
        if extent.is_empty() {
            return Ok(Set { description, word, target: None });
        }
        require(to.is_multiple_of(element_bytes), "the pointer is not aligned to an element")?;
        if height > 1 {
            require(pitch.is_multiple_of(element_bytes), "the pitch is not aligned to an element")?;
            require(pitch >= extent.width, "a row passes its pitch")?;
        }
        let bytes = Pitches { row: pitch, slice: 0 }.span(extent).unwrap_or(u64::MAX);
        Ok(Set { description, word, target: Some(find(context, to, bytes)?) })
    }

    /// What it was made from.
    pub fn description(&self) -> SetDescription {
        self.description
    }

    /// The allocation of its target, unless it is empty.
    pub fn allocation(&self) -> Option<&Allocation> {
        self.target.as_ref().map(|span| &*span.allocation)
    }

    /// Queues it without waiting.
    pub fn run(&self, stream: &Stream) -> Result {
        let Some(target) = &self.target else { return Ok(()) };
        let memory = target.memory()?;
        let SetDescription { pitch, element_bytes, width, height, .. } = self.description;
        let width = width * u64::from(element_bytes);
        enqueue_on(target.allocation.device(), stream, |queue| {
            if height == 1 || pitch == width {
                return queue.fill(&memory, self.word);
            }
            // Two commands for any number of rows: the first is filled, and then copied to all others.
            let first = memory.part(0, width)?;
            let others = memory.part(pitch, memory.bytes() - pitch)?;
            queue.fill(&first, self.word)?;
            queue.copy_rows(
                &others,
                &first,
                Rows { width, count: height - 1, to_pitch: pitch, from_pitch: 0 },
            )
        })
    }
}
