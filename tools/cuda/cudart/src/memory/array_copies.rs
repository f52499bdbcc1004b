//! Copies to and from the rows of arrays. Offsets and widths count bytes.

use abi::memory::copy::{CopySide, Extent, Memcpy3d};
use abi::memory::pointer::Pointer;

use super::describing::{Direction, Side, Sides};
use super::ordering::Order;
use crate::prelude::*;
use crate::textures::format::row_bytes;

/// One side of a copy.
#[derive(Clone, Copy)]
enum Place {
    Array {
        array: Handle,
        x: u64,
        y: u64,
    },
    /// Only a rectangle needs the pitch.
    Memory {
        pointer: Pointer,
        pitch: u64,
    },
}

calls!(
    #[twin = "_ptds"]
    fn cudaMemcpy2DToArray(
        call: Call,
        array: Handle,
        x: u64,
        y: u64,
        pointer: Pointer,
        pitch: u64,
        width: u64,
        height: u64,
        direction: Raw<Direction>,
    ) -> Result {
        let (to, from) = (Place::Array { array, x, y }, Place::Memory { pointer, pitch });
        Order::blocking(call).copy(rectangle(to, from, width, height, direction)?)
    }

    #[twin = "_ptsz"]
    fn cudaMemcpy2DToArrayAsync(
        call: Call,
        array: Handle,
        x: u64,
        y: u64,
        pointer: Pointer,
        pitch: u64,
        width: u64,
        height: u64,
        direction: Raw<Direction>,
        stream: Handle,
    ) -> Result {
        let (to, from) = (Place::Array { array, x, y }, Place::Memory { pointer, pitch });
        Order::in_stream(call, stream).copy(rectangle(to, from, width, height, direction)?)
    }

    #[twin = "_ptds"]
    fn cudaMemcpy2DFromArray(
        call: Call,
        pointer: Pointer,
        pitch: u64,
        array: Handle,
        x: u64,
        y: u64,
        width: u64,
        height: u64,
        direction: Raw<Direction>,
    ) -> Result {
        let (to, from) = (Place::Memory { pointer, pitch }, Place::Array { array, x, y });
        Order::blocking(call).copy(rectangle(to, from, width, height, direction)?)
    }

    #[twin = "_ptsz"]
    fn cudaMemcpy2DFromArrayAsync(
        call: Call,
        pointer: Pointer,
        pitch: u64,
        array: Handle,
        x: u64,
        y: u64,
        width: u64,
        height: u64,
        direction: Raw<Direction>,
        stream: Handle,
    ) -> Result {
        let (to, from) = (Place::Memory { pointer, pitch }, Place::Array { array, x, y });
        Order::in_stream(call, stream).copy(rectangle(to, from, width, height, direction)?)
    }

    #[twin = "_ptds"]
    fn cudaMemcpyToArray(
        call: Call,
        array: Handle,
        x: u64,
        y: u64,
        pointer: Pointer,
        bytes: u64,
        direction: Raw<Direction>,
    ) -> Result {
        let (to, from) = (Place::Array { array, x, y }, Place::Memory { pointer, pitch: 0 });
        copy_run(Order::blocking(call), to, from, bytes, direction)
    }

    #[twin = "_ptsz"]
    fn cudaMemcpyToArrayAsync(
        call: Call,
        array: Handle,
        x: u64,
        y: u64,
        pointer: Pointer,
        bytes: u64,
        direction: Raw<Direction>,
        stream: Handle,
    ) -> Result {
        let (to, from) = (Place::Array { array, x, y }, Place::Memory { pointer, pitch: 0 });
        copy_run(Order::in_stream(call, stream), to, from, bytes, direction)
    }

    #[twin = "_ptds"]
    fn cudaMemcpyFromArray(
        call: Call,
        pointer: Pointer,
        array: Handle,
        x: u64,
        y: u64,
        bytes: u64,
        direction: Raw<Direction>,
    ) -> Result {
        let (to, from) = (Place::Memory { pointer, pitch: 0 }, Place::Array { array, x, y });
        copy_run(Order::blocking(call), to, from, bytes, direction)
    }

    #[twin = "_ptsz"]
    fn cudaMemcpyFromArrayAsync(
        call: Call,
        pointer: Pointer,
        array: Handle,
        x: u64,
        y: u64,
        bytes: u64,
        direction: Raw<Direction>,
        stream: Handle,
    ) -> Result {
        let (to, from) = (Place::Memory { pointer, pitch: 0 }, Place::Array { array, x, y });
        copy_run(Order::in_stream(call, stream), to, from, bytes, direction)
    }

    #[twin = "_ptds"]
    fn cudaMemcpy2DArrayToArray(
        call: Call,
        to: Handle,
        to_x: u64,
        to_y: u64,
        from: Handle,
        from_x: u64,
        from_y: u64,
        width: u64,
        height: u64,
        direction: Raw<Direction>,
    ) -> Result {
        let to = Place::Array { array: to, x: to_x, y: to_y };
        let from = Place::Array { array: from, x: from_x, y: from_y };
        Order::blocking(call).copy(rectangle(to, from, width, height, direction)?)
    }

    #[twin = "_ptds"]
    fn cudaMemcpyArrayToArray(
        call: Call,
        to: Handle,
        to_x: u64,
        to_y: u64,
        from: Handle,
        from_x: u64,
        from_y: u64,
        bytes: u64,
        direction: Raw<Direction>,
    ) -> Result {
        let to = Place::Array { array: to, x: to_x, y: to_y };
        let from = Place::Array { array: from, x: from_x, y: from_y };
        copy_run(Order::blocking(call), to, from, bytes, direction)
    }
);

impl Place {
    fn side(self, side: Side, extent: Extent) -> Result<CopySide> {
        match self {
            Place::Array { array, x, y } => side.array(array, x, y),
            Place::Memory { pointer, pitch } => side.rows(pointer, pitch, extent),
        }
    }
}

fn rectangle(to: Place, from: Place, width: u64, height: u64, direction: Raw<Direction>) -> Result<Memcpy3d> {
    let sides = Sides::of(direction)?;
    let extent = Extent { width, height, depth: 1 };
    Ok(Memcpy3d { from: from.side(sides.from, extent)?, to: to.side(sides.to, extent)?, extent })
}

/// How far a run of bytes has come on one side. In an array, it goes on in the next row.
struct Cursor {
    place: Place,
    /// Plain memory has no rows.
    row_bytes: Option<u64>,
}

impl Cursor {
    fn new(place: Place) -> Result<Cursor> {
        let Place::Array { array, x, .. } = place else { return Ok(Cursor { place, row_bytes: None }) };
        let row_bytes = row_bytes(array)?;
        require(x < row_bytes, "the offset is past the end of the array's row")?;
        Ok(Cursor { place, row_bytes: Some(row_bytes) })
    }

    fn left_in_row(&self) -> u64 {
        match (self.place, self.row_bytes) {
            (Place::Array { x, .. }, Some(row_bytes)) => row_bytes - x,
            _ => u64::MAX,
        }
    }

    /// The place of the next rectangle, which is either a part of a row or whole rows.
    fn take(&mut self, width: u64, height: u64) -> Place {
        let ends_row = width == self.left_in_row();
        match self.place {
            Place::Array { array, x, y } => {
                let (next_x, next_y) = if ends_row { (0, y.saturating_add(height)) } else { (x + width, y) };
                self.place = Place::Array { array, x: next_x, y: next_y };
                Place::Array { array, x, y }
            }
            Place::Memory { pointer, .. } => {
                // SAFETY: the address is within the range that the program gave, or at its end.
                let next = unsafe { Pointer::new(pointer.address().wrapping_add(width * height)) };
                self.place = Place::Memory { pointer: next, pitch: 0 };
                Place::Memory { pointer, pitch: width }
            }
        }
    }
}

/// Copies a run of bytes as rectangles: at most three, unless both sides are arrays whose rows do not line up.
fn copy_run(order: Order, to: Place, from: Place, mut bytes: u64, direction: Raw<Direction>) -> Result {
    let mut to = Cursor::new(to)?;
    let mut from = Cursor::new(from)?;
    while bytes > 0 {
        let width = bytes.min(to.left_in_row()).min(from.left_in_row());
        let is_whole_row = [&to, &from].iter().all(|side| side.row_bytes.is_none_or(|row| row == width));
        let height = if is_whole_row { bytes / width } else { 1 };
        order.copy(rectangle(to.take(width, height), from.take(width, height), width, height, direction)?)?;
        bytes -= width * height;
    }
    Ok(())
}
