//! One element of a product of matrices, as tensor cores add it up. The model is that of Xie et al., "MMA-Sim:
//! bit-accurate reference model of tensor cores and matrix cores" (2025).

use ptxvk_ptx::{FloatMode, FloatOp, Logic, MatrixElement, Multiply, Rounding, Type};

use super::convert::TF32_PADDING;
use super::{bits, float};
use crate::real::{BF16, E4M3, E5M2, F16, F32, Format, NEAREST, Real, TF32};
use crate::words::{number, saturate};

/// That of a normal f32.
const LEAST_EXPONENT: i32 = f32::MIN_EXP - 1;

/// A float whose exponent is that of its leading bit, or for a subnormal, the least that its format has.
#[derive(Clone, Copy)]
struct Term {
    /// Holds every element, and every product of two, exactly.
    value: f64,
    exponent: i32,
}

impl Term {
    fn new(format: Format, bits: u64) -> Term {
        let magnitude = bits & format.nan();
        let fraction_bits = format.fraction_bits as i32;
        let field = (magnitude >> fraction_bits).max(1);
        let exponent = field as i32 - (format.one() >> fraction_bits) as i32;
        let size = match magnitude {
            _ if format.is_nan(bits) => f64::NAN,
            _ if magnitude == format.infinity() => f64::INFINITY,
            _ => (magnitude - ((field - 1) << fraction_bits)) as f64 * power_of_two(exponent - fraction_bits),
        };
        Term { value: if bits & format.sign() == 0 { size } else { -size }, exponent }
    }

    fn of(element: MatrixElement, bits: u64) -> Term {
        Term::new(format(element), if element == MatrixElement::Tf32 { bits >> TF32_PADDING } else { bits })
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

fn format(element: MatrixElement) -> Format {
    match element {
        MatrixElement::E4m3 => E4M3,
        MatrixElement::E5m2 => E5M2,
        MatrixElement::F16 => F16,
        MatrixElement::Bf16 => BF16,
        MatrixElement::Tf32 => TF32,
        _ => F32,
    }
}

pub fn sum(multiply: Multiply, factors: &[[u64; 2]], addend: u64) -> u64 {
    let (a, b) = (multiply.a.element, multiply.b.element);
    match multiply.d.element {
        MatrixElement::S32 => integer_sum([a, b], multiply.logic, multiply.saturate, factors, addend),
        MatrixElement::F64 => {
            let mode = FloatMode { rounding: Some(multiply.rounding), ..FloatMode::default() };
            factors
                .iter()
                .fold(addend, |sum, &[x, y]| float::compute(FloatOp::Fma, mode, Type::F64, &[x, y, sum]))
        }
        _ => {
            aligned_sum(Adder::of(multiply), [a, b, multiply.c.element, multiply.d.element], factors, addend)
        }
    }
}

/// An element of a `wgmma` or a `tcgen05.mma`, whose adder takes all the terms of an instruction at once.
#[derive(Clone, Copy)]
pub struct LineSum {
    pub a: MatrixElement,
    pub b: MatrixElement,
    pub sum: MatrixElement,
    pub saturates: bool,
}

impl LineSum {
    pub fn add(self, row: &[u64], column: &[u64], addend: u64) -> u64 {
        let LineSum { a, b, sum, saturates } = self;
        let factors: Vec<_> = row.iter().zip(column).map(|(&x, &y)| [x, y]).collect();
        if sum == MatrixElement::S32 {
            return integer_sum([a, b], Logic::And, saturates, &factors, addend);
        }
        let adder = Adder { terms: factors.len(), kept: if a.bits() == 8 { 13 } else { 25 } };
        aligned_sum(adder, [a, b, sum, sum], &factors, addend)
    }
}

fn integer_sum(
    [a, b]: [MatrixElement; 2],
    logic: Logic,
    saturates: bool,
    factors: &[[u64; 2]],
    addend: u64,
) -> u64 {
    let product = |&[x, y]: &[u64; 2]| match a {
        MatrixElement::B1 => bits::logic(logic, x, y).into(),
        _ => number(x, a.bits(), a.is_signed()) * number(y, b.bits(), b.is_signed()),
    };
    let total = factors.iter().map(product).sum::<i128>() + number(addend, 32, true);
    (if saturates { saturate(total, 32, true) } else { total }) as u64
}

/// The adder of one generation of tensor cores.
struct Adder {
    /// How many it adds at once.
    terms: usize,
    /// The bits that each keeps below the greatest exponent among them.
    kept: i32,
}

impl Adder {
    fn of(multiply: Multiply) -> Adder {
        match (multiply.a.element, multiply.architecture) {
            (MatrixElement::E4m3 | MatrixElement::E5m2, _) => Adder { terms: 16, kept: 13 },
            (MatrixElement::Tf32, ..90) => Adder { terms: 4, kept: 24 },
            (MatrixElement::Tf32, 90..) => Adder { terms: 8, kept: 25 },
            (MatrixElement::F16, ..75) => Adder { terms: 4, kept: 23 },
            (_, ..90) => Adder { terms: 8, kept: 24 },
            (_, 90..) => Adder { terms: 16, kept: 25 },
        }
    }
}

fn aligned_sum(adder: Adder, [a, b, c, d]: [MatrixElement; 4], factors: &[[u64; 2]], addend: u64) -> u64 {
    let Adder { terms: group, kept } = adder;
    let from = format(c);
    let to = format(d);
    // The sum so far is an f32, unless it both comes and goes as an f16.
    let carry = |own: Format, bits: u64| match from == to {
        true => Term::new(own, bits),
        false => Term::new(F32, (Term::new(own, bits).value as f32).to_bits().into()),
    };
    let mut sum = carry(from, addend);
    let mut result = addend;
    for factors in factors.chunks(group) {
        let product = |&[x, y]: &[u64; 2]| {
            let (x, y) = (Term::of(a, x), Term::of(b, y));
            Term { value: x.value * y.value, exponent: x.exponent + y.exponent }
        };
        let terms: Vec<_> = factors.iter().map(product).chain([sum]).collect();
        let top = terms
            .iter()
            .filter(|term| term.value != 0.0)
            .map(|term| term.exponent)
            .fold(LEAST_EXPONENT, i32::max);
        let units: f64 = terms.iter().map(|term| (term.value * power_of_two(kept - top)).trunc()).sum();
        result = round(units * power_of_two(top - kept), to, kept);
        sum = carry(to, result);
    }
    result
}

/// An f32 is cut off, unless it is too large, and an f16 rounded. A zero is positive.
fn round(total: f64, to: Format, kept: i32) -> u64 {
    let exact: Real = crate::real::F64.value(total.to_bits());
    let bits = match to == F32 && total.abs() < power_of_two(128) {
        true => F32.round(&exact, Rounding::Zero, false),
        false => to.round(&exact, NEAREST, false),
    };
    match bits {
        _ if bits == to.sign() => 0,
        _ if to == F32 && total.is_finite() => bits & u64::MAX << (23 - kept).max(0),
        _ => bits,
    }
}
