//! Floating-point arithmetic, and comparisons of every type.
//!
//! The manual's sections are "Floating-Point Instructions" and "Half Precision Floating-Point Instructions", then
//! "Comparison and Selection Instructions" and "Half Precision Comparison Instructions".

use std::cmp::Ordering;

use ptxvk_ptx::{FloatClass, FloatMode, FloatOp, Instruction, Logic, OUT_OF_BOUNDS_NAN, Relations, Type};
use smallvec::smallvec;

use super::{approx, bits};
use crate::real::{BF16, F16, F32, F64, Format, NEAREST, Real};
use crate::words::{Values, join, low, number};

/// The format of a type's lanes.
pub fn format(ty: Type) -> Option<Format> {
    match ty.lane() {
        Type::F16 => Some(F16),
        Type::Bf16 => Some(BF16),
        Type::F32 => Some(F32),
        Type::F64 => Some(F64),
        _ => None,
    }
}

/// Applies `scalar` to the same lane of each source, for each lane of the type.
pub fn by_lane(ty: Type, sources: &[u64], mut scalar: impl FnMut(&[u64]) -> u64) -> u64 {
    let bits = ty.lane().bits();
    let lane = |index: u32| {
        scalar(&sources.iter().map(|source| low(source >> (index * bits), bits)).collect::<Values>())
    };
    join((0..ty.lanes()).map(lane), bits)
}

pub fn compute(op: FloatOp, mode: FloatMode, ty: Type, sources: &[u64]) -> u64 {
    let format = format(ty).expect("the type is a float");
    by_lane(ty, sources, |lane| scalar(op, mode, format, lane))
}

fn scalar(op: FloatOp, mode: FloatMode, format: Format, given: &[u64]) -> u64 {
    if mode.zero_out_of_bounds && given[..2].contains(&OUT_OF_BOUNDS_NAN) {
        return 0;
    }
    let operands: &Values = &given.iter().map(|&bits| format.flushed(bits, mode.flush)).collect();
    let rounding = mode.rounding.unwrap_or(NEAREST);
    let value = |index: usize| format.value(operands[index]);
    if let Some(result) = on_host(op, format, operands).filter(|_| rounding == NEAREST && !mode.flush) {
        return clamp(mode, format, if result.is_nan() { format.nan() } else { result.to_bits().into() });
    }
    let exact = match op {
        FloatOp::Add => value(0).plus(&value(1), rounding),
        FloatOp::Subtract => value(0).plus(&value(1).negated(), rounding),
        FloatOp::Multiply => value(0).times(&value(1)),
        FloatOp::Fma => value(0).times(&value(1)).plus(&value(2), rounding),
        FloatOp::Divide => value(0).over(&value(1)),
        FloatOp::Reciprocal => Real::of(1).over(&value(0)),
        FloatOp::Sqrt => value(0).sqrt(),
        FloatOp::Contracted { negate_product, negate_addend } => {
            let signed =
                |index: usize, negates: bool| operands[index] ^ if negates { format.sign() } else { 0 };
            return scalar(
                FloatOp::Fma,
                mode,
                format,
                &[signed(0, negate_product), operands[1], signed(2, negate_addend)],
            );
        }
        FloatOp::Absolute => return operands[0] & !format.sign(),
        FloatOp::Negate => return operands[0] ^ format.sign(),
        FloatOp::CopySign => return (operands[0] & format.sign()) | (operands[1] & !format.sign()),
        FloatOp::Minimum => return extreme(Ordering::Less, mode, format, operands),
        FloatOp::Maximum => return extreme(Ordering::Greater, mode, format, operands),
        FloatOp::Approx(op) => return approx::compute(op, format, mode.flush, given),
    };
    let result = if let Real::Nan = exact {
        nan(format, operands)
    } else {
        format.round(&exact, rounding, mode.flush)
    };
    clamp(mode, format, result)
}

/// The commonest operations are much faster in Rust's own arithmetic, which is IEEE 754's.
fn on_host(op: FloatOp, format: Format, operands: &[u64]) -> Option<f32> {
    let value = |index: usize| f32::from_bits(operands[index] as u32);
    match op {
        _ if format != F32 => None,
        FloatOp::Add => Some(value(0) + value(1)),
        FloatOp::Subtract => Some(value(0) - value(1)),
        FloatOp::Multiply => Some(value(0) * value(1)),
        FloatOp::Fma => Some(value(0).mul_add(value(1), value(2))),
        // Any other is computed exactly.
        _ => None,
    }
}

pub fn quiet_bit(format: Format) -> u64 {
    1 << (format.fraction_bits - 1)
}

/// f64 passes on its first NaN operand, quieted. The narrower formats have one NaN.
pub fn nan(format: Format, operands: &[u64]) -> u64 {
    match operands.iter().find(|&&bits| format.is_nan(bits)) {
        _ if format != F64 => format.nan(),
        Some(operand) => operand | quiet_bit(F64),
        None => F64.sign() | F64.infinity() | quiet_bit(F64),
    }
}

/// `.sat`, `.relu`, `.pzo` and `.satfinite`
pub fn clamp(mode: FloatMode, format: Format, result: u64) -> u64 {
    let sign = result & format.sign();
    let magnitude = result & !format.sign();
    if format.is_nan(result) {
        if mode.saturate { 0 } else { result }
    } else if sign != 0 && (mode.saturate || mode.relu || (mode.positive_zero && magnitude == 0)) {
        0
    } else if mode.saturate {
        result.min(format.one())
    } else if mode.finite {
        sign | magnitude.min(format.infinity() - 1)
    } else {
        result
    }
}

/// `min` and `max`
pub fn extreme(wanted: Ordering, mode: FloatMode, format: Format, operands: &[u64]) -> u64 {
    operands[1..].iter().fold(operands[0], |a, &b| extreme_of_two(wanted, mode, format, a, b))
}

fn extreme_of_two(wanted: Ordering, mode: FloatMode, format: Format, a: u64, b: u64) -> u64 {
    let sign = if mode.xor_sign { (a ^ b) & format.sign() } else { 0 };
    let [a, b] = [a, b].map(|bits| if mode.absolute { bits & !format.sign() } else { bits });
    let chosen = match (format.is_nan(a), format.is_nan(b)) {
        (true, true) => return nan(format, &[b]),
        (true, false) | (false, true) if mode.propagate_nan => return format.nan(),
        (true, false) => b,
        (false, true) => a,
        (false, false) => {
            // Of equal numbers only zeros can differ, and -0 has the greater bits.
            let order = format.value(a).compare(&format.value(b)).map(|order| order.then(b.cmp(&a)));
            if order == Some(wanted) { a } else { b }
        }
    };
    sign | chosen
}

/// `testp`
pub fn test(class: FloatClass, ty: Type, bits: u64) -> bool {
    use std::num::FpCategory::*;
    let category = if ty == Type::F32 {
        f32::from_bits(bits as u32).classify()
    } else {
        f64::from_bits(bits).classify()
    };
    match class {
        FloatClass::Finite => !matches!(category, Nan | Infinite),
        FloatClass::Infinite => category == Infinite,
        FloatClass::Number => category != Nan,
        FloatClass::NotANumber => category == Nan,
        FloatClass::Normal => matches!(category, Normal | Zero),
        FloatClass::Subnormal => category == Subnormal,
    }
}

/// How two scalars of any type compare, if they do.
pub fn order(ty: Type, flush: bool, a: u64, b: u64) -> Option<Ordering> {
    match format(ty) {
        Some(format) => {
            format.value(format.flushed(a, flush)).compare(&format.value(format.flushed(b, flush)))
        }
        None => Some(number(a, ty.bits(), ty.is_signed()).cmp(&number(b, ty.bits(), ty.is_signed()))),
    }
}

pub fn holds(relations: Relations, order: Option<Ordering>) -> bool {
    match order {
        Some(Ordering::Less) => relations.less,
        Some(Ordering::Equal) => relations.equal,
        Some(Ordering::Greater) => relations.greater,
        None => relations.unordered,
    }
}

/// `setp` and `set`
pub fn set(
    relations: Relations,
    flush: bool,
    combine: Option<Logic>,
    instruction: &Instruction,
    sources: &[u64],
) -> Values {
    let ty = instruction.sources[0].ty;
    let result = instruction.results[0].ty;
    let lanes =
        by_lane(ty, &sources[..2], |lane| holds(relations, order(ty.lane(), flush, lane[0], lane[1])).into());
    let mut outcomes: Values = (0..ty.lanes()).map(|index| lanes >> (index * ty.lane_bits()) & 1).collect();
    // A second predicate is for the upper half, or else the opposite of the first.
    if ty.lanes() == 1 {
        outcomes.push(lanes ^ 1);
    }
    if let Some(logic) = combine {
        outcomes.iter_mut().for_each(|outcome| *outcome = bits::logic(logic, *outcome, sources[2]));
    }
    if result == Type::Pred {
        return outcomes;
    }
    let truth = format(result).map_or(u64::MAX, Format::one);
    let values = outcomes[..ty.lanes() as usize].iter().map(|outcome| outcome * truth);
    smallvec![join(values, result.bits() / ty.lanes())]
}
