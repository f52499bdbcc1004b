//! Floating-point arithmetic. How it is computed is settled later, once the target is known.
//!
//! PTX manual: 9.7.3, "Floating-Point Instructions", and 9.7.4, "Half Precision Floating-Point Instructions".

use super::approx;
use super::lanes::by_lane;
use crate::ir::{Builder, Float, FloatBits, FloatOp, Value};
use crate::ptx::{self, FloatClass, FloatMode, Format, Rounding};

pub fn lower(b: &mut Builder, op: ptx::FloatOp, mode: FloatMode, ty: ptx::Type, sources: &[Value]) -> Value {
    if let Some(op) = as_packed(op, mode, ty) {
        return b.float(Float { packed: true, ..with_mode(op, Format::F16, mode) }, sources);
    }
    by_lane(b, ty, sources, |b, lane| scalar(b, op, mode, ty.lane(), lane))
}

/// An instruction without a rounding modifier may be contracted.
pub fn with_mode(op: FloatOp, format: Format, mode: FloatMode) -> Float {
    let rounding = mode.rounding.unwrap_or(Rounding::Nearest);
    Float { rounding, flush: mode.flush, loose: mode.rounding.is_none(), ..Float::new(op, format) }
}

/// The operation on both halves of a word at once, for the forms that a GPU has so.
fn as_packed(op: ptx::FloatOp, mode: FloatMode, ty: ptx::Type) -> Option<FloatOp> {
    if ty != ptx::Type::F16x2 || mode.flush || mode.saturate || mode.relu || mode.zero_out_of_bounds {
        return None;
    }
    let is_plain = !mode.propagate_nan && !mode.xor_sign;
    match op {
        ptx::FloatOp::Add => Some(FloatOp::Add),
        ptx::FloatOp::Subtract => Some(FloatOp::Subtract),
        ptx::FloatOp::Multiply => Some(FloatOp::Multiply),
        ptx::FloatOp::Fma => Some(FloatOp::Fma),
        ptx::FloatOp::Absolute => Some(FloatOp::Absolute),
        ptx::FloatOp::Negate => Some(FloatOp::Negate),
        ptx::FloatOp::Minimum => is_plain.then_some(FloatOp::Minimum),
        ptx::FloatOp::Maximum => is_plain.then_some(FloatOp::Maximum),
        ptx::FloatOp::Divide | ptx::FloatOp::Reciprocal | ptx::FloatOp::Sqrt => None,
        ptx::FloatOp::Contracted { .. } | ptx::FloatOp::CopySign | ptx::FloatOp::Approx(_) => None,
    }
}

fn scalar(b: &mut Builder, op: ptx::FloatOp, mode: FloatMode, ty: ptx::Type, sources: &[Value]) -> Value {
    let format = ty.format().expect("the decoder allows only float types");
    let mut args = sources.to_vec();
    let op = match op {
        ptx::FloatOp::Add => FloatOp::Add,
        ptx::FloatOp::Subtract => FloatOp::Subtract,
        ptx::FloatOp::Multiply => FloatOp::Multiply,
        ptx::FloatOp::Fma => FloatOp::Fma,
        ptx::FloatOp::Divide => FloatOp::Divide,
        ptx::FloatOp::Sqrt => FloatOp::Sqrt,
        ptx::FloatOp::Absolute => FloatOp::Absolute,
        ptx::FloatOp::Negate => FloatOp::Negate,
        ptx::FloatOp::Minimum => return min_or_max(b, FloatOp::Minimum, format, mode, sources),
        ptx::FloatOp::Maximum => return min_or_max(b, FloatOp::Maximum, format, mode, sources),
        ptx::FloatOp::Approx(op) => return approx::lower(b, op, format, mode.flush, sources),
        ptx::FloatOp::Contracted { negate_product, negate_addend } => {
            let negate = Float::new(FloatOp::Negate, format);
            if negate_product {
                args[0] = b.float(negate, &[args[0]]);
            }
            if negate_addend {
                args[2] = b.float(negate, &[args[2]]);
            }
            FloatOp::Fma
        }
        ptx::FloatOp::Reciprocal => {
            let one = b.constant(b.f.ty(sources[0]), format.power_of_two(0));
            args.insert(0, one);
            FloatOp::Divide
        }
        ptx::FloatOp::CopySign => {
            let sign = b.and(sources[0], format.sign_bit());
            let magnitude = format.magnitude(b, sources[1]);
            return b.or(sign, magnitude);
        }
    };
    let mut result = b.float(with_mode(op, format, mode), &args);
    if mode.zero_out_of_bounds {
        for &factor in &sources[..2] {
            let is_outside = b.eq(factor, ptx::OUT_OF_BOUNDS_NAN);
            result = b.select(is_outside, 0, result);
        }
    }
    clamp(b, mode, format, result)
}

/// Applies `.satfinite`, `.relu`, `.pzo` and `.sat`.
pub fn clamp(b: &mut Builder, mode: FloatMode, format: Format, mut value: Value) -> Value {
    if mode.finite {
        let magnitude = format.magnitude(b, value);
        let is_infinite = b.eq(magnitude, format.infinity());
        let largest = b.sub(value, 1);
        value = b.select(is_infinite, largest, value);
    }
    if mode.relu {
        // A NaN passes, whatever its sign.
        let magnitude_if_negative = b.sub(value, format.sign_bit());
        let is_negative = b.below(magnitude_if_negative, format.infinity() + 1);
        value = b.select(is_negative, 0, value);
    }
    if mode.positive_zero {
        let is_negative_zero = b.eq(value, format.sign_bit());
        value = b.select(is_negative_zero, 0, value);
    }
    if mode.saturate {
        let flush = mode.flush && format == Format::F32;
        value = b.float(Float { flush, ..Float::new(FloatOp::Saturate, format) }, &[value]);
    }
    value
}

/// `min` and `max` of two or three, with `.NaN`, `.xorsign` and `.abs`.
fn min_or_max(b: &mut Builder, op: FloatOp, format: Format, mode: FloatMode, sources: &[Value]) -> Value {
    let args: Vec<_> =
        sources.iter().map(|&arg| if mode.absolute { format.magnitude(b, arg) } else { arg }).collect();
    let mut result = args[0];
    for &arg in &args[1..] {
        result = b.float(with_mode(op, format, mode), &[result, arg]);
    }
    if mode.propagate_nan {
        for arg in args {
            let is_nan = format.is_nan(b, arg);
            result = b.select(is_nan, format.canonical_nan(), result);
        }
    }
    if mode.xor_sign {
        let signs = b.xor(sources[0], sources[1]);
        let is_nan = format.is_nan(b, result);
        let sign = b.and(signs, format.sign_bit());
        let signed = b.or(result, sign);
        result = b.select(is_nan, result, signed);
    }
    result
}

/// `testp`
pub fn test(b: &mut Builder, class: FloatClass, ty: ptx::Type, x: Value) -> Value {
    let format = ty.format().expect("the decoder allows only float types");
    let magnitude = format.magnitude(b, x);
    match class {
        FloatClass::Finite => b.below(magnitude, format.infinity()),
        FloatClass::Infinite => b.eq(magnitude, format.infinity()),
        FloatClass::Number => b.below(magnitude, format.infinity() + 1),
        FloatClass::NotANumber => format.is_nan(b, x),
        FloatClass::Subnormal => format.is_subnormal(b, x),
        // The manual counts zero as normal.
        FloatClass::Normal => {
            let is_subnormal = format.is_subnormal(b, x);
            let is_finite = b.below(magnitude, format.infinity());
            b.select(is_subnormal, 0, is_finite)
        }
    }
}
