//! Lets a run of operations share its tests and its routines.
//!
//! A run is a block's operations that have a slow path, its *steps*, with the cheap instructions between them. It is
//! computed in up to three ways, each only if the test of the one before has failed:
//!
//! 1. As if there were no subnormals, under the cheap test of [`MultipleTests`].
//! 2. With each step's own test, and one branch for all of them.
//! 3. Step by step in a loop that holds each routine once; see [`replay`]. Drivers inline every call.

use rustc_hash::{FxHashMap, FxHashSet};

use super::arithmetic::{Attempt, Method};
use super::multiples::MultipleTests;
use super::replay::{kind_of, replay};
use super::{F32, F64, Legaliser};
use crate::Workaround;
use crate::ir::{Builder, Float, FloatOp, Function, Instruction, Value};

#[derive(Clone, Copy)]
pub struct Step {
    pub float: Float,
    pub method: Method,
}

/// Instructions that have been taken out of their block.
#[derive(Default)]
pub struct Run {
    /// The steps and the cheap instructions, in order.
    pub code: Vec<Value>,
    pub steps: FxHashMap<Value, Step>,
}

/// For each value of a run, what stands for it in one way of computing it.
#[derive(Default)]
pub struct Copies(FxHashMap<Value, Value>);

impl Copies {
    pub fn of(&self, value: Value) -> Value {
        self.0.get(&value).copied().unwrap_or(value)
    }
}

impl Run {
    /// Emits the run again. `step` builds what stands for each step, from the copies of its arguments.
    pub fn copy(
        &self,
        b: &mut Builder,
        mut step: impl FnMut(&mut Builder, Value, Step, &[Value]) -> Value,
    ) -> Copies {
        let mut copies = Copies::default();
        for &value in &self.code {
            let Instruction { op, ty, mut args, span } = b.f.values[value].clone();
            for arg in &mut args {
                *arg = copies.of(*arg);
            }
            b.span = span;
            let copy = match self.steps.get(&value) {
                Some(&known) => step(b, value, known, &args),
                None => b.emit(op, ty, &args),
            };
            copies.0.insert(value, copy);
        }
        copies
    }

    pub fn results(&self, copies: &Copies) -> Vec<Value> {
        self.code.iter().map(|&value| copies.of(value)).collect()
    }

    pub fn steps_in_order(&self) -> impl Iterator<Item = (Value, Step)> {
        self.code.iter().filter_map(|&value| Some((value, *self.steps.get(&value)?)))
    }

    /// Removes the instructions that no step depends on, and returns them.
    fn split_off_rest(&mut self, f: &Function) -> Vec<Value> {
        let mut needed = FxHashSet::from_iter(self.steps.keys().copied());
        for value in self.code.iter().rev() {
            if needed.contains(value) {
                needed.extend(f.args(*value));
            }
        }
        self.code.extract_if(.., |value| !needed.contains(value)).collect()
    }
}

impl Legaliser<'_, '_> {
    /// Appends a run to the block: as it was, unless sharing its tests or its routines pays.
    pub(super) fn end_run(&mut self, b: &mut Builder, mut run: Run) {
        let rest = run.split_off_rest(b.f);
        for &value in &run.code {
            b.f.resolve_args(value);
        }
        let covered = plan_shared_tests(b.f, &run);
        let is_replayed = self.replay_pays(&run);
        if covered.is_none() && !is_replayed {
            b.f.blocks[b.block].code.extend(run.code.iter().chain(&rest));
            return;
        }

        let with_own_tests = |this: &mut Self, b: &mut Builder| {
            if is_replayed {
                return this.compute(b, &run, &Covered::default(), |_, b| replay(b, &run));
            }
            // These are legalised later, each by itself.
            let copies = run.copy(b, |b, _, step, args| b.float(step.float, args));
            run.results(&copies)
        };
        let results = match &covered {
            Some(covered) => self.compute(b, &run, covered, with_own_tests),
            None => with_own_tests(self, b),
        };
        for (&value, result) in run.code.iter().zip(results) {
            self.inherit_facts(value, result);
            b.f.alias(value, result);
        }
        b.f.blocks[b.block].code.extend(rest);
    }

    /// Whether a loop would hold fewer routines than the steps by themselves.
    fn replay_pays(&self, run: &Run) -> bool {
        let with_routines = run.steps.values().filter(|step| step.method != Method::FlushedByHand);
        let kinds = FxHashSet::from_iter(with_routines.clone().map(|&step| kind_of(step)));
        // On lavapipe 22, even a loop that is not entered spends iterations.
        with_routines.count() > kinds.len() && !self.needs_workaround(Workaround::LoopBudget)
    }

    /// Computes a run on the device, and again by `slow_path` if any of its cases is hard.
    fn compute(
        &mut self,
        b: &mut Builder,
        run: &Run,
        covered: &Covered,
        slow_path: impl FnOnce(&mut Self, &mut Builder) -> Vec<Value>,
    ) -> Vec<Value> {
        // A NaN spreads to all that is computed from it, so it is looked for only where that ends.
        let f64_steps = run.steps.iter().filter(|(_, step)| step.float.format == F64);
        let f64_operands: FxHashSet<_> = f64_steps.flat_map(|(&value, _)| b.f.args(value)).copied().collect();
        let mut is_hard = b.boolean(false);
        let copies = run.copy(b, |b, value, Step { float, method }, args| {
            if covered.steps.contains(&value) {
                return self.on_device(b, float, args);
            }
            let args = self.operands(b, float, args);
            let Attempt { result, is_hard: is_this_hard } = self.attempt(b, method, float, &args);
            is_hard = b.or(is_hard, is_this_hard);
            if float.format == F64 && !f64_operands.contains(&value) {
                let is_nan = self.is_nan(b, F64, result);
                is_hard = b.or(is_hard, is_nan);
            }
            result
        });
        let has_tiny_operand = covered.tests.any_fails(b, |value| copies.of(value));
        let is_hard = b.or(is_hard, has_tiny_operand);
        b.if_else(is_hard, |b| slow_path(self, b), |_| run.results(&copies))
    }
}

/// The steps that need no test of their own.
#[derive(Default)]
struct Covered {
    steps: FxHashSet<Value>,
    tests: MultipleTests,
}

/// What [`MultipleTests`] can cover, if that saves enough to be worth a second copy of the run.
fn plan_shared_tests(f: &Function, run: &Run) -> Option<Covered> {
    use FloatOp::*;
    let mut covered = Covered::default();
    let mut guarded = 0;
    for (value, Step { float, method }) in run.steps_in_order() {
        let can_be_covered = matches!(method, Method::Guarded | Method::FlushedByHand)
            && matches!(float, Float { op: Add | Subtract | Multiply | Fma, format: F32, .. });
        if can_be_covered && covered.tests.cover(f, float.op, f.args(value), value) {
            covered.steps.insert(value);
            guarded += usize::from(method == Method::Guarded);
        }
    }
    // Flushing by hand is not much longer than a test.
    (guarded > 1 || covered.tests.count() < covered.steps.len()).then_some(covered)
}
