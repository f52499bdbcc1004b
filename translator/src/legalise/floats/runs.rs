//! Lets a run of operations share its tests and its routines.
//!
//! A run is a block's operations that have a slow path, its *steps*, with the cheap instructions between them. It is
//! computed in up to three ways, each only if the test of the one before has failed:
//!
//! 1. As if there were no subnormals, under the cheap test of [`Grains`].
//! 2. With each step's own test, and one branch for all of them.
//! 3. Step by step in a loop that holds each routine once; see [`replay`]. Drivers inline every call.
//!
//! What does not depend on the run goes before it, and what no step depends on goes after it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::arithmetic::{Attempt, Method};
use super::grains::Grains;
use super::replay::{kind_of, replay};
use super::{F32, F64, Floats};
use crate::Workaround;
use crate::analysis::Cfg;
use crate::ir::{Builder, Float, FloatOp, Function, Instruction, Op, Value};
use crate::ptx::{Format, Rounding};

/// A run keeps its operands in registers to its end, and replaying it takes time in the square of its length.
const MOST_STEPS: usize = 32;
const MOST_SOFTWARE_STEPS: usize = 16;
const MOST_INSTRUCTIONS: usize = 96;

/// A kernel with more operations than this that always take a routine gives up some speed to be compiled in good time.
const MOST_INLINED: usize = 64;

#[derive(Clone, Copy)]
pub struct Step {
    pub float: Float,
    pub method: Method,
}

#[derive(Default)]
pub struct Run {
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
            args.iter_mut().for_each(|arg| *arg = copies.of(*arg));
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

    /// Steps that always take a routine do not mix with others, which would then be replayed every time.
    fn has_room_for(&self, step: Option<Step>) -> bool {
        let is_software = |step: &Step| step.method == Method::Software;
        let fits = |step: Step| {
            let most = if is_software(&step) { MOST_SOFTWARE_STEPS } else { MOST_STEPS };
            self.steps.len() < most
                && self.steps.values().all(|other| is_software(other) == is_software(&step))
        };
        self.code.len() < MOST_INSTRUCTIONS && step.is_none_or(fits)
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

/// Whether an instruction is cheap enough to be copied, and may run on any operands.
fn is_cheap(f: &Function, value: Value) -> bool {
    use FloatOp::*;
    match f.op(value) {
        Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Select => f.is_harmless(value),
        Op::Float(float) => match float.op {
            Absolute | Negate | Minimum | Maximum | Saturate | Canonicalise | Compare(_) => true,
            Add | Subtract | Multiply | Fma => float.format == F32 && float.rounding == Rounding::Nearest,
            Convert { from: F32 } => float.format == Format::Bf16,
            Divide | Sqrt | Approx(_) => false,
            Convert { .. } | Integral | FromInteger { .. } | ToInteger { .. } => false,
        },
        _ => false,
    }
}

impl Floats<'_, '_> {
    pub(super) fn share_slow_paths(&mut self, f: &mut Function) {
        let blocks = Cfg::new(f).order;
        let steps = f.code_of(&blocks).filter_map(|value| self.as_step(f, value));
        let shares_software = steps.filter(|step| step.method == Method::Software).count() > MOST_INLINED;
        for block in blocks {
            let code = std::mem::take(&mut f.blocks[block].code);
            let exit = std::mem::take(&mut f.blocks[block].exit);
            let (mut b, mut run) = (Builder::new(f, block), Run::default());
            for value in code {
                let step = self
                    .as_step(b.f, value)
                    .filter(|step| step.method != Method::Software || shares_software);
                let depends =
                    |b: &Builder, run: &Run| b.f.args(value).iter().any(|arg| run.code.contains(arg));
                let must_follow = step.is_none() && depends(&b, &run) && !is_cheap(b.f, value);
                if must_follow || !run.has_room_for(step) || b.f.op(value) == Op::Barrier {
                    self.end_run(&mut b, std::mem::take(&mut run));
                }
                if step.is_some() || depends(&b, &run) {
                    run.code.push(value);
                    run.steps.extend(step.map(|step| (value, step)));
                } else {
                    b.f.blocks[b.block].code.push(value);
                }
            }
            self.end_run(&mut b, run);
            b.f.blocks[b.block].exit = exit;
        }
        f.resolve_aliases();
    }

    fn as_step(&mut self, f: &Function, value: Value) -> Option<Step> {
        use FloatOp::*;
        let Op::Float(
            float @ Float { op: Add | Subtract | Multiply | Fma | Divide | Sqrt, format: F32 | F64, .. },
        ) = f.op(value)
        else {
            return None;
        };
        let float = self.in_this_mode(float);
        let method = self.method(f, float, f.args(value));
        let passes_payloads = float.format == F64 && !self.is_fast;
        (method != Method::Native || passes_payloads).then_some(Step { float, method })
    }

    fn end_run(&mut self, b: &mut Builder, mut run: Run) {
        let rest = run.split_off_rest(b.f);
        run.code.iter().for_each(|&value| b.f.resolve_args(value));
        let grains = plan_grains(b.f, &run);
        let is_replayed = self.replay_pays(&run);
        if grains.is_none() && !is_replayed {
            b.f.blocks[b.block].code.extend(run.code.iter().chain(&rest));
            return;
        }

        let with_care = |this: &mut Self, b: &mut Builder| match is_replayed {
            true => this.compute(b, &run, &Covered::default(), |_, b| replay(b, &run)),
            false => run.results(&run.copy(b, |b, _, step, args| b.float(step.float, args))),
        };
        let results = match &grains {
            Some(covered) => self.compute(b, &run, covered, with_care),
            None => with_care(self, b),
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
        with_routines.count() > kinds.len() && !self.has_fault(Workaround::LoopBudget)
    }

    /// Computes a run on the device, and again by `with_care` if any of its cases is hard.
    fn compute(
        &mut self,
        b: &mut Builder,
        run: &Run,
        covered: &Covered,
        with_care: impl FnOnce(&mut Self, &mut Builder) -> Vec<Value>,
    ) -> Vec<Value> {
        // A NaN spreads to all that is computed from it, so it is looked for only where that ends.
        let of_doubles = run.steps.iter().filter(|(_, step)| step.float.format == F64);
        let read = FxHashSet::from_iter(of_doubles.flat_map(|(&value, _)| b.f.args(value).iter().copied()));
        let mut is_hard = b.boolean(false);
        let copies = run.copy(b, |b, value, Step { float, method }, args| {
            if covered.steps.contains(&value) {
                return self.on_device(b, float, args);
            }
            let args = self.operands(b, float, args);
            let Attempt { result, is_hard: is_this_hard } = self.attempt(b, method, float, &args);
            is_hard = b.or(is_hard, is_this_hard);
            if float.format == F64 && !read.contains(&value) {
                let is_nan = self.is_nan(b, F64, result);
                is_hard = b.or(is_hard, is_nan);
            }
            result
        });
        let is_too_fine = covered.grains.any_fails(b, |value| copies.of(value));
        let is_hard = b.or(is_hard, is_too_fine);
        b.if_else(is_hard, |b| with_care(self, b), |_| run.results(&copies))
    }
}

/// The steps that need no test of their own.
#[derive(Default)]
struct Covered {
    steps: FxHashSet<Value>,
    grains: Grains,
}

/// What [`Grains`] can cover, if that saves enough to be worth a second copy of the run.
fn plan_grains(f: &Function, run: &Run) -> Option<Covered> {
    use FloatOp::*;
    let mut covered = Covered::default();
    let mut guarded = 0;
    for (value, Step { float, method }) in run.steps_in_order() {
        let can_be_covered = matches!(method, Method::Guarded | Method::FlushedByHand)
            && matches!(float, Float { op: Add | Subtract | Multiply | Fma, format: F32, .. });
        if can_be_covered && covered.grains.cover(f, float.op, f.args(value), value) {
            covered.steps.insert(value);
            guarded += usize::from(method == Method::Guarded);
        }
    }
    // Flushing by hand is not much longer than a test.
    (guarded > 1 || covered.grains.test_count() < covered.steps.len()).then_some(covered)
}
