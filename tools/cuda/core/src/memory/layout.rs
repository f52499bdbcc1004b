//! Where the rows of a box lie, and how few commands can copy it.

use abi::memory::copy::Extent;
use ptxvk_device::Rows;

/// The bytes from the start of one row to the next, and of one slice to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pitches {
    pub row: u64,
    pub slice: u64,
}

impl Pitches {
    /// Those of a box with nothing between its rows.
    pub fn packed(extent: Extent) -> Pitches {
        Pitches { row: extent.width, slice: extent.width.saturating_mul(extent.height) }
    }

    /// From the first byte of all to a byte of some row and slice.
    pub fn offset(self, x: u64, y: u64, z: u64) -> Option<u64> {
        z.checked_mul(self.slice)?.checked_add(y.checked_mul(self.row)?)?.checked_add(x)
    }

    /// From the first byte of a box that is not empty to the end of its last row.
    pub fn span(self, extent: Extent) -> Option<u64> {
        self.offset(extent.width, extent.height - 1, extent.depth - 1)
    }
}

/// The bytes of a box that has been checked.
pub(crate) fn volume(extent: Extent) -> u64 {
    extent.width * extent.height * extent.depth
}

/// Rows that one command copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Plane {
    pub to_offset: u64,
    pub from_offset: u64,
    pub rows: Rows,
}

impl Plane {
    pub fn target_bytes(self) -> u64 {
        (self.rows.count - 1) * self.rows.to_pitch + self.rows.width
    }

    pub fn source_bytes(self) -> u64 {
        (self.rows.count - 1) * self.rows.from_pitch + self.rows.width
    }
}

/// Rows or slices: how many, and how far apart on each side.
#[derive(Clone, Copy)]
struct Axis {
    count: u64,
    to: u64,
    from: u64,
}

const SINGLE: Axis = Axis { count: 1, to: 0, from: 0 };

/// Splits a box into planes. Only a box with gaps between its rows, and other gaps between its slices, needs
/// several.
pub(crate) fn planes(extent: Extent, to: Pitches, from: Pitches) -> impl Iterator<Item = Plane> {
    let mut width = extent.width;
    let mut inner = Axis { count: extent.height, to: to.row, from: from.row };
    let mut outer = Axis { count: extent.depth, to: to.slice, from: from.slice };
    // Rows that touch on both sides are one row, and then slices may be too.
    for _ in 0..2 {
        if inner.count == 1 || (inner.to == width && inner.from == width) {
            width *= inner.count;
            inner = std::mem::replace(&mut outer, SINGLE);
        }
    }
    let continues = |pitch: u64, next: u64| pitch.checked_mul(inner.count) == Some(next);
    if continues(inner.to, outer.to) && continues(inner.from, outer.from) {
        inner.count *= outer.count;
        outer = SINGLE;
    }
    let rows = match inner.count {
        1 => Rows::one(width),
        count => Rows { width, count, to_pitch: inner.to, from_pitch: inner.from },
    };
    (0..outer.count).map(move |index| Plane {
        to_offset: index * outer.to,
        from_offset: index * outer.from,
        rows,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOX: Extent = Extent { width: 8, height: 3, depth: 5 };

    fn rows_of(to: Pitches) -> Vec<Rows> {
        planes(BOX, to, Pitches::packed(BOX)).map(|plane| plane.rows).collect()
    }

    #[test]
    fn a_box_without_gaps_is_one_row() {
        assert_eq!(rows_of(Pitches::packed(BOX)), [Rows::one(120)]);
    }

    #[test]
    fn a_box_with_one_kind_of_gap_is_one_command() {
        let between_rows = Rows { width: 8, count: 15, to_pitch: 16, from_pitch: 8 };
        assert_eq!(rows_of(Pitches { row: 16, slice: 48 }), [between_rows]);
        let between_slices = Rows { width: 24, count: 5, to_pitch: 32, from_pitch: 24 };
        assert_eq!(rows_of(Pitches { row: 8, slice: 32 }), [between_slices]);
    }

    #[test]
    fn a_box_with_both_kinds_is_a_command_for_each_slice() {
        let slice = Rows { width: 8, count: 3, to_pitch: 16, from_pitch: 8 };
        assert_eq!(rows_of(Pitches { row: 16, slice: 64 }), [slice; 5]);
    }
}
