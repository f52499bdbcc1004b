//! Solves `A X = alpha B` for a triangular A, in B's place.
//!
//! The triangle is halved until substitution suits it, so products of matrices do most of the work.

use super::gemm::Gemm;
use super::launch::{Kernel, Launch, arguments, parts};
use super::operand::{BatchForm, Matrix};
use super::scalar::{Scalar, ScalarForm};
use crate::ptx::Type::{U32, U64};
use crate::ptx::{Axis, Value, Writer};

const THREADS: u32 = 64;
/// The side of the largest triangle that one launch solves.
const SUBSTITUTED: u32 = 32;

arguments!(a, b, a_down, b_down, a_across, b_across, a_distance, b_distance, alpha, m, n);

/// A is m by m, and B is m by n.
#[derive(Clone, Copy)]
pub struct Trsm {
    pub m: u32,
    pub n: u32,
    pub count: u32,
    pub is_lower: bool,
    pub has_unit_diagonal: bool,
    pub alpha: Scalar,
    pub a: Matrix,
    pub b: Matrix,
}

pub enum Step {
    Multiply(Gemm),
    Substitute(Launch<Variant>),
}

/// A thread solves for one column of B, from the top down. An upper triangle is given to it from its last element backwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    has_unit_diagonal: bool,
    batch: BatchForm,
    /// B has been scaled. But with a factor of zero, A must not matter.
    alpha: ScalarForm,
}

impl Trsm {
    pub fn steps(self) -> Vec<Step> {
        let Trsm { m, n, count, alpha, a, b, .. } = self;
        let mut steps = Vec::new();
        if !alpha.is_one() {
            let zero = Scalar::zero(b.ty);
            steps.push(Step::Multiply(Gemm { m, n, k: 0, count, alpha: zero, a, b, beta: alpha, c: b }));
        }
        if !alpha.is_zero() {
            self.solve(&mut steps);
        }
        steps
    }

    fn solve(self, steps: &mut Vec<Step>) {
        if self.m <= SUBSTITUTED {
            return steps.extend(self.substitutions().map(Step::Substitute));
        }
        let middle = (self.m / 2).next_multiple_of(SUBSTITUTED);
        let top = Trsm { m: middle, ..self };
        let bottom =
            Trsm { m: self.m - middle, a: self.a.at(middle, middle), b: self.b.at(middle, 0), ..self };
        let (first, coupling, second) = if self.is_lower {
            (top, self.a.at(middle, 0), bottom)
        } else {
            (bottom, self.a.at(0, middle), top)
        };
        first.solve(steps);
        steps.push(Step::Multiply(Gemm {
            m: second.m,
            n: self.n,
            k: first.m,
            count: self.count,
            alpha: Scalar::minus_one(self.b.ty),
            a: coupling,
            b: first.b,
            beta: Scalar::one(self.b.ty),
            c: second.b,
        }));
        second.solve(steps);
    }

    fn substitutions(self) -> impl Iterator<Item = Launch<Variant>> {
        let batch = self.b.batch.form(self.count);
        let kernel = Variant { has_unit_diagonal: self.has_unit_diagonal, batch, alpha: self.alpha.form };
        let first = if self.is_lower { 0 } else { self.m - 1 };
        let (a, b) = (self.a.at(first, first), self.b.at(first, 0));
        let onwards = move |step: u64| if self.is_lower { step } else { step.wrapping_neg() };
        parts(self.count).map(move |part| {
            let arguments = Arguments {
                a: a.batch.base(part.first),
                b: b.batch.base(part.first),
                a_down: onwards(a.row_step()),
                b_down: onwards(b.row_step()),
                a_across: onwards(a.column_step()),
                b_across: b.column_step(),
                a_distance: a.batch.distance(),
                b_distance: b.batch.distance(),
                alpha: self.alpha.argument,
                m: self.m.into(),
                n: self.n.into(),
            };
            Launch {
                kernel,
                grid: [self.n.div_ceil(THREADS), 1, part.count],
                arguments: arguments.in_order(),
            }
        })
    }
}

impl Kernel for Variant {
    fn name(&self) -> String {
        format!("cublas_trsm_{}", self.alpha.ty)
    }

    fn threads(&self) -> u32 {
        THREADS
    }

    fn write<'w>(&self, w: &'w Writer) {
        let arguments = Arguments::declare(w);
        let ty = self.alpha.ty;
        let column = w.block(Axis::X) * THREADS + w.thread();
        w.when(column.lt(arguments.n.read(U32)), || {
            let [a_down, b_down, a_across] =
                [arguments.a_down, arguments.b_down, arguments.a_across].map(|it| it.read(U64));
            let a = self.batch.start(arguments.a, arguments.a_distance);
            let b =
                self.batch.start(arguments.b, arguments.b_distance) + arguments.b_across.read(U64) * column;
            let alpha = self.alpha.read(arguments.alpha);
            let [zero, one] = [0, 1].map(|number| column.like(number));
            w.repeat(zero, arguments.m.read(U32), one, |row| {
                let of_a = |term: Value<'w>| (a + a_down * row + a_across * term).load(ty);
                let x = w.zero(ty);
                alpha.unless_zero(|| {
                    x.set((b + b_down * row).load(ty));
                    w.repeat(zero, row, one, |term| {
                        x.set((-of_a(term)).mul_add((b + b_down * term).load(ty), x))
                    });
                    if !self.has_unit_diagonal {
                        x.set(x / of_a(row));
                    }
                });
                (b + b_down * row).store(x);
            });
        });
    }
}
