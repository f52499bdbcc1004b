//! Computes a run in a loop, a step in each iteration, so that its code holds each kind of operation once.
//!
//! Each step's result is a variable of the loop. An iteration selects its step's operands, which depend only on earlier
//! steps, and selects where the result goes. No array is indexed, so no private memory is needed.

use super::F32;
use super::arithmetic::{Arithmetic, Method, as_fma};
use super::runs::{Run, Step};
use crate::ir::{Builder, Float, FloatOp, Op, Type, Value};

/// The operation that a step is done as. Where routines are rare, sums and products share the one of `fma`.
pub fn kind_of(Step { float, method }: Step) -> Float {
    let can_be_fma = match Arithmetic::of(float.op) {
        Some(Arithmetic::Add | Arithmetic::Multiply | Arithmetic::Fma) => true,
        // Negating an f64 would change the payload that it passes on.
        Some(Arithmetic::Subtract) => float.format == F32,
        Some(Arithmetic::Divide | Arithmetic::Sqrt) | None => false,
    };
    let op = if can_be_fma && method != Method::Software { FloatOp::Fma } else { float.op };
    Float { op, loose: false, ..float }
}

/// The steps of one kind.
struct Group {
    kind: Float,
    /// A bit for each step of the run.
    members: u64,
    /// The operands of the current step, if it is a member.
    operands: Vec<Value>,
}

/// A step, as one iteration sees it.
struct Turn {
    is_current: Value,
    /// The index of its group.
    group: usize,
}

/// The body of the loop.
struct Iteration {
    /// The number of the step that it computes.
    current: Value,
    groups: Vec<Group>,
    turns: Vec<Turn>,
}

impl Iteration {
    /// Adds the next step of the run, whose operands are selected if it is the current one.
    fn add_step(&mut self, b: &mut Builder, step: Step, args: &[Value]) {
        let number = self.turns.len();
        let is_current = b.eq(self.current, number as u64);
        let kind = kind_of(step);
        let operands = if kind.op == FloatOp::Fma { as_fma(b, step.float, args) } else { args.to_vec() };

        let index = self.groups.iter().position(|group| group.kind == kind).unwrap_or(self.groups.len());
        if index == self.groups.len() {
            self.groups.push(Group { kind, members: 0, operands: operands.clone() });
        }
        let group = &mut self.groups[index];
        group.members |= 1 << number;
        for (chosen, operand) in group.operands.iter_mut().zip(operands) {
            *chosen = b.select(is_current, operand, *chosen);
        }
        self.turns.push(Turn { is_current, group: index });
    }

    /// Computes the current step. Returns the results of all steps, of which the others are as in `known`.
    fn finish(self, b: &mut Builder, known: &[Value]) -> Vec<Value> {
        let results = match &self.groups[..] {
            [only] => vec![b.float(only.kind, &only.operands)],
            groups => groups.iter().map(|group| compute_if_member(b, group, self.current)).collect(),
        };
        let update = |(turn, &old): (&Turn, &Value)| b.select(turn.is_current, results[turn.group], old);
        self.turns.iter().zip(known).map(update).collect()
    }
}

/// Returns what stands for each instruction of the run.
pub fn replay(b: &mut Builder, run: &Run) -> Vec<Value> {
    let unknown: Vec<_> = run.steps_in_order().map(|(value, _)| b.constant(b.f.ty(value), 0)).collect();
    let count = b.word(unknown.len() as u64);
    let mut copies = None;
    let finished = b.count_to(count, &unknown, |b, current, known| {
        b.emit(Op::KeepRolled, Type::Void, &[]);
        let mut iteration = Iteration { current, groups: Vec::new(), turns: Vec::new() };
        copies = Some(run.copy(b, |b, _, step, args| {
            let so_far = known[iteration.turns.len()];
            iteration.add_step(b, step, args);
            so_far
        }));
        iteration.finish(b, known)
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
