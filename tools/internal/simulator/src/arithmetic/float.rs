//! Floating-point instructions, within "Precision and Operation of SPIR-V Instructions" of the Vulkan specification.
//!
//! An inexact result depends on the operands alone, as it does in hardware. What is undefined is noise.

use std::hash::BuildHasher;

use fastrand::Rng;
use rspirv::spirv::{GlslStd450Op as Glsl, Op};
use rustc_hash::FxBuildHasher;

use super::{ones, sign_extend};
use crate::settings::Accuracy;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FloatOp {
    Add,
    Subtract,
    Multiply,
    Negate,
    Absolute,
    /// `a * b + c`, rounded once or twice.
    Fused,
    Unfused,
    Divide,
    Sqrt,
    InverseSqrt,
    Minimum,
    Maximum,
    /// Its result for a NaN is undefined.
    Clamp,
    RoundEven,
    Trunc,
    Floor,
    Ceil,
    /// Holds if the operands are in one of these relations.
    Compare {
        less: bool,
        equal: bool,
        greater: bool,
        unordered: bool,
    },
    /// From the other one of f32 and f64.
    Convert,
    /// From the low 16 bits of a word.
    FromHalf,
    FromInteger {
        signed: bool,
        bits: u8,
    },
    ToInteger {
        signed: bool,
        bits: u8,
    },
}
use FloatOp::*;

impl FloatOp {
    /// `from` and `to` are the widths of the operand and of the result.
    pub fn of_core(op: Op, from: u8, to: u8) -> Option<FloatOp> {
        let compare = |less, equal, greater, unordered| Compare { less, equal, greater, unordered };
        Some(match op {
            Op::FAdd => Add,
            Op::FSub => Subtract,
            Op::FMul => Multiply,
            Op::FDiv => Divide,
            Op::FNegate => Negate,
            Op::FConvert => Convert,
            Op::ConvertSToF | Op::ConvertUToF => FromInteger { signed: op == Op::ConvertSToF, bits: from },
            Op::ConvertFToS | Op::ConvertFToU => ToInteger { signed: op == Op::ConvertFToS, bits: to },
            Op::FOrdEqual | Op::FUnordEqual => compare(false, true, false, op == Op::FUnordEqual),
            Op::FOrdNotEqual | Op::FUnordNotEqual => compare(true, false, true, op == Op::FUnordNotEqual),
            Op::FOrdLessThan | Op::FUnordLessThan => compare(true, false, false, op == Op::FUnordLessThan),
            Op::FOrdGreaterThan | Op::FUnordGreaterThan => {
                compare(false, false, true, op == Op::FUnordGreaterThan)
            }
            Op::FOrdLessThanEqual | Op::FUnordLessThanEqual => {
                compare(true, true, false, op == Op::FUnordLessThanEqual)
            }
            Op::FOrdGreaterThanEqual | Op::FUnordGreaterThanEqual => {
                compare(false, true, true, op == Op::FUnordGreaterThanEqual)
            }
            _ => return None,
        })
    }

    pub fn of_extended(op: Glsl) -> Option<FloatOp> {
        Some(match op {
            Glsl::FAbs => Absolute,
            Glsl::Fma => Unfused,
            Glsl::Sqrt => Sqrt,
            Glsl::InverseSqrt => InverseSqrt,
            Glsl::NMin => Minimum,
            Glsl::NMax => Maximum,
            Glsl::FClamp => Clamp,
            Glsl::RoundEven => RoundEven,
            Glsl::Trunc => Trunc,
            Glsl::Floor => Floor,
            Glsl::Ceil => Ceil,
            _ => return None,
        })
    }
}

/// The arithmetic of one pipeline.
#[derive(Clone, Copy)]
pub struct FloatUnit {
    pub accuracy: Accuracy,
    pub single: Format,
    pub double: Format,
}

#[derive(Clone, Copy)]
pub struct Format {
    /// 32 or 64.
    pub bits: u8,
    pub flushes: bool,
    /// Whether an f32 is rounded toward zero.
    pub truncates: bool,
}

impl Format {
    fn smallest_normal(self) -> f64 {
        if self.bits == 32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE }
    }

    /// It sees an f32 result before that is rounded, and so flushes as early as is allowed.
    fn flush(self, x: f64) -> f64 {
        if self.flushes && x.abs() < self.smallest_normal() { 0.0_f64.copysign(x) } else { x }
    }

    fn read(self, bits: u64) -> f64 {
        self.flush(if self.bits == 32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) })
    }

    /// Rounding an f32 sum, product, quotient or root to f64 first does not change it.
    fn round(self, x: f64) -> f64 {
        if self.bits == 32 { (self.flush(x) as f32).into() } else { self.flush(x) }
    }

    fn write(self, x: f64) -> u64 {
        if self.bits == 64 {
            return self.flush(x).to_bits();
        }
        let nearest = self.flush(x) as f32;
        let steps_back = self.truncates && f64::from(nearest).abs() > x.abs();
        (nearest.to_bits() - u32::from(steps_back)).into()
    }

    /// The f32 that `choice` picks among those within `bound` units in the last place of an exact result. An f64 has
    /// the same error, since it need be no more precise.
    fn within(self, exact: f64, bound: f64, choice: u64) -> f64 {
        if !exact.is_normal() {
            return exact;
        }
        let unit_of = |x: f64| f64::from_bits(x.to_bits() & 0x7ff << 52) * f64::from(f32::EPSILON);
        // At a power of two, the unit is that of the numbers below.
        let unit = unit_of(exact.abs().next_down());
        let direction = if choice & 1 == 0 { 1.0 } else { -1.0 };
        let mut candidates =
            (0..=3).rev().map(|steps| self.round(exact + direction * f64::from(steps) * unit));
        candidates.find(|candidate| (candidate - exact).abs() < bound * unit).unwrap_or(exact)
    }
}

impl FloatUnit {
    /// `bits` is the width of the result if that is a float, and else of the operands.
    #[inline]
    pub fn apply(&self, op: FloatOp, bits: u8, operands: [u64; 3], noise: &mut Rng) -> u64 {
        let (format, other) =
            if bits == 32 { (self.single, self.double) } else { (self.double, self.single) };
        let [a, b, c] = operands.map(|operand| format.read(operand));
        let is_worst = self.accuracy == Accuracy::Worst;
        let result = match op {
            Add => a + b,
            Subtract => a - b,
            Multiply => a * b,
            Negate => -a,
            Absolute => a.abs(),
            Fused if bits == 32 => (a as f32).mul_add(b as f32, c as f32).into(),
            Fused => a.mul_add(b, c),
            Unfused => format.round(a * b) + c,
            Divide => self.divide(format, a, b),
            Sqrt | InverseSqrt if a < 0.0 && is_worst => return noise.u64(..) & ones(bits),
            InverseSqrt if a == 0.0 && is_worst => return noise.u64(..) & ones(bits),
            // Vulkan bounds a root only as the reciprocal of the inverse one.
            Sqrt if is_worst => self.divide(format, 1.0, self.estimate(format, a.sqrt().recip())),
            Sqrt => self.estimate(format, a.sqrt()),
            InverseSqrt => self.estimate(format, a.sqrt().recip()),
            // Of two zeros, either may be the result.
            Minimum | Maximum if a == b => [a, b][usize::from(is_worst && noise.bool())],
            Minimum => a.min(b),
            Maximum => a.max(b),
            Clamp if a.is_nan() => [b, c][usize::from(noise.bool())],
            Clamp => a.max(b).min(c),
            RoundEven => a.round_ties_even(),
            Trunc => a.trunc(),
            Floor => a.floor(),
            Ceil => a.ceil(),
            Compare { less, equal, greater, unordered } => {
                let is_unordered = a.is_nan() || b.is_nan();
                let holds = (less && a < b) || (equal && a == b) || (greater && a > b);
                return (holds || (unordered && is_unordered)).into();
            }
            Convert => other.read(operands[0]),
            FromHalf => {
                let half = half::f16::from_bits(operands[0] as u16).to_f64();
                let is_flushed = is_worst && half.abs() < half::f16::MIN_POSITIVE.to_f64();
                if is_flushed { 0.0_f64.copysign(half) } else { half }
            }
            FromInteger { signed, bits: from } => {
                let whole =
                    if signed { sign_extend(operands[0], from).into() } else { i128::from(operands[0]) };
                if bits == 32 { (whole as f32).into() } else { whole as f64 }
            }
            ToInteger { signed, bits: to } => {
                return to_integer(a, signed, to).unwrap_or(noise.u64(..)) & ones(to);
            }
        };
        if result.is_nan() { self.some_nan(bits, noise) } else { format.write(result) }
    }

    fn divide(&self, format: Format, a: f64, b: f64) -> f64 {
        // Past 2^126 Vulkan promises nothing. The reciprocal is subnormal there, and hardware flushes it.
        let is_huge = format.bits == 32 && b.abs() > 2_f64.powi(126);
        match self.accuracy {
            _ if is_huge => a * 0.0_f64.copysign(b),
            Accuracy::Worst => format.within(a / b, 2.5, FxBuildHasher.hash_one((a / b).to_bits())),
            Accuracy::Vendor if format.bits == 32 => a * self.estimate(format, b.recip()),
            Accuracy::Vendor => a / b,
        }
    }

    /// A reciprocal or a root. Vendors document one unit in the last place for f32, and refine f64 to the end.
    fn estimate(&self, format: Format, exact: f64) -> f64 {
        let choice = FxBuildHasher.hash_one(exact.to_bits());
        match self.accuracy {
            Accuracy::Worst => format.within(exact, 2.0, choice),
            Accuracy::Vendor if format.bits == 32 => format.within(exact, 1.0, choice),
            Accuracy::Vendor => exact,
        }
    }

    /// Vulkan says nothing of a NaN's sign and payload.
    fn some_nan(&self, bits: u8, noise: &mut Rng) -> u64 {
        let quiet = if bits == 32 { 0x7fc0_0000 } else { 0x7ff8 << 48 };
        if self.accuracy == Accuracy::Worst { quiet | noise.u64(..) & ones(bits) } else { quiet }
    }
}

fn to_integer(x: f64, signed: bool, bits: u8) -> Option<u64> {
    let size = 2_f64.powi(bits.into());
    let range = if signed { -size / 2.0..size / 2.0 } else { 0.0..size };
    range.contains(&x.trunc()).then_some(x as i128 as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unit(accuracy: Accuracy) -> FloatUnit {
        let format = |bits| Format { bits, flushes: true, truncates: false };
        FloatUnit { accuracy, single: format(32), double: format(64) }
    }

    /// The largest error on seeded operands, in units in the last place.
    fn worst_error(accuracy: Accuracy, op: FloatOp, exact: fn(f64, f64) -> f64) -> f64 {
        let mut random = Rng::with_seed(1);
        let error = |_| {
            let [a, b] = [(); 2].map(|()| 1.0 + 3.0 * random.f32());
            let operands = [a, b, 0.0].map(|x| x.to_bits().into());
            let got = f32::from_bits(unit(accuracy).apply(op, 32, operands, &mut random) as u32);
            let exact = exact(a.into(), b.into());
            (f64::from(got) - exact).abs() / (exact.log2().floor() - 23.0).exp2()
        };
        (0..20_000).map(error).fold(0.0, f64::max)
    }

    #[test]
    fn inexact_operations_reach_their_bounds_and_keep_them() {
        let (quotient, root) = (|a, b| a / b, |a: f64, _| a.sqrt());
        assert!((2.49..2.5).contains(&worst_error(Accuracy::Worst, Divide, quotient)));
        assert!((1.99..2.0).contains(&worst_error(Accuracy::Worst, InverseSqrt, |a, _| a.sqrt().recip())));
        assert!((4.0..6.5).contains(&worst_error(Accuracy::Worst, Sqrt, root)));
        assert!((1.0..2.5).contains(&worst_error(Accuracy::Vendor, Divide, quotient)));
        assert!((0.99..1.0).contains(&worst_error(Accuracy::Vendor, Sqrt, root)));
    }

    #[test]
    fn a_product_that_would_round_up_to_a_normal_number_is_flushed() {
        let operands = [f32::MIN_POSITIVE, 1_f32.next_down(), 0.0].map(|x| x.to_bits().into());
        assert_eq!(unit(Accuracy::Worst).apply(Multiply, 32, operands, &mut Rng::with_seed(1)), 0);
    }
}
