//! Floating-point instructions, within "Precision and Operation of SPIR-V Instructions" of the Vulkan specification.
//!
//! What is undefined is noise.

use fastrand::Rng;
use rspirv::spirv::{GlslStd450Op as Glsl, Op};

use super::format::Format;
use super::inexact::Function;
use super::{ones, sign_extend};
use crate::profile::Maker;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FloatOp {
    Add,
    Subtract,
    Multiply,
    AtomicAdd {
        is_global: bool,
    },
    Negate,
    Absolute,
    Sign,
    /// `a * b + c`, rounded once or twice.
    Fused,
    Unfused,
    Mix,
    Divide,
    Sqrt,
    InverseSqrt,
    Transcendental(Function),
    /// Unless it skips a NaN, the result beside one is either operand.
    Minimum {
        skips_nan: bool,
    },
    Maximum {
        skips_nan: bool,
    },
    /// Its result for a NaN is undefined.
    Clamp,
    Step,
    RoundEven,
    /// A tie goes either way.
    Round,
    Trunc,
    Floor,
    Ceil,
    Fract,
    /// The second operand is a signed integer of 64 bits.
    Ldexp,
    /// The two results of `Frexp`.
    Significand,
    Exponent,
    IsNan,
    IsInfinite,
    /// Holds if the operands are in one of these relations.
    Compare {
        less: bool,
        equal: bool,
        greater: bool,
        unordered: bool,
    },
    Convert {
        from: u8,
    },
    /// From f32 to f16, in a rounding mode of the device's choice.
    PackHalf,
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
            Op::FMul | Op::VectorTimesScalar | Op::MatrixTimesScalar => Multiply,
            Op::FmaKHR => Fused,
            Op::FDiv => Divide,
            Op::FNegate => Negate,
            Op::FConvert => Convert { from },
            Op::ConvertSToF | Op::ConvertUToF => FromInteger { signed: op == Op::ConvertSToF, bits: from },
            Op::ConvertFToS | Op::ConvertFToU => ToInteger { signed: op == Op::ConvertFToS, bits: to },
            Op::IsNan => IsNan,
            Op::IsInf => IsInfinite,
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
            Glsl::FSign => Sign,
            Glsl::Fma => Unfused,
            Glsl::FMix => Mix,
            Glsl::Sqrt => Sqrt,
            Glsl::InverseSqrt => InverseSqrt,
            Glsl::Exp2 => Transcendental(Function::Exp2),
            Glsl::Exp => Transcendental(Function::Exp),
            Glsl::Log2 => Transcendental(Function::Log2),
            Glsl::Log => Transcendental(Function::Log),
            Glsl::Pow => Transcendental(Function::Pow),
            Glsl::Sin => Transcendental(Function::Sin),
            Glsl::Cos => Transcendental(Function::Cos),
            Glsl::Tanh => Transcendental(Function::Tanh),
            Glsl::FMin | Glsl::NMin => Minimum { skips_nan: op == Glsl::NMin },
            Glsl::FMax | Glsl::NMax => Maximum { skips_nan: op == Glsl::NMax },
            Glsl::FClamp => Clamp,
            Glsl::Step => Step,
            Glsl::RoundEven => RoundEven,
            Glsl::Round => Round,
            Glsl::Trunc => Trunc,
            Glsl::Floor => Floor,
            Glsl::Ceil => Ceil,
            Glsl::Fract => Fract,
            _ => return None,
        })
    }

    pub fn gives_float(self) -> bool {
        !matches!(self, Compare { .. } | ToInteger { .. } | IsNan | IsInfinite | Exponent)
    }
}

/// An instruction, with all that decides its result.
#[derive(Clone, Copy)]
pub struct Operation {
    pub(super) op: FloatOp,
    /// The two differ only in a conversion.
    pub(super) operands: Format,
    pub(super) format: Format,
    pub(super) is_worst: bool,
    pub(super) maker: Maker,
}

impl Operation {
    /// A number in the format of its result.
    pub fn encode(&self, x: f64) -> u64 {
        self.format.write(x)
    }

    #[inline]
    pub fn apply(&self, operands: [u64; 3], noise: &mut Rng) -> u64 {
        let [a, b, c] = operands.map(|operand| self.operands.read(operand));
        match self.op {
            Compare { less, equal, greater, unordered } => {
                let is_unordered = a.is_nan() || b.is_nan();
                let holds = (less && a < b) || (equal && a == b) || (greater && a > b);
                (holds || (unordered && is_unordered)).into()
            }
            IsNan => a.is_nan().into(),
            IsInfinite => a.is_infinite().into(),
            ToInteger { signed, bits } => to_integer(a, signed, bits).unwrap_or(noise.u64(..)) & ones(bits),
            Exponent => frexp(a).map_or_else(|| noise.u32(..), |(_, exponent)| exponent as u32).into(),
            _ => match self.value([a, b, c], operands, noise) {
                Some(result) if result.is_nan() => self.some_nan(noise),
                Some(result) => self.format.write(result),
                None => noise.u64(..) & ones(self.format.bits),
            },
        }
    }

    /// A float result before its rounding, if it is defined.
    #[inline]
    fn value(&self, [a, b, c]: [f64; 3], integers: [u64; 3], noise: &mut Rng) -> Option<f64> {
        let (format, is_worst) = (self.format, self.is_worst);
        Some(match self.op {
            Add | AtomicAdd { .. } => a + b,
            Subtract => a - b,
            Multiply => a * b,
            Negate => -a,
            Absolute => a.abs(),
            Sign if a == 0.0 => a,
            Sign => a.signum(),
            Fused if format.bits == 64 => a.mul_add(b, c),
            Fused => sum_rounded_to_odd(a * b, c),
            Unfused => format.round(a * b) + c,
            Mix => format.round(a * format.round(1.0 - c)) + format.round(b * c),
            Divide => self.divide(a, b),
            Sqrt => self.sqrt(a)?,
            InverseSqrt => self.inverse_sqrt(a)?,
            Transcendental(function) => self.transcendental(function, a, b)?,
            Minimum { skips_nan } | Maximum { skips_nan } => {
                // Of two zeros, too, either may be the result.
                let is_open = a == b || (is_worst && !skips_nan && (a.is_nan() || b.is_nan()));
                match self.op {
                    _ if is_open => [a, b][usize::from(is_worst && noise.bool())],
                    Minimum { .. } => a.min(b),
                    _ => a.max(b),
                }
            }
            Clamp if a.is_nan() => [b, c][usize::from(noise.bool())],
            Clamp => a.max(b).min(c),
            Step if b < a => 0.0,
            Step => 1.0,
            Round if is_worst && noise.bool() => a.round(),
            Round | RoundEven => a.round_ties_even(),
            Trunc => a.trunc(),
            Floor => a.floor(),
            Ceil => a.ceil(),
            Fract => a - a.floor(),
            Ldexp => self.ldexp(a, integers[1] as i64)?,
            Significand => frexp(a)?.0,
            Convert { .. } | PackHalf => a,
            FromInteger { signed, bits } => {
                let whole =
                    if signed { sign_extend(integers[0], bits).into() } else { i128::from(integers[0]) };
                if format.bits == 32 { (whole as f32).into() } else { whole as f64 }
            }
            Compare { .. } | IsNan | IsInfinite | ToInteger { .. } | Exponent => {
                unreachable!("it gives no float")
            }
        })
    }

    /// GLSL.std.450 defines it only for an exponent and a result that the format holds.
    fn ldexp(&self, x: f64, exponent: i64) -> Option<f64> {
        /// Two powers of two that an f64 holds reach this far.
        const REACH: i64 = 2044;
        let largest_exponent = self.format.pick(16, 128, 1024);
        let whole = exponent.clamp(-REACH, REACH) as i32;
        let result = x * 2_f64.powi(whole / 2) * 2_f64.powi(whole - whole / 2);
        match self.is_worst {
            true if exponent > largest_exponent || result.abs() > self.format.largest() => None,
            true if exponent < 2 - largest_exponent => Some(x * 0.0),
            _ => Some(result),
        }
    }

    /// Vulkan says nothing of a NaN's sign and payload.
    fn some_nan(&self, noise: &mut Rng) -> u64 {
        let quiet = self.format.pick(0x7e00, 0x7fc0_0000, 0x7ff8 << 48);
        if self.is_worst { quiet | noise.u64(..) & ones(self.format.bits) } else { quiet }
    }
}

/// An inexact sum has its last bit set, so that a second, coarser rounding is as right as a single one.
fn sum_rounded_to_odd(a: f64, b: f64) -> f64 {
    let sum = a + b;
    // Knuth's two-sum.
    let part = sum - a;
    let error = (a - (sum - part)) + (b - part);
    match sum.to_bits() & 1 {
        0 if error > 0.0 => sum.next_up(),
        0 if error < 0.0 => sum.next_down(),
        _ => sum,
    }
}

/// A significand from a half up to one, and its exponent.
fn frexp(x: f64) -> Option<(f64, i32)> {
    const FRACTION_BITS: i32 = f64::MANTISSA_DIGITS as i32 - 1;
    if x == 0.0 || !x.is_finite() {
        return x.is_finite().then_some((x, 0));
    }
    let scale = if x.is_normal() { 0 } else { FRACTION_BITS };
    let (bits, field) = ((x * 2_f64.powi(scale)).to_bits(), f64::INFINITY.to_bits());
    let half = 0.5_f64.to_bits();
    let exponent = ((bits & field) as i64 - half as i64) >> FRACTION_BITS;
    Some((f64::from_bits(bits & !field | half), exponent as i32 - scale))
}

fn to_integer(x: f64, signed: bool, bits: u8) -> Option<u64> {
    let size = 2_f64.powi(bits.into());
    let range = if signed { -size / 2.0..size / 2.0 } else { 0.0..size };
    range.contains(&x.trunc()).then_some(x as i128 as u64)
}
