//! Arithmetic whose operands differ in their formats, or have narrow ones.
//!
//! The manual's sections are "Mixed Precision Floating-Point Instructions" and "Alternate Floating-Point Instructions".

use ptxvk_ptx::{FloatMode, FloatOp, Instruction, Type};

use super::{float, narrow};
use crate::real::{Format, NEAREST, Real};
use crate::words::{join, low};

pub fn compute(op: FloatOp, mode: FloatMode, instruction: &Instruction, sources: &[u64]) -> u64 {
    let result = instruction.results[0].ty;
    let lane = |index: u32| {
        let operand = |(source, &bits): (&ptxvk_ptx::Source, &u64)| {
            let width = source.ty.lane_bits();
            value(source.ty, mode.flush, low(bits >> (index * width), width))
        };
        let mut operands: Vec<_> = instruction.sources.iter().zip(sources).map(operand).collect();
        // In a product of f16 and bf16, the second factor is first converted to the format of the first.
        if matches!(result, Type::F16x2 | Type::Bf16x2) && instruction.sources[0].ty == result {
            operands[1] = format(result).value(format(result).round(&operands[1], NEAREST, false));
        }
        scalar(op, mode, result, &operands)
    };
    join((0..result.lanes()).map(lane), result.lane_bits())
}

fn format(ty: Type) -> Format {
    float::format(ty).expect("the type is a float")
}

fn value(ty: Type, flush: bool, bits: u64) -> Real {
    match ty.narrow() {
        Some(from) => narrow::value(from, bits),
        None => format(ty).value(format(ty).flushed(bits, flush)),
    }
}

fn scalar(op: FloatOp, mode: FloatMode, result: Type, operands: &[Real]) -> u64 {
    let rounding = mode.rounding.unwrap_or(NEAREST);
    let exact = match (op, operands) {
        (FloatOp::Add, [a, b]) => a.plus(b, rounding),
        (FloatOp::Subtract, [a, b]) => a.plus(&b.negated(), rounding),
        (FloatOp::Multiply, [a, b]) => a.times(b),
        (FloatOp::Fma, [a, b, c]) => a.times(b).plus(c, rounding),
        _ => unreachable!("`{op:?}` has no mixed form"),
    };
    match result.narrow() {
        Some(to) => narrow::round(to, mode, &exact),
        None => float::clamp(mode, format(result), format(result).round(&exact, rounding, mode.flush)),
    }
}
