//! The `.approx` forms of 16 and 64 bits, which the hardware builds on those of f32.

use crate::ir::{Builder, Float, FloatBits, FloatOp, Type, Value};
use crate::ptx::{ApproxOp, Format, Rounding};

const F32: Format = Format::F32;
const F64: Format = Format::F64;

pub fn lower(b: &mut Builder, op: ApproxOp, format: Format, flush: bool, sources: &[Value]) -> Value {
    match format {
        F32 => single(b, op, flush, sources),
        F64 if flush => high_word(b, op, sources[0]),
        F64 => refined_reciprocal_sqrt(b, sources[0]),
        _ => {
            let wide = b.float(Float::new(FloatOp::Convert { from: format }, F32), sources);
            let result = single(b, op, flush, &[wide]);
            let truncate =
                Float { rounding: Rounding::Zero, ..Float::new(FloatOp::Convert { from: F32 }, format) };
            let truncated = b.float(truncate, &[result]);
            if format != Format::F16 {
                return truncated;
            }
            // Truncating would stop at the largest finite number.
            let above = b.sub(result, F32.power_of_two(16));
            let overflows = b.below(above, F32.infinity() - F32.power_of_two(16));
            b.select(overflows, format.infinity(), truncated)
        }
    }
}

fn single(b: &mut Builder, op: ApproxOp, flush: bool, args: &[Value]) -> Value {
    b.float(Float { flush, ..Float::new(FloatOp::Approx(op), F32) }, args)
}

/// The f32 unit on the top 20 bits of the fraction, with the exponent worked out beside it.
fn high_word(b: &mut Builder, op: ApproxOp, x: Value) -> Value {
    const INFINITY: u64 = 0x7ff0_0000;
    let (high, is_root) = (b.high_word(x), op == ApproxOp::ReciprocalSqrt);
    let (sign, magnitude, field) =
        (b.and(high, 1 << 31), b.and(high, 0x7fff_ffff), b.field(high, 20, 11, false));
    let exponent = b.sub(field, 1023);
    // A root takes an odd power of two into its operand.
    let (power, kept) =
        if is_root { (b.sar(exponent, 1), b.and(exponent, 1)) } else { (exponent, b.word(0)) };
    let (fraction, kept) = (b.and(high, 0xf_ffff), b.add(kept, 127));
    let (fraction, kept) = (b.shl(fraction, 3), b.shl(kept, 23));
    let operand = b.or(kept, fraction);
    let result = single(b, op, true, &[operand]);

    let (cut, scale) = (b.shr(result, 3), b.shl(power, 20));
    let rebiased = b.add(cut, (1023 - 127) << 20);
    let scaled = b.sub(rebiased, scale);
    let (is_tiny, is_infinite, is_zero) =
        (b.less(scaled, 1 << 20), b.eq(magnitude, INFINITY), b.eq(field, 0));
    let vanishes = b.or(is_tiny, is_infinite);
    let size = b.select(vanishes, 0, scaled);
    let size = b.select(is_zero, INFINITY, size);
    let signed = b.or(sign, size);
    let (is_nan, is_negative) = (b.above(magnitude, INFINITY), b.above(high, 0x800f_ffff));
    let is_invalid = if is_root { b.or(is_nan, is_negative) } else { is_nan };
    let words = [b.word(0), b.select(is_invalid, 0x7fff_ffff, signed)];
    b.pack(&words, 32)
}

/// That seed, and one correction of the third order.
fn refined_reciprocal_sqrt(b: &mut Builder, x: Value) -> Value {
    let constant = |b: &mut Builder, value: f64| b.constant(Type::I64, value.to_bits());
    let multiply = |b: &mut Builder, x, y| b.float(Float::new(FloatOp::Multiply, F64), &[x, y]);
    let fma = |b: &mut Builder, x, y, z| b.float(Float::new(FloatOp::Fma, F64), &[x, y, z]);
    let (is_subnormal, one) = (F64.is_subnormal(b, x), constant(b, 1.0));
    let scale = b.select(is_subnormal, F64.power_of_two(54), one);
    let x = multiply(b, x, scale);

    let seed = high_word(b, ApproxOp::ReciprocalSqrt, x);
    let (square, negated) = (multiply(b, seed, seed), b.xor(x, F64.sign_bit()));
    let error = fma(b, negated, square, one);
    let (second, first) = (constant(b, 0.375), constant(b, 0.5));
    let (series, step) = (fma(b, error, second, first), multiply(b, seed, error));
    let (refined, unscale) = (fma(b, series, step, seed), b.select(is_subnormal, F64.power_of_two(27), one));
    let result = multiply(b, refined, unscale);

    let above_zero = b.sub(x, 1);
    let is_ordinary = b.below(above_zero, F64.infinity() - 1);
    b.select(is_ordinary, result, seed)
}
