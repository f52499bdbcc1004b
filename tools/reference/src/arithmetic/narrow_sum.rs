//! One element of a `tcgen05.mma` whose factors are floats of eight bits or fewer.
//!
//! The manual leaves the order and the precision open. Here each *group* of 16 products is added as those of f16 are, and
//! its sum is scaled and added to the element by one `fma` in f32.

use ptxvk_ptx::{FloatMode, FloatOp, MatrixElement, Narrow, Type};

use super::tensor::LineSum;
use super::{float, narrow};
use crate::real::{F16, F32, NEAREST, Real};
use crate::words::low;

pub const GROUP_TERMS: usize = 16;

/// A row of A or a column of B, as f16.
pub struct NarrowLine {
    halves: Vec<u64>,
    /// They are too small by two to this power, which makes a subnormal of each that was one.
    shortfall: i64,
}

/// The scale factors of a row and of a column.
#[derive(Clone, Copy)]
pub struct Scales {
    pub format: Narrow,
    /// A byte for each, from the lowest.
    pub words: [u64; 2],
    pub count: usize,
}

fn power_of_two(exponent: i64) -> Real {
    Real::Finite { negative: false, size: 1_u32.into(), exponent }
}

fn single(real: &Real) -> u64 {
    F32.round(real, NEAREST, false)
}

fn compute(op: FloatOp, sources: &[u64]) -> u64 {
    float::compute(op, FloatMode::default(), Type::F32, sources)
}

impl NarrowLine {
    pub fn new(format: Narrow, codes: &[u64], is_negated: bool) -> NarrowLine {
        let shortfall = match format {
            Narrow::E4m3 => 8,
            Narrow::E5m2 => 0,
            Narrow::E3m2 => 12,
            Narrow::E2m3 | Narrow::E2m1 => 14,
            Narrow::Ue8m0 | Narrow::Ue4m3 | Narrow::Ue5m3 | Narrow::S2f6 => {
                unreachable!("no factor has these")
            }
        };
        let factor = power_of_two(-shortfall).times(&Real::of(if is_negated { -1 } else { 1 }));
        let half = |&code: &u64| F16.round(&narrow::value(format, code).times(&factor), NEAREST, false);
        NarrowLine { halves: codes.iter().map(half).collect(), shortfall }
    }
}

impl Scales {
    /// Two f32 whose product is that of the row's factor at this index and the column's.
    fn factors(self, index: usize) -> [u64; 2] {
        let mut codes = self.words.map(|word| low(word >> (8 * index), 8));
        if self.format == Narrow::Ue8m0 && !codes.contains(&0xff) {
            // With the exponents shared out evenly, the first overflows nothing that both would not.
            let total = codes[0] + codes[1];
            codes = [total / 2, total.div_ceil(2)];
        }
        codes.map(|code| single(&narrow::value(self.format, code)))
    }
}

/// The addend and the result have the type `sum`.
pub fn add(
    row: &NarrowLine,
    column: &NarrowLine,
    scales: Option<Scales>,
    sum: MatrixElement,
    addend: u64,
) -> u64 {
    let halves =
        LineSum { a: MatrixElement::F16, b: MatrixElement::F16, sum: MatrixElement::F32, saturates: false };
    let correction = f32::powi(2.0, (row.shortfall + column.shortfall) as i32).to_bits().into();
    let groups = row.halves.len() / GROUP_TERMS;
    let is_half = sum == MatrixElement::F16;
    let mut total = if is_half { single(&F16.value(addend)) } else { addend };
    for (group, (x, y)) in row.halves.chunks(GROUP_TERMS).zip(column.halves.chunks(GROUP_TERMS)).enumerate() {
        let small = halves.add(x, y, 0);
        let [x, y] = match scales {
            None => [small, correction],
            Some(scales) => {
                let [first, second] = scales.factors(group * scales.count / groups);
                let products = compute(FloatOp::Multiply, &[small, correction]);
                [compute(FloatOp::Multiply, &[products, first]), second]
            }
        };
        total = compute(FloatOp::Fma, &[x, y, total]);
    }
    if is_half { F16.round(&F32.value(total), NEAREST, false) } else { total }
}
