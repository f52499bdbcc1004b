//! `setp`, `set` and `slct`, on integers and floats.
//!
//! PTX manual: 9.7.6, "Comparison and Selection Instructions", and 9.7.7, "Half Precision Comparison Instructions".

use super::bits;
use super::lanes::lane_of;
use crate::ir::{Builder, Float, FloatOp, Type, Value};
use crate::ptx::{self, Destination, Instruction, Logic, Relations};

fn scalar(b: &mut Builder, relations: Relations, flush: bool, ty: ptx::Type, x: Value, y: Value) -> Value {
    match ty.format() {
        Some(format) => b.float(Float { flush, ..Float::new(FloatOp::Compare(relations), format) }, &[x, y]),
        None => b.relate(relations, ty.is_signed(), x, y),
    }
}

/// Compares the first two sources.
pub fn in_each_lane(
    b: &mut Builder,
    relations: Relations,
    flush: bool,
    ty: ptx::Type,
    sources: &[Value],
) -> Vec<Value> {
    let compare = |index| {
        let lane = lane_of(b, ty, &sources[..2], index);
        scalar(b, relations, flush, ty.lane(), lane[0], lane[1])
    };
    (0..ty.lanes()).map(compare).collect()
}

/// What `setp` and `set` write, given the outcome in each lane. Each is joined with a third predicate; with one
/// lane, a second result gets the opposite outcome.
pub fn outcomes(
    b: &mut Builder,
    holds: &[Value],
    combine: Option<(Logic, Value)>,
    results: &[Destination],
) -> Vec<Value> {
    let mut outcomes = holds.to_vec();
    if results.len() > holds.len() {
        outcomes.push(b.not(holds[0]));
    }
    if let Some((logic, other)) = combine {
        for outcome in &mut outcomes {
            *outcome = b.binary(bits::binary(logic), *outcome, other);
        }
    }
    let ty = results[0].ty;
    if ty == ptx::Type::Pred {
        return outcomes;
    }
    // `set` writes all ones to an integer, and 1.0 to a float.
    let truth = ty.format().map_or(u64::MAX, |format| format.power_of_two(0));
    let lanes: Vec<_> = outcomes.into_iter().map(|outcome| b.bits_if(outcome, Type::I32, truth)).collect();
    vec![b.pack(&lanes, ty.bits() / holds.len() as u32)]
}

/// `slct`: the first source if the third is at least zero, else the second.
pub fn select_by_sign(b: &mut Builder, flush: bool, instruction: &Instruction, sources: &[Value]) -> Value {
    let zero = b.word(0);
    let holds = scalar(b, Relations::AT_LEAST, flush, instruction.sources[2].ty, sources[2], zero);
    b.select(holds, sources[0], sources[1])
}
