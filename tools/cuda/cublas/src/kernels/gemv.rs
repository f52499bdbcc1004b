//! `y = alpha A x + beta y`. A team of threads makes each result, and neighbouring threads read adjacent elements of A.

use super::fold::{Team, fold};
use super::launch::{Kernel, Launch, arguments, parts};
use super::operand::{BatchForm, Matrix, Vector};
use super::scalar::{Scalar, ScalarForm};
use crate::ptx::Type::{self, U32, U64};
use crate::ptx::{Axis, Writer};

const THREADS: u32 = 256;
/// With fewer results than this, larger teams keep a GPU busy.
const FEW_RESULTS: u32 = 2048;
/// A thread's terms must be worth the team's barriers.
const LEAST_TERMS: u32 = 4;

arguments!(a, x, y, pitch, x_step, y_step, a_distance, x_distance, y_distance, alpha, beta, m, k);

/// A is m by k.
#[derive(Clone, Copy)]
pub struct Gemv {
    pub m: u32,
    pub k: u32,
    pub count: u32,
    pub alpha: Scalar,
    pub a: Matrix,
    pub x: Vector,
    pub beta: Scalar,
    pub y: Vector,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    input: Type,
    output: Type,
    is_transposed: bool,
    team: u32,
    batch: BatchForm,
    alpha: ScalarForm,
    beta: ScalarForm,
}

impl Gemv {
    pub fn launches(self) -> impl Iterator<Item = Launch<Variant>> {
        let kernel = Variant {
            input: self.a.ty,
            output: self.y.ty,
            is_transposed: self.a.is_transposed,
            team: self.team(),
            batch: self.y.batch.form(self.count),
            alpha: self.alpha.form,
            beta: self.beta.form,
        };
        parts(self.count).map(move |part| {
            let arguments = Arguments {
                a: self.a.batch.base(part.first),
                x: self.x.batch.base(part.first),
                y: self.y.batch.base(part.first),
                pitch: self.a.pitch,
                x_step: self.x.step,
                y_step: self.y.step,
                a_distance: self.a.batch.distance(),
                x_distance: self.x.batch.distance(),
                y_distance: self.y.batch.distance(),
                alpha: self.alpha.argument,
                beta: self.beta.argument,
                m: self.m.into(),
                k: self.k.into(),
            };
            let grid = [self.m.div_ceil(THREADS / kernel.team), 1, part.count];
            Launch { kernel, grid, arguments: arguments.in_order() }
        })
    }

    fn team(&self) -> u32 {
        let has_few_results = self.m.saturating_mul(self.count) < FEW_RESULTS;
        let sizes: &[u32] = match (self.a.is_transposed, has_few_results) {
            (true, true) => &[THREADS, 32, 8],
            (true, false) | (false, true) => &[32, 8],
            (false, false) => &[8],
        };
        sizes.iter().copied().find(|size| size * LEAST_TERMS <= self.k).unwrap_or(1)
    }
}

impl Kernel for Variant {
    fn name(&self) -> String {
        format!("cublas_gemv_{}_{}_{}", self.input, self.output, if self.is_transposed { 't' } else { 'n' })
    }

    fn threads(&self) -> u32 {
        THREADS
    }

    fn write(&self, w: &Writer) {
        let arguments = Arguments::declare(w);
        let teams = THREADS / self.team;
        let (own_team, team) = if self.is_transposed {
            (w.thread() / self.team, Team { size: self.team, rank: w.thread() % self.team, spacing: 1 })
        } else {
            (w.thread() % teams, Team { size: self.team, rank: w.thread() / teams, spacing: teams })
        };
        let row = w.block(Axis::X) * teams + own_team;
        let is_inside = row.lt(arguments.m.read(U32));
        let alpha = self.alpha.read(arguments.alpha);
        let sum = w.zero(alpha.value.ty);

        w.when(is_inside, || {
            let pitch = arguments.pitch.read(U64);
            let element = pitch.like(self.input.bytes());
            let (row_step, term_step) = if self.is_transposed { (pitch, element) } else { (element, pitch) };
            let x_step = arguments.x_step.read(U64);
            let a =
                self.batch.start(arguments.a, arguments.a_distance) + row_step * row + term_step * team.rank;
            let x = self.batch.start(arguments.x, arguments.x_distance) + x_step * team.rank;
            w.repeat(team.rank, alpha.terms(arguments.k.read(U32)), row.like(team.size), |_| {
                let [left, right] = [a, x].map(|address| address.load_read_only(self.input, 1)[0].to(sum.ty));
                sum.set(left.mul_add(right, sum));
                a.set(a + term_step * team.size);
                x.set(x + x_step * team.size);
            });
        });
        fold(team, THREADS, &[sum], |other| sum.set(sum + other[0]));

        w.when(is_inside & team.rank.is_zero(), || {
            let y = self.batch.start(arguments.y, arguments.y_distance) + arguments.y_step.read(U64) * row;
            let beta = self.beta.read(arguments.beta);
            sum.set(alpha.times(sum));
            beta.unless_zero(|| sum.set(beta.value.mul_add(y.load(self.output).to(sum.ty), sum)));
            y.store(sum.to(self.output));
        });
    }
}
