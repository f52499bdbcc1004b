//! The loop over the terms, in which a block's threads fetch a slice of each factor together.
//!
//! Neighbouring threads read neighbouring addresses, however a factor is transposed. What lies outside it reads as zero.

use super::variant::{Layout, Variant};
use crate::ptx::{Type, Value};

/// The lines of a factor that a block needs: rows of A, or columns of B.
#[derive(Clone, Copy)]
pub struct Panel<'w> {
    pub layout: Layout,
    /// Of the whole matrix.
    pub start: Value<'w>,
    pub pitch: Value<'w>,
    pub first_line: Value<'w>,
    /// From there to the matrix's edge.
    pub lines_left: Value<'w>,
    /// In a tile.
    pub lines: u32,
}

pub struct Slices<'w> {
    pub variant: &'w Variant,
    /// Of A, and of B.
    pub panels: [Panel<'w>; 2],
    pub terms: Value<'w>,
}

/// Elements that are adjacent in global memory, with the place of the first in the slice.
pub struct Piece<'w> {
    pub line: Value<'w>,
    pub term: Value<'w>,
    pub values: Vec<Value<'w>>,
}

/// How a method keeps a slice in shared memory.
pub trait Stage<'w> {
    /// The type as which a piece is loaded.
    fn unit(&self) -> Type;

    fn put(&self, piece: &Piece<'w>);
}

impl<'w> Slices<'w> {
    /// Has `multiply` run once for each pair of slices, while they are in their stages.
    pub fn for_each(&self, stages: &[impl Stage<'w>; 2], multiply: impl FnOnce()) {
        let (terms, w) = (self.terms, self.terms.writer);
        let readers = self.panels.map(|panel| Reader::new(self.variant, panel));
        w.repeat(terms.like(0), terms, terms.like(self.variant.tile.depth), |done| {
            // The loads come before the barrier, so that they overlap the products of slower warps.
            let pieces = [0, 1].map(|side| readers[side].next(stages[side].unit(), terms - done));
            w.barrier();
            for (stage, pieces) in stages.iter().zip(&pieces) {
                pieces.iter().for_each(|piece| stage.put(piece));
            }
            w.barrier();
            multiply();
        });
    }
}

/// A thread's share of each slice. A *run* is a stretch of the slice that is adjacent in global memory.
struct Reader<'w> {
    variant: &'w Variant,
    panel: Panel<'w>,
    /// Of its first piece in the next slice.
    address: Value<'w>,
    first_run: Value<'w>,
    /// Where its pieces start in their runs.
    offset: Value<'w>,
    /// From each of its pieces to the next.
    runs_apart: u32,
    runs: u32,
}

impl<'w> Reader<'w> {
    fn new(variant: &'w Variant, panel: Panel<'w>) -> Self {
        let Layout { ty, is_transposed, width } = panel.layout;
        let depth = variant.tile.depth;
        let (runs, length) = if is_transposed { (panel.lines, depth) } else { (depth, panel.lines) };
        let pieces_in_run = length / width;
        let thread = panel.start.writer.thread();
        let first_run = thread / pieces_in_run;
        let offset = thread % pieces_in_run * width;
        let (run, element) = if is_transposed {
            (panel.first_line + first_run, offset)
        } else {
            (first_run, panel.first_line + offset)
        };
        let address = panel.start + panel.pitch * run + element.to(Type::U64) * ty.bytes();
        Reader {
            variant,
            panel,
            address,
            first_run,
            offset,
            runs_apart: variant.tile.threads / pieces_in_run,
            runs,
        }
    }

    fn next(&self, unit: Type, terms_left: Value<'w>) -> Vec<Piece<'w>> {
        let Panel { layout, pitch, .. } = self.panel;
        let skips = (0..self.runs).step_by(self.runs_apart as usize);
        let pieces = skips.map(|skipped| self.piece(skipped, unit, terms_left)).collect();
        let depth = self.variant.tile.depth;
        let step = if layout.is_transposed { pitch.like(depth * layout.ty.bytes()) } else { pitch * depth };
        self.address.set(self.address + step);
        pieces
    }

    fn piece(&self, skipped_runs: u32, unit: Type, terms_left: Value<'w>) -> Piece<'w> {
        let Panel { layout, pitch, lines_left, .. } = self.panel;
        let w = pitch.writer;
        let run = self.first_run + skipped_runs;
        let (line, term) = if layout.is_transposed { (run, self.offset) } else { (self.offset, run) };
        let count = layout.width * layout.ty.bytes() / unit.bytes();
        let values = w.zeros(unit, count);
        let is_inside = (!self.variant.is_whole).then(|| line.lt(lines_left) & term.lt(terms_left));
        w.when_any(is_inside, || {
            let loaded = (self.address + pitch * skipped_runs).load_read_only(unit, count);
            values.iter().zip(loaded).for_each(|(value, loaded)| value.set(loaded));
        });
        Piece { line, term, values }
    }
}
