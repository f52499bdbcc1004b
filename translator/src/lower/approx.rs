//! The `.approx` forms of 16 and 64 bits, which the hardware builds on those of f32.
//!
//! PTX manual: 9.7.3.14, `rcp.approx.ftz.f64`; 9.7.3.16 and 9.7.3.17, `rsqrt`; 9.7.4.9, `tanh`; and 9.7.4.10, `ex2`.

use crate::ir::{Builder, Float, FloatBits, FloatOp, Type, Value};
use crate::ptx::{ApproxOp, Format, Rounding};

const F32: Format = Format::F32;
const F64: Format = Format::F64;

/// The parts of an f64's high word.
mod high {
    pub const SIGN: u64 = 1 << 31;
    pub const MAGNITUDE: u64 = SIGN - 1;
    pub const FRACTION_BITS: u64 = 20;
    pub const SMALLEST_NORMAL: u64 = 1 << FRACTION_BITS;
    pub const FRACTION: u64 = SMALLEST_NORMAL - 1;
    pub const INFINITY: u64 = SIGN - SMALLEST_NORMAL;
    pub const NAN: u64 = MAGNITUDE;
}

const F32_BIAS: u64 = 127;
const F64_BIAS: u64 = 1023;

pub fn lower(b: &mut Builder, op: ApproxOp, format: Format, flush: bool, sources: &[Value]) -> Value {
    match format {
        F32 => single(b, op, flush, sources),
        F64 if flush => on_high_word(b, op, sources[0]),
        F64 => refined_reciprocal_sqrt(b, sources[0]),
        Format::F16 | Format::Bf16 => through_single(b, op, format, flush, sources),
        Format::Tf32 => unreachable!("only conversions have this format"),
    }
}

/// The f32 result, rounded toward zero.
fn through_single(b: &mut Builder, op: ApproxOp, format: Format, flush: bool, sources: &[Value]) -> Value {
    let wide = b.float(Float::new(FloatOp::Convert { from: format }, F32), sources);
    let result = single(b, op, flush, &[wide]);
    let truncate = Float { rounding: Rounding::Zero, ..Float::new(FloatOp::Convert { from: F32 }, format) };
    let truncated = b.float(truncate, &[result]);
    if format != Format::F16 {
        return truncated;
    }
    // Truncating would stop at the largest finite number.
    let too_large = F32.power_of_two(16);
    let excess = b.sub(result, too_large);
    let overflows = b.below(excess, F32.infinity() - too_large);
    b.select(overflows, format.infinity(), truncated)
}

fn single(b: &mut Builder, op: ApproxOp, flush: bool, args: &[Value]) -> Value {
    b.float(Float { flush, ..Float::new(FloatOp::Approx(op), F32) }, args)
}

/// The f32 unit on the top 20 bits of the fraction, with the exponent worked out beside it.
fn on_high_word(b: &mut Builder, op: ApproxOp, x: Value) -> Value {
    let is_root = op == ApproxOp::ReciprocalSqrt;
    let single_fraction_bits = u64::from(F32.fraction_bits());
    let extra_bits = single_fraction_bits - high::FRACTION_BITS;

    let word = b.high_word(x);
    let sign = b.and(word, high::SIGN);
    let magnitude = b.and(word, high::MAGNITUDE);
    let exponent_field = b.field(word, high::FRACTION_BITS, F64.exponent_bits(), false);
    let exponent = b.sub(exponent_field, F64_BIAS);

    // The result is divided by 2^power afterwards. A root takes an odd power of two into its operand.
    let power = if is_root { b.sar(exponent, 1) } else { exponent };
    let operand_exponent = if is_root { b.and(exponent, 1) } else { b.word(0) };
    let fraction = b.and(word, high::FRACTION);
    let operand_field = b.add(operand_exponent, F32_BIAS);
    let placed_fraction = b.shl(fraction, extra_bits);
    let placed_field = b.shl(operand_field, single_fraction_bits);
    let operand = b.or(placed_field, placed_fraction);
    let result = single(b, op, true, &[operand]);

    let truncated = b.shr(result, extra_bits);
    let scale = b.shl(power, high::FRACTION_BITS);
    let rebiased = b.add(truncated, (F64_BIAS - F32_BIAS) << high::FRACTION_BITS);
    let scaled = b.sub(rebiased, scale);

    // A subnormal operand or result counts as zero.
    let is_tiny = b.less(scaled, high::SMALLEST_NORMAL);
    let is_infinite = b.eq(magnitude, high::INFINITY);
    let is_zero = b.eq(exponent_field, 0);
    let vanishes = b.or(is_tiny, is_infinite);
    let finite = b.select(vanishes, 0, scaled);
    let unsigned = b.select(is_zero, high::INFINITY, finite);
    let signed = b.or(sign, unsigned);

    let is_nan = b.above(magnitude, high::INFINITY);
    let is_negative = b.above(word, high::SIGN | high::FRACTION);
    let is_invalid = if is_root { b.or(is_nan, is_negative) } else { is_nan };
    let low_word = b.word(0);
    let high_word = b.select(is_invalid, high::NAN, signed);
    b.pack(&[low_word, high_word], 32)
}

/// That seed, and one correction of the third order.
fn refined_reciprocal_sqrt(b: &mut Builder, x: Value) -> Value {
    let constant = |b: &mut Builder, value: f64| b.constant(Type::I64, value.to_bits());
    let multiply = |b: &mut Builder, x, y| b.float(Float::new(FloatOp::Multiply, F64), &[x, y]);
    let fma = |b: &mut Builder, x, y, z| b.float(Float::new(FloatOp::Fma, F64), &[x, y, z]);
    let is_subnormal = F64.is_subnormal(b, x);
    let one = constant(b, 1.0);
    let scale = b.select(is_subnormal, F64.power_of_two(54), one);
    let x = multiply(b, x, scale);

    // With e = 1 - x * seed^2, the result is seed * (1 + e / 2 + 3 * e^2 / 8).
    let seed = on_high_word(b, ApproxOp::ReciprocalSqrt, x);
    let square = multiply(b, seed, seed);
    let negated = b.xor(x, F64.sign_bit());
    let error = fma(b, negated, square, one);
    let three_eighths = constant(b, 0.375);
    let half = constant(b, 0.5);
    let series = fma(b, error, three_eighths, half);
    let step = multiply(b, seed, error);
    let refined = fma(b, series, step, seed);
    let unscale = b.select(is_subnormal, F64.power_of_two(27), one);
    let result = multiply(b, refined, unscale);

    // For all but positive finite numbers, the seed is the result already.
    let above_zero = b.sub(x, 1);
    let is_ordinary = b.below(above_zero, F64.infinity() - 1);
    b.select(is_ordinary, result, seed)
}
