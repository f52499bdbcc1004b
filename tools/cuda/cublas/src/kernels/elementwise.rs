//! Routines in which a thread works on one element of each of up to three matrices. A vector is a matrix of one column.

use super::launch::{Kernel, Launch, MOST_BLOCKS, arguments};
use super::operand::{Matrix, Vector};
use super::scalar::{Factor, Scalar, ScalarForm};
use crate::ptx::Type::{self, U32, U64};
use crate::ptx::{Axis, Parameter, Value, Writer};

const THREADS: u32 = 256;
/// A square tile reads a transposed matrix as well as a plain one.
const TILE_SIDE: u32 = 16;

arguments!(a, b, c, a_down, b_down, c_down, a_across, b_across, c_across, alpha, beta, rows, columns);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Formula {
    /// `c = a`
    Copy,
    /// `a, c = c, a`
    Swap,
    /// `c = alpha c`
    Scal,
    /// `c = alpha a + c`
    Axpy,
    /// `a, c = alpha a + beta c, alpha c - beta a`
    Rot,
    /// `c = alpha a + beta b`
    Geam,
    /// `c = a b`
    Dgmm,
    /// `c = alpha a b + c`
    Ger,
}

/// Where each element of a matrix lies. With a step of zero, a vector stands for all rows or all columns.
#[derive(Clone, Copy, Default)]
pub struct View {
    start: u64,
    down: u64,
    across: u64,
}

impl View {
    pub fn of(matrix: Matrix) -> View {
        View { start: matrix.batch.base(0), down: matrix.row_step(), across: matrix.column_step() }
    }

    pub fn as_column(vector: Vector) -> View {
        View { start: vector.batch.base(0), down: vector.step, across: 0 }
    }

    pub fn as_row(vector: Vector) -> View {
        View { start: vector.batch.base(0), down: 0, across: vector.step }
    }
}

#[derive(Clone, Copy)]
pub struct Elementwise {
    pub formula: Formula,
    pub ty: Type,
    pub rows: u32,
    pub columns: u32,
    pub alpha: Scalar,
    pub beta: Scalar,
    pub a: View,
    pub b: View,
    pub c: View,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    formula: Formula,
    ty: Type,
    /// Of a block's threads.
    rows: u32,
    alpha: ScalarForm,
    beta: ScalarForm,
}

impl Elementwise {
    /// With no operand but `c`.
    pub fn new(formula: Formula, ty: Type, [rows, columns]: [u32; 2], c: View) -> Elementwise {
        let (scalar, view) = (Scalar::zero(ty), View::default());
        Elementwise { formula, ty, rows, columns, alpha: scalar, beta: scalar, a: view, b: view, c }
    }

    /// None, if there are no elements.
    pub fn launch(self) -> Option<Launch<Variant>> {
        let Elementwise { formula, ty, rows, columns, alpha, beta, a, b, c } = self;
        let tile_rows = if columns == 1 { THREADS } else { TILE_SIDE };
        let kernel = Variant { formula, ty, rows: tile_rows, alpha: alpha.form, beta: beta.form };
        let grid = [rows.div_ceil(tile_rows), columns.div_ceil(THREADS / tile_rows).min(MOST_BLOCKS), 1];
        let arguments = Arguments {
            a: a.start,
            b: b.start,
            c: c.start,
            a_down: a.down,
            b_down: b.down,
            c_down: c.down,
            a_across: a.across,
            b_across: b.across,
            c_across: c.across,
            alpha: alpha.argument,
            beta: beta.argument,
            rows: rows.into(),
            columns: columns.into(),
        };
        (rows > 0 && columns > 0).then(|| Launch { kernel, grid, arguments: arguments.in_order() })
    }
}

impl Kernel for Variant {
    fn name(&self) -> String {
        format!("cublas_{:?}_{}", self.formula, self.ty).to_lowercase()
    }

    fn threads(&self) -> u32 {
        THREADS
    }

    fn write<'w>(&self, w: &'w Writer) {
        let it = Arguments::declare(w);
        let row = w.block(Axis::X) * self.rows + w.thread() % self.rows;
        let at_column = |column: Option<Value<'w>>| {
            let address = |start: Parameter<'w>, down: Parameter<'w>, across: Parameter<'w>| {
                let in_first = start.read(U64) + down.read(U64) * row;
                column.map_or(in_first, |column| in_first + across.read(U64) * column)
            };
            let a = address(it.a, it.a_down, it.a_across);
            let b = address(it.b, it.b_down, it.b_across);
            let c = address(it.c, it.c_down, it.c_across);
            self.apply(self.alpha.read(it.alpha), self.beta.read(it.beta), [a, b, c]);
        };
        w.when(row.lt(it.rows.read(U32)), || match THREADS / self.rows {
            1 => at_column(None),
            columns => {
                let first = w.block(Axis::Y) * columns + w.thread() / self.rows;
                w.repeat(first, it.columns.read(U32), w.blocks(Axis::Y) * columns, |column| {
                    at_column(Some(column))
                });
            }
        });
    }
}

impl Variant {
    fn apply<'w>(&self, alpha: Factor<'w>, beta: Factor<'w>, [a, b, c]: [Value<'w>; 3]) {
        let ty = self.ty;
        let read = |address: Value<'w>| address.load(ty).to(ty.arithmetic());
        let write = |address: Value, value: Value| address.store(value.to(ty));
        match self.formula {
            Formula::Copy => c.store(a.load(ty)),
            Formula::Swap => {
                let (of_a, of_c) = (a.load(ty), c.load(ty));
                a.store(of_c);
                c.store(of_a);
            }
            Formula::Scal => write(c, alpha.times(read(c))),
            Formula::Axpy => alpha.unless_zero(|| write(c, alpha.value.mul_add(read(a), read(c)))),
            Formula::Rot => {
                let (x, y) = (read(a), read(c));
                write(a, alpha.value.mul_add(x, beta.value * y));
                write(c, alpha.value.mul_add(y, -(beta.value * x)));
            }
            Formula::Geam => {
                let sum = c.writer.zero(ty.arithmetic());
                alpha.unless_zero(|| sum.set(alpha.times(read(a))));
                beta.unless_zero(|| sum.set(beta.value.mul_add(read(b), sum)));
                write(c, sum);
            }
            Formula::Dgmm => write(c, read(a) * read(b)),
            Formula::Ger => alpha.unless_zero(|| write(c, read(a).mul_add(alpha.times(read(b)), read(c)))),
        }
    }
}
