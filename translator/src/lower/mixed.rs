//! Arithmetic whose operands differ in their formats, or have narrow ones. It goes by way of f32.
//!
//! PTX manual (9.4): 9.7.5, "Mixed Precision Floating-Point Instructions", and 9.7.6, "Alternate Floating-Point
//! Instructions".

use super::convert::{flushed, format_of, to_single};
use super::float::{self, with_mode};
use super::lanes::{join_lanes, lane_of};
use super::narrow;
use crate::ir::{Builder, Float, FloatOp, Value};
use crate::ptx::{self, FloatMode, Format, Instruction, Rounding};

const F32: Format = Format::F32;

/// One lane of a source, with the source's type.
type Lane = (ptx::Type, Value);

pub fn lower(
    b: &mut Builder,
    op: ptx::FloatOp,
    mode: FloatMode,
    instruction: &Instruction,
    sources: &[Value],
) -> Value {
    let result = instruction.results[0].ty;
    let mut results = Vec::new();
    for index in 0..result.lanes() {
        let typed = instruction.sources.iter().zip(sources);
        let lanes: Vec<Lane> =
            typed.map(|(source, &value)| (source.ty, lane_of(b, source.ty, &[value], index)[0])).collect();
        results.push(scalar(b, op, mode, result, &lanes));
    }
    join_lanes(b, result, &results)
}

fn scalar(b: &mut Builder, op: ptx::FloatOp, mode: FloatMode, result: ptx::Type, lanes: &[Lane]) -> Value {
    if let Some(narrow) = result.narrow() {
        let args = as_singles(b, lanes);
        let odd = rounded_to_odd(b, op, &args);
        return narrow::narrow(b, narrow, mode, odd, narrow::Control::default());
    }
    let format = format_of(result);
    if format != F32 && lanes[0].0 == result {
        // The one form that rounds an operand: the second factor takes the format of the first.
        let (ty, factor) = lanes[1];
        let factor = b.float(Float::new(FloatOp::Convert { from: format_of(ty) }, format), &[factor]);
        return float::lower(b, op, mode, result.lane(), &[lanes[0].1, factor]);
    }
    let args = as_singles(b, lanes);
    let single = float::lower(b, op, mode, ptx::Type::F32, &args);
    if format == F32 {
        return single;
    }
    // Rounding toward zero twice does no harm.
    let half = b.float(with_mode(FloatOp::Convert { from: F32 }, format, mode), &[single]);
    if mode.flush { flushed(b, format, half) } else { half }
}

fn as_singles(b: &mut Builder, lanes: &[Lane]) -> Vec<Value> {
    let widen = |&(ty, bits): &Lane| match ty.narrow() {
        Some(from) => narrow::widen(b, from, bits, F32),
        None => to_single(b, format_of(ty), bits),
    };
    lanes.iter().map(widen).collect()
}

/// The result of an operation on f32, such that rounding it again is rounding the exact one.
fn rounded_to_odd(b: &mut Builder, op: ptx::FloatOp, args: &[Value]) -> Value {
    let one = F32.power_of_two(0);
    let args = match (op, args) {
        (ptx::FloatOp::Add, &[x, y]) => [y, b.word(one), x],
        (ptx::FloatOp::Subtract, &[x, y]) => [y, b.word(one | F32.sign_bit()), x],
        (ptx::FloatOp::Multiply, &[x, y]) => [x, y, b.word(F32.sign_bit())],
        (ptx::FloatOp::Fma, &[x, y, z]) => [x, y, z],
        _ => unreachable!("narrow floats have no `{op:?}`"),
    };
    b.float(Float { rounding: Rounding::Zero, sticky: true, ..Float::new(FloatOp::Fma, F32) }, &args)
}
