//! Scales a tile's sums, adds C to them, and stores them.

use super::variant::Variant;
use crate::kernels::scalar::Factor;
use crate::ptx::{Type, Value};

/// A block's tile of C.
pub struct Output<'w> {
    pub variant: &'w Variant,
    /// Of the whole matrix.
    pub start: Value<'w>,
    pub pitch: Value<'w>,
    pub top: Value<'w>,
    pub left: Value<'w>,
    /// From the tile's corner to the matrix's edge.
    pub rows: Value<'w>,
    pub columns: Value<'w>,
    pub alpha: Factor<'w>,
    pub beta: Factor<'w>,
}

/// An element of a tile.
#[derive(Clone, Copy)]
pub struct Place<'w> {
    row: Value<'w>,
    column: Value<'w>,
    pub address: Value<'w>,
}

impl<'w> Output<'w> {
    pub fn place(&self, row: Value<'w>, column: Value<'w>) -> Place<'w> {
        let down = (self.top + row).to(Type::U64) * self.variant.c.ty.bytes();
        Place { row, column, address: self.start + self.pitch * (self.left + column) + down }
    }

    /// A place so far below another, and so far to its right.
    pub fn beside(&self, place: Place<'w>, rows: u32, columns: u32) -> Place<'w> {
        let address = place.address + self.pitch * columns + rows * self.variant.c.ty.bytes();
        Place { row: place.row + rows, column: place.column + columns, address }
    }

    /// Finishes the results that run down a column from a place.
    pub fn put(&self, first: Place<'w>, sums: &[Value<'w>]) {
        let width = self.variant.c.width as usize;
        for (sums, row) in sums.chunks(width).zip((0..).step_by(width)) {
            let place = self.beside(first, row, 0);
            let is_inside =
                (!self.variant.is_whole).then(|| place.row.lt(self.rows) & place.column.lt(self.columns));
            self.start.writer.when_any(is_inside, || self.put_vector(place.address, sums));
        }
    }

    fn put_vector(&self, address: Value<'w>, sums: &[Value<'w>]) {
        let ty = self.variant.c.ty;
        let results = Vec::from_iter(sums.iter().map(|&sum| self.alpha.times(sum).copy()));
        self.beta.unless_zero(|| {
            for (&result, old) in results.iter().zip(address.load_vector(ty, sums.len() as u32)) {
                result.set(self.beta.value.mul_add(old.to(result.ty), result));
            }
        });
        address.store_vector(&Vec::from_iter(results.iter().map(|result| result.to(ty))));
    }
}
