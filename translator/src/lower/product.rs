//! The arithmetic of a product of matrices.
//!
//! Tensor cores add exact products in groups: the terms and the sum so far are aligned to the greatest
//! exponent, cut to a number of bits, and added as integers. Xie et al. give the figures for each generation in
//! "MMA-Sim: bit-accurate reference model of tensor cores and matrix cores" (2025).

use ptxvk_shaders::Routine;

use super::{bits, convert, integer};
use crate::Math;
use crate::ir::{Binary, Builder, Float, FloatOp, Type, Unary, Value};
use crate::ptx::{self, FloatMode, Format, MatrixElement, Multiply, Rounding};

const F32: Format = Format::F32;
/// The exponent of a zero, which is below that of any product.
const VANISHING: u64 = -1024_i64 as u64;

pub struct Product {
    multiply: Multiply,
    is_fast: bool,
    /// The terms that are added at once.
    pub group: u32,
    /// The bits that a term keeps below the greatest exponent.
    kept: u32,
}

/// A float taken apart: `significand * 2^(exponent - fraction_bits)`.
#[derive(Clone, Copy)]
struct Parts {
    /// All ones if it is negative.
    sign: Value,
    exponent: Value,
    significand: Value,
    fraction_bits: u32,
    is_special: Value,
}

impl Product {
    pub fn new(multiply: Multiply, math: Math) -> Product {
        let element = multiply.a.element;
        let (group_bits, kept) = match (element, multiply.architecture) {
            (MatrixElement::F64, _) => (256, 0),
            (MatrixElement::E4m3 | MatrixElement::E5m2, _) => (128, 13),
            (MatrixElement::F16, ..75) => (64, 23),
            (MatrixElement::F16 | MatrixElement::Bf16 | MatrixElement::Tf32, 90..) => (256, 25),
            _ => (128, 24),
        };
        Product {
            multiply,
            is_fast: math == Math::Fast,
            group: multiply.a.shape.k.min(group_bits / element.bits()),
            kept,
        }
    }

    /// The sum before any term. One of floats is carried as an f32.
    pub fn start(&self, b: &mut Builder, addend: Value) -> Value {
        match self.multiply.c.element {
            MatrixElement::S32 if self.multiply.saturate => b.word(0),
            element => to_single(b, element, addend),
        }
    }

    pub fn finish(&self, b: &mut Builder, sum: Value, addend: Value) -> Value {
        match self.multiply.d.element {
            MatrixElement::S32 if self.multiply.saturate => {
                let [sum, addend] = [sum, addend].map(|term| b.resize(term, Type::I64, true));
                let total = b.add(sum, addend);
                integer::saturate(b, total, ptx::Type::S64, ptx::Type::S32)
            }
            MatrixElement::F16 => b.float(Float::new(FloatOp::Convert { from: F32 }, Format::F16), &[sum]),
            _ => sum,
        }
    }

    pub fn accumulate(&self, b: &mut Builder, sum: Value, left: &[Value], right: &[Value]) -> Value {
        let Multiply { a, b: factor, c, rounding, logic, .. } = self.multiply;
        let add_term = |sum, (&x, &y): (&Value, &Value)| match c.element {
            MatrixElement::S32 if a.element == MatrixElement::B1 => {
                let both = b.binary(bits::binary(logic), x, y);
                let count = b.unary(Unary::CountOnes, both);
                b.add(sum, count)
            }
            MatrixElement::S32 => {
                let product = b.mul(x, y);
                b.add(sum, product)
            }
            MatrixElement::F64 => {
                b.float(Float { rounding, ..Float::new(FloatOp::Fma, Format::F64) }, &[x, y, sum])
            }
            _ => {
                let args = [to_single(b, a.element, x), to_single(b, factor.element, y), sum];
                b.float(Float { loose: true, ..Float::new(FloatOp::Fma, F32) }, &args)
            }
        };
        if self.is_fast || matches!(c.element, MatrixElement::S32 | MatrixElement::F64) {
            return left.iter().zip(right).fold(sum, add_term);
        }
        self.aligned_sum(b, sum, left, right)
    }

    fn aligned_sum(&self, b: &mut Builder, sum: Value, left: &[Value], right: &[Value]) -> Value {
        let Multiply { a, b: factor, c, d, .. } = self.multiply;
        let mut terms = vec![Parts::new(b, MatrixElement::F32, sum)];
        if (c.element, d.element) == (MatrixElement::F16, MatrixElement::F16) {
            terms[0] = terms[0].as_half(b);
        }
        for (&x, &y) in left.iter().zip(right) {
            let (x, y) = (Parts::new(b, a.element, x), Parts::new(b, factor.element, y));
            terms.push(x.times(b, y));
        }
        let (floor, no) = (b.word(-126_i64 as u64), b.boolean(false));
        let top = terms
            .iter()
            .fold(floor, |top, term| b.binary(Binary::Maximum { signed: true }, top, term.exponent));
        // Each half of the terms fits a word.
        let halves = terms.chunks(terms.len().div_ceil(2)).map(|half| {
            let zero = b.word(0);
            let total = half.iter().fold(zero, |total, term| {
                let aligned = term.aligned(b, top, self.kept);
                b.add(total, aligned)
            });
            b.resize(total, Type::I64, true)
        });
        let halves: Vec<_> = halves.collect();
        let (total, unit) = (b.add(halves[0], halves[1]), b.sub(top, u64::from(self.kept)));
        let (format, rounding) = if d.element == MatrixElement::F16 {
            (Format::F16, Rounding::Nearest)
        } else {
            (F32, Rounding::Zero)
        };
        let args = [total, unit, format.code(b), b.word(rounding as u64)];
        let rounded = b.call(Routine::TensorRound, Type::I32, &args);
        let finite = match d.element {
            MatrixElement::F32 => b.and(rounded, u64::MAX << 23_u32.saturating_sub(self.kept)),
            narrow => to_single(b, narrow, rounded),
        };
        let any_special = terms.iter().fold(no, |any, term| b.or(any, term.is_special));
        b.unless(any_special, finite, |b| {
            let (one, none) = (b.word(F32.power_of_two(0)), b.word(0));
            let class = |b: &mut Builder, found, args: [Value; 2], elements: [MatrixElement; 2]| {
                let [[x, x_infinity], [y, y_infinity]] =
                    [0, 1].map(|side| classifiable(b, elements[side], args[side]));
                let class = b.call(Routine::TensorClass, Type::I32, &[x, x_infinity, y, y_infinity]);
                b.or(found, class)
            };
            let first = class(b, none, [sum, one], [MatrixElement::F32; 2]);
            let found = left
                .iter()
                .zip(right)
                .fold(first, |found, (&x, &y)| class(b, found, [x, y], [a.element, factor.element]));
            let (is_nan, sign) = (b.eq(found, 3), b.shl(found, 30));
            let sign = b.and(sign, F32.sign_bit());
            let infinite = b.or(sign, F32.infinity());
            b.select(is_nan, F32.sign_bit() - 1, infinite)
        })
    }
}

/// The widths of an element's exponent and fraction, and its bits without any padding.
fn fields(b: &mut Builder, element: MatrixElement, bits: Value) -> (u32, u32, Value) {
    match element {
        MatrixElement::E4m3 => (4, 3, bits),
        MatrixElement::E5m2 => (5, 2, bits),
        MatrixElement::F16 => (5, 10, bits),
        MatrixElement::Bf16 => (8, 7, bits),
        MatrixElement::Tf32 => (8, 10, b.shr(bits, 13)),
        _ => (8, 23, bits),
    }
}

/// An element with its sign at the top of a word, and its infinity likewise. That of e4m3 is no e4m3 number.
fn classifiable(b: &mut Builder, element: MatrixElement, bits: Value) -> [Value; 2] {
    let (exponent_bits, fraction_bits, bits) = fields(b, element, bits);
    let infinity = if element == MatrixElement::E4m3 {
        (0x7f << 24) - 1
    } else {
        (1 << 31) - (1 << (31 - exponent_bits))
    };
    [b.shl(bits, u64::from(31 - exponent_bits - fraction_bits)), b.word(infinity)]
}

/// Leaves alone what is no narrow float.
fn to_single(b: &mut Builder, element: MatrixElement, bits: Value) -> Value {
    let half = match element {
        MatrixElement::E4m3 => convert::from_byte(b, FloatMode::default(), ptx::Type::E4m3x2, bits),
        MatrixElement::E5m2 => b.shl(bits, 8),
        MatrixElement::F16 => bits,
        MatrixElement::Bf16 => return b.shl(bits, 16),
        MatrixElement::Tf32 => return b.and(bits, u64::MAX << 13),
        _ => return bits,
    };
    b.float(Float::new(FloatOp::Convert { from: Format::F16 }, F32), &[half])
}

impl Parts {
    fn new(b: &mut Builder, element: MatrixElement, bits: Value) -> Parts {
        let (exponent_bits, fraction_bits, bits) = fields(b, element, bits);
        let (width, hidden) = (exponent_bits + fraction_bits, 1 << fraction_bits);
        let (raised, magnitude) = (b.shl(bits, u64::from(31 - width)), b.and(bits, (1 << width) - 1));
        let (field, is_zero) = (b.shr(magnitude, u64::from(fraction_bits)), b.eq(magnitude, 0));
        let field = b.binary(Binary::Maximum { signed: false }, field, 1);
        let (above_least, exponent) = (b.sub(field, 1), b.sub(field, (1 << (exponent_bits - 1)) - 1));
        let excess = b.mul(above_least, hidden);
        let largest = (1 << width) - if element == MatrixElement::E4m3 { 2 } else { hidden + 1 };
        Parts {
            sign: b.sar(raised, 31),
            exponent: b.select(is_zero, VANISHING, exponent),
            significand: b.sub(magnitude, excess),
            fraction_bits,
            is_special: b.above(magnitude, largest),
        }
    }

    /// For an f32 that holds an f16, whose exponent stops at -14.
    fn as_half(self, b: &mut Builder) -> Parts {
        let (exponent, is_zero) = (
            b.binary(Binary::Maximum { signed: true }, self.exponent, -14_i64 as u64),
            b.eq(self.significand, 0),
        );
        let raise = b.sub(exponent, self.exponent);
        let shift = b.and(raise, 31);
        Parts {
            exponent: b.select(is_zero, VANISHING, exponent),
            significand: b.shr(self.significand, shift),
            ..self
        }
    }

    fn times(self, b: &mut Builder, other: Parts) -> Parts {
        Parts {
            sign: b.xor(self.sign, other.sign),
            exponent: b.add(self.exponent, other.exponent),
            significand: b.mul(self.significand, other.significand),
            fraction_bits: self.fraction_bits + other.fraction_bits,
            is_special: b.or(self.is_special, other.is_special),
        }
    }

    /// In units of `2^(top - kept)`, rounded toward zero.
    fn aligned(self, b: &mut Builder, top: Value, kept: u32) -> Value {
        let raised = b.shl(self.significand, u64::from(kept.saturating_sub(self.fraction_bits)));
        let (scaled, distance) =
            (b.shr(raised, u64::from(self.fraction_bits.saturating_sub(kept))), b.sub(top, self.exponent));
        let shift = b.umin(distance, 31);
        let size = b.shr(scaled, shift);
        let flipped = b.xor(size, self.sign);
        b.sub(flipped, self.sign)
    }
}
