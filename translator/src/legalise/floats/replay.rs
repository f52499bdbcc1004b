//! Computes a run in a loop, a step in each iteration, so that its code holds each kind of operation once.
//!
//! Each step's result is a variable of the loop. An iteration selects its step's operands, which depend only on earlier
//! steps, and selects where the result goes. No array is indexed, so no private memory is needed.

use super::F32;
use super::arithmetic::{Method, as_fma};
use super::runs::{Run, Step};
use crate::ir::{Builder, Float, FloatOp, Op, Type, Value};

/// The operation that a step is done as. Where routines are rare, sums and products share the one of `fma`.
pub fn kind_of(Step { float, method }: Step) -> Float {
    let is_fma = match float.op {
        _ if method == Method::Software => false,
        FloatOp::Add | FloatOp::Multiply => true,
        // Negating an f64 would change the payload that it passes on.
        FloatOp::Subtract => float.format == F32,
        _ => false,
    };
    Float { op: if is_fma { FloatOp::Fma } else { float.op }, loose: false, ..float }
}

/// The steps of one kind.
struct Group {
    kind: Float,
    /// A bit for each step of the run.
    members: u64,
    /// The operands of the current step, if it is a member.
    operands: Vec<Value>,
}

/// Returns what stands for each instruction of the run.
pub fn replay(b: &mut Builder, run: &Run) -> Vec<Value> {
    let unknown = Vec::from_iter(run.steps_in_order().map(|(value, _)| b.constant(b.f.ty(value), 0)));
    let count = b.word(unknown.len() as u64);
    let mut copies = None;
    let finished = b.count_to(count, &unknown, |b, current, known| {
        b.emit(Op::KeepRolled, Type::Void, &[]);
        let mut groups: Vec<Group> = Vec::new();
        let mut places = Vec::new();
        copies = Some(run.copy(b, |b, _, step, args| {
            let index = places.len();
            let is_current = b.eq(current, index as u64);
            let kind = kind_of(step);
            let operands = if kind.op == FloatOp::Fma { as_fma(b, step.float, args) } else { args.to_vec() };
            let group = groups.iter().position(|group| group.kind == kind).unwrap_or_else(|| {
                groups.push(Group { kind, members: 0, operands: operands.clone() });
                groups.len() - 1
            });
            groups[group].members |= 1 << index;
            for (chosen, operand) in groups[group].operands.iter_mut().zip(operands) {
                *chosen = b.select(is_current, operand, *chosen);
            }
            places.push((is_current, group));
            known[index]
        }));

        let results = match &groups[..] {
            [only] => vec![b.float(only.kind, &only.operands)],
            _ => groups.iter().map(|group| compute_if_member(b, group, current)).collect(),
        };
        let updated = places.into_iter().zip(known);
        updated.map(|((is_current, group), &old)| b.select(is_current, results[group], old)).collect()
    });

    // The other instructions precede a step, so the last iteration has computed them from finished operands.
    let copies = copies.expect("the loop has a body");
    let mut finished = finished.into_iter();
    let result =
        |value: &Value| if run.steps.contains_key(value) { finished.next() } else { Some(copies.of(*value)) };
    run.code.iter().filter_map(result).collect()
}

fn compute_if_member(b: &mut Builder, group: &Group, current: Value) -> Value {
    let members = b.word(group.members);
    let bit = b.field(members, current, 1, false);
    let is_member = b.ne(bit, 0);
    b.unless(is_member, group.operands[0], |b| b.float(group.kind, &group.operands))
}
