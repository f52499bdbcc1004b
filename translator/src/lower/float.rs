//! Floating-point arithmetic and comparisons. How they are computed is settled later, once the
//! target is known.

use super::approx;
use crate::ir::{Builder, Float, FloatBits, FloatOp, Value};
use crate::ptx::{self, FloatClass, FloatMode, Format, Relations, Rounding};

pub fn with_mode(op: FloatOp, format: Format, mode: FloatMode) -> Float {
    let rounding = mode.rounding.unwrap_or(Rounding::Nearest);
    Float { rounding, flush: mode.flush, loose: mode.rounding.is_none(), ..Float::new(op, format) }
}

/// Arithmetic on both halves of a word at once, for the forms that a GPU has so.
pub fn packed(
    b: &mut Builder,
    op: ptx::FloatOp,
    mode: FloatMode,
    ty: ptx::Type,
    sources: &[Value],
) -> Option<Value> {
    let op = match op {
        _ if ty != ptx::Type::F16x2 || mode.flush || mode.saturate || mode.relu => return None,
        ptx::FloatOp::Add => FloatOp::Add,
        ptx::FloatOp::Subtract => FloatOp::Subtract,
        ptx::FloatOp::Multiply => FloatOp::Multiply,
        ptx::FloatOp::Fma => FloatOp::Fma,
        ptx::FloatOp::Absolute => FloatOp::Absolute,
        ptx::FloatOp::Negate => FloatOp::Negate,
        ptx::FloatOp::Minimum if !mode.propagate_nan && !mode.xor_sign => FloatOp::Minimum,
        ptx::FloatOp::Maximum if !mode.propagate_nan && !mode.xor_sign => FloatOp::Maximum,
        _ => return None,
    };
    Some(b.float(Float { packed: true, ..with_mode(op, Format::F16, mode) }, sources))
}

pub fn arithmetic(
    b: &mut Builder,
    op: ptx::FloatOp,
    mode: FloatMode,
    ty: ptx::Type,
    sources: &[Value],
) -> Value {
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
        ptx::FloatOp::Minimum | ptx::FloatOp::Maximum => {
            let op = if op == ptx::FloatOp::Minimum { FloatOp::Minimum } else { FloatOp::Maximum };
            return extreme(b, with_mode(op, format, mode), mode, sources[0], sources[1]);
        }
        ptx::FloatOp::Approx(op) => return approx::lower(b, op, format, mode.flush, sources),
        ptx::FloatOp::Contracted { negate_product, negate_addend } => {
            for (index, negates) in [(0, negate_product), (2, negate_addend)] {
                if negates {
                    args[index] = b.float(Float::new(FloatOp::Negate, format), &[args[index]]);
                }
            }
            FloatOp::Fma
        }
        ptx::FloatOp::Reciprocal => {
            args.insert(0, b.constant(b.f.ty(sources[0]), format.power_of_two(0)));
            FloatOp::Divide
        }
        ptx::FloatOp::CopySign => {
            let (sign, size) =
                (b.and(sources[0], format.sign_bit()), b.and(sources[1], format.sign_bit() - 1));
            return b.or(sign, size);
        }
    };
    let result = b.float(with_mode(op, format, mode), &args);
    clamp(b, mode, format, result)
}

/// Applies `.satfinite`, `.relu` and `.sat`.
pub fn clamp(b: &mut Builder, mode: FloatMode, format: Format, mut value: Value) -> Value {
    if mode.finite {
        let magnitude = format.magnitude(b, value);
        let (is_infinite, largest) = (b.eq(magnitude, format.infinity()), b.sub(value, 1));
        value = b.select(is_infinite, largest, value);
    }
    if mode.relu {
        // A NaN passes, whatever its sign.
        let size = b.sub(value, format.sign_bit());
        let is_negative = b.below(size, format.infinity() + 1);
        value = b.select(is_negative, 0, value);
    }
    if mode.saturate {
        let flush = mode.flush && format == Format::F32;
        value = b.float(Float { flush, ..Float::new(FloatOp::Saturate, format) }, &[value]);
    }
    value
}

/// `min` and `max` with `.NaN` and `.xorsign.abs`.
fn extreme(b: &mut Builder, float: Float, mode: FloatMode, x: Value, y: Value) -> Value {
    let format = float.format;
    let args = [x, y].map(|arg| if mode.xor_sign { format.magnitude(b, arg) } else { arg });
    let mut result = b.float(float, &args);
    if mode.propagate_nan {
        for arg in args {
            let is_nan = format.is_nan(b, arg);
            result = b.select(is_nan, format.sign_bit() - 1, result);
        }
    }
    if mode.xor_sign {
        let (signs, is_nan) = (b.xor(x, y), format.is_nan(b, result));
        let sign = b.and(signs, format.sign_bit());
        let signed = b.or(result, sign);
        result = b.select(is_nan, result, signed);
    }
    result
}

/// Compares integers too.
pub fn compare(
    b: &mut Builder,
    relations: Relations,
    flush: bool,
    ty: ptx::Type,
    x: Value,
    y: Value,
) -> Value {
    if let Some(format) = ty.format() {
        return b.float(Float { flush, ..Float::new(FloatOp::Compare(relations), format) }, &[x, y]);
    }
    b.relate(relations, ty.is_signed(), x, y)
}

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
            let (is_subnormal, is_finite) =
                (format.is_subnormal(b, x), b.below(magnitude, format.infinity()));
            b.select(is_subnormal, 0, is_finite)
        }
    }
}
