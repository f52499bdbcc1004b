//! Floating-point arithmetic, comparisons and conversions. How they are computed is settled later, once
//! the target is known.

use super::integer;
use crate::ir::{Builder, Float, FloatOp, Type, Value};
use crate::ptx::{self, Conversion, FloatMode, Format, Relations, Rounding};

fn with_mode(op: FloatOp, format: Format, mode: FloatMode) -> Float {
    let rounding = mode.rounding.unwrap_or(Rounding::Nearest);
    Float { op, format, rounding, flush: mode.flush, loose: mode.rounding.is_none() }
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
        ptx::FloatOp::Minimum => FloatOp::Minimum,
        ptx::FloatOp::Maximum => FloatOp::Maximum,
        ptx::FloatOp::Approx(op) => FloatOp::Approx(op),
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
    saturate_if(b, mode.saturate, format, result)
}

/// Clamps to [0, 1]. As unsigned integers, negative numbers and NaNs lie above infinity; they become +0.
fn saturate_if(b: &mut Builder, saturate: bool, format: Format, value: Value) -> Value {
    if !saturate {
        return value;
    }
    let (is_outside, clamped) = (b.above(value, format.infinity()), b.umin(value, format.power_of_two(0)));
    b.select(is_outside, 0, clamped)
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

pub fn convert(
    b: &mut Builder,
    conversion: Conversion,
    to: ptx::Type,
    from: ptx::Type,
    value: Value,
) -> Value {
    let mode = conversion.mode;
    let (op, format) = match (to.format(), from.format()) {
        (None, None) if mode.saturate => return integer::saturate(b, value, from, to),
        (None, None) => return b.resize(value, Type::holding(to.bits()), from.is_signed()),
        (None, Some(format)) => {
            let op = FloatOp::ToInteger { signed: to.is_signed(), bits: to.bits() as u8 };
            return b.float(with_mode(op, format, mode), &[value]);
        }
        (Some(format), None) => (FloatOp::FromInteger { signed: from.is_signed() }, format),
        (Some(format), Some(_)) if conversion.integral => (FloatOp::Integral, format),
        (Some(format), Some(from)) => (FloatOp::Convert { from }, format),
    };
    let result = b.float(Float { loose: false, ..with_mode(op, format, mode) }, &[value]);
    saturate_if(b, mode.saturate, format, result)
}
