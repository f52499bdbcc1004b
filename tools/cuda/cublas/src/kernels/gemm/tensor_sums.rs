//! Sums by `wmma`, for a device on which that becomes cooperative matrices.
//!
//! No thread looks into a fragment. That keeps the sums in the device's own matrices from first to last.

use super::output::Output;
use super::scalar_sums::{LARGE_SIDE, QUAD};
use super::staging::{Panel, Piece, Slices, Stage};
use super::variant::{Layout, Tile};
use crate::kernels::wmma::{self, FRAGMENT, Factor, Fragment, Order, SUM_WORDS, WARP};
use crate::ptx::{Type, Value, Writer};

/// Each warp makes half of a tile's rows, in so many columns.
const WARP_COLUMNS: u32 = 32;
const DEPTH: u32 = 32;
/// What a thread copies at once. As much pads each run in shared memory, against conflicts of banks.
const VECTOR_BYTES: u32 = 16;

pub fn tile(is_large: bool) -> Tile {
    let side = if is_large { LARGE_SIDE } else { LARGE_SIDE / 2 };
    Tile { rows: side, columns: side, depth: DEPTH, threads: 2 * (side / WARP_COLUMNS) * WARP }
}

/// The elements of a factor that a thread copies at once.
pub fn width(ty: Type) -> u32 {
    VECTOR_BYTES / ty.bytes()
}

/// A fragment of sums, and its place among its warp's.
struct Sums<'w> {
    row: u32,
    column: u32,
    words: Vec<Value<'w>>,
}

pub fn write<'w>(w: &'w Writer, slices: &Slices<'w>, output: &Output<'w>) {
    let variant = slices.variant;
    let ty = variant.arithmetic();
    let [a, b] = slices.panels;
    let stages = [Slice::new(w, "slice_of_a", a), Slice::new(w, "slice_of_b", b)];
    let warp = w.thread() / WARP;
    let warp_rows = variant.tile.rows / 2;
    let top = warp % 2 * warp_rows;
    let left = warp / 2 * WARP_COLUMNS;
    let mut sums = Vec::new();
    for column in fragments(WARP_COLUMNS) {
        sums.extend(fragments(warp_rows).map(|row| Sums { row, column, words: w.zeros(ty, SUM_WORDS) }));
    }

    slices.for_each(&stages, || {
        for term in fragments(DEPTH) {
            let of_a = |row| stages[0].fragment(Factor::A, top + row, term);
            let of_b = |column| stages[1].fragment(Factor::B, left + column, term);
            let lefts = Vec::from_iter(fragments(warp_rows).map(of_a));
            let rights = Vec::from_iter(fragments(WARP_COLUMNS).map(of_b));
            for Sums { row, column, words } in &sums {
                wmma::multiply(
                    &lefts[(row / FRAGMENT) as usize],
                    &rights[(column / FRAGMENT) as usize],
                    words,
                );
            }
        }
    });

    if variant.stores_fragments {
        let corner = output.place(top, left);
        let stride = (output.pitch / ty.bytes()).to(Type::U32);
        for Sums { row, column, words } in &sums {
            let results = Vec::from_iter(words.iter().map(|&sum| output.alpha.times_loosely(sum)));
            wmma::store(output.beside(corner, *row, *column).address, &results, stride);
        }
    } else {
        put_by_threads(output, &sums, top, left);
    }
}

/// Passes each fragment through shared memory, from which a thread takes two quads of one column.
fn put_by_threads<'w>(output: &Output<'w>, sums: &[Sums<'w>], top: Value<'w>, left: Value<'w>) {
    let w = top.writer;
    let ty = output.variant.arithmetic();
    let fragment_bytes = FRAGMENT * FRAGMENT * ty.bytes();
    let warps = output.variant.tile.threads / WARP;
    let fragment = w.shared("sums", warps * fragment_bytes) + w.thread() / WARP * fragment_bytes;
    let lane = w.thread() % WARP;
    let own = fragment + lane * (SUM_WORDS * ty.bytes());
    let lanes_in_column = FRAGMENT / SUM_WORDS;
    let corner = output.place(top + lane % lanes_in_column * SUM_WORDS, left + lane / lanes_in_column);
    for Sums { row, column, words } in sums {
        wmma::store(fragment, words, lane.like(FRAGMENT));
        w.barrier();
        let taken = own.load_vector(ty, 2 * QUAD);
        w.barrier();
        output.put(output.beside(corner, *row, *column), &taken);
    }
}

/// The starts of the fragments along a side.
fn fragments(side: u32) -> impl Iterator<Item = u32> {
    (0..side).step_by(FRAGMENT as usize)
}

/// A slice in shared memory, in the order and the type that it has in global memory.
struct Slice<'w> {
    panel: Panel<'w>,
    start: Value<'w>,
    /// In elements.
    stride: u32,
}

impl<'w> Slice<'w> {
    fn new(w: &'w Writer, name: &str, panel: Panel<'w>) -> Self {
        let ty = panel.layout.ty;
        let (runs, length) =
            if panel.layout.is_transposed { (panel.lines, DEPTH) } else { (DEPTH, panel.lines) };
        let stride = length + width(ty);
        Slice { panel, start: w.shared(name, runs * stride * ty.bytes()), stride }
    }

    fn address(&self, line: Value<'w>, term: Value<'w>) -> Value<'w> {
        let bytes = self.panel.layout.ty.bytes();
        let (run, offset) = if self.panel.layout.is_transposed { (line, term) } else { (term, line) };
        self.start + run * (self.stride * bytes) + offset * bytes
    }

    fn fragment(&self, factor: Factor, line: Value<'w>, term: u32) -> Fragment<'w> {
        let Layout { ty, is_transposed, .. } = self.panel.layout;
        // B's layout is that of its transpose.
        let order = if is_transposed == (factor == Factor::A) { Order::Rows } else { Order::Columns };
        wmma::load(factor, ty, order, self.address(line, line.like(term)), line.like(self.stride))
    }
}

impl<'w> Stage<'w> for Slice<'w> {
    fn unit(&self) -> Type {
        if self.panel.layout.width == 1 { self.panel.layout.ty } else { Type::U32 }
    }

    fn put(&self, piece: &Piece<'w>) {
        self.address(piece.line, piece.term).store_vector(&piece.values);
    }
}
