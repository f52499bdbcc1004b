//! Sums in each thread's registers: 4 by 4 of them, or in a large tile 8 by 8.
//!
//! A thread's rows and columns come in *quads* of four adjacent ones, so that one load from shared memory gives a quad.
//! Neighbouring threads have neighbouring quads, so that those loads meet no conflict of banks.

use super::output::Output;
use super::staging::{Panel, Piece, Slices, Stage};
use super::variant::Tile;
use crate::ptx::{Type, Value, Writer};

pub const QUAD: u32 = 4;
pub const LARGE_SIDE: u32 = 128;
const SIDE: u32 = 64;
const SMALL_SIDE: u32 = 32;
const DEPTH: u32 = 16;
/// The products that one round of the innermost loop holds.
const UNROLLED_PRODUCTS: u32 = 64;

pub fn tile(m: u32, n: u32, is_large: bool) -> Tile {
    let side = |length| match length {
        _ if is_large => LARGE_SIDE,
        ..=SMALL_SIDE => SMALL_SIDE,
        _ => SIDE,
    };
    let (rows, columns) = (side(m), side(n));
    Tile { rows, columns, depth: DEPTH, threads: threads_along(rows) * threads_along(columns) }
}

fn threads_along(side: u32) -> u32 {
    side.min(SIDE) / QUAD
}

pub fn write<'w>(w: &'w Writer, slices: &Slices<'w>, output: &Output<'w>) {
    let Tile { rows, columns, .. } = slices.variant.tile;
    let ty = slices.variant.arithmetic();
    let [a, b] = slices.panels;
    let stages = [Slice::new(w, "slice_of_a", a, ty), Slice::new(w, "slice_of_b", b, ty)];
    let first_row = w.thread() % threads_along(rows) * QUAD;
    let first_column = w.thread() / threads_along(rows) * QUAD;
    let own_rows = rows / threads_along(rows);
    let own_columns = columns / threads_along(columns);
    let sums = Vec::from_iter((0..own_columns).map(|_| w.zeros(ty, own_rows)));

    slices.for_each(&stages, || {
        let unrolled = UNROLLED_PRODUCTS / (own_rows * own_columns);
        let [start, end, step] = [0, DEPTH, unrolled].map(|term| w.bits(Type::U32, term.into()));
        w.repeat(start, end, step, |first_term| {
            let of_a = stages[0].address(first_row, first_term);
            let of_b = stages[1].address(first_column, first_term);
            for term in 0..unrolled {
                let lefts = stages[0].quads(of_a, term);
                for (column, right) in sums.iter().zip(stages[1].quads(of_b, term)) {
                    column.iter().zip(&lefts).for_each(|(&sum, left)| sum.set(left.mul_add(right, sum)));
                }
            }
        });
    });

    let corner = output.place(first_row, first_column);
    for (column, index) in sums.iter().zip(0..) {
        for (quad, row) in column.chunks(QUAD as usize).zip((0..).step_by(SIDE as usize)) {
            output.put(output.beside(corner, row, index / QUAD * SIDE + index % QUAD), quad);
        }
    }
}

/// A slice in shared memory, in the type of the sums. The lines are adjacent, for each term.
struct Slice<'w> {
    panel: Panel<'w>,
    ty: Type,
    start: Value<'w>,
    /// The bytes from one term to the next.
    pitch: u32,
}

impl<'w> Slice<'w> {
    fn new(w: &'w Writer, name: &str, panel: Panel<'w>, ty: Type) -> Self {
        // The padding spreads the stores of a transposed factor over the banks.
        let padding = if panel.layout.is_transposed { QUAD } else { 0 };
        let pitch = (panel.lines + padding) * ty.bytes();
        Slice { panel, ty, start: w.shared(name, DEPTH * pitch), pitch }
    }

    fn address(&self, line: Value<'w>, term: Value<'w>) -> Value<'w> {
        self.start + line * self.ty.bytes() + term * self.pitch
    }

    /// A thread's elements, so many terms after the first one's address.
    fn quads(&self, first: Value<'w>, terms: u32) -> Vec<Value<'w>> {
        let quad =
            |line: u32| (first + (terms * self.pitch + line * self.ty.bytes())).load_vector(self.ty, QUAD);
        (0..self.panel.lines).step_by(SIDE as usize).flat_map(quad).collect()
    }
}

impl<'w> Stage<'w> for Slice<'w> {
    fn unit(&self) -> Type {
        self.panel.layout.ty
    }

    fn put(&self, piece: &Piece<'w>) {
        let address = self.address(piece.line, piece.term);
        let values = Vec::from_iter(piece.values.iter().map(|value| value.to(self.ty)));
        if self.panel.layout.is_transposed {
            values.into_iter().zip(0..).for_each(|(value, term)| (address + term * self.pitch).store(value));
        } else {
            address.store_vector(&values);
        }
    }
}
