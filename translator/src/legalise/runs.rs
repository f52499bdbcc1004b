//! Lets a run of exact arithmetic share one branch to its slow paths.
//!
//! The run is computed as if there were no subnormals. If any could have appeared, all of it is computed again with
//! care. What does not depend on the run stays where it is, and is done once.
//!
//! None can appear while every number is a multiple of the smallest normal one. Sums of such multiples are more of
//! them, and so are products of multiples of its square root. So only some operands are tested, and no result.

use rustc_hash::FxHashMap;

use super::float::Floats;
use crate::analysis::Cfg;
use crate::ir::{Builder, Float, FloatOp, Function, Instruction, Op, Value};
use crate::ptx::Format;

const F32: Format = Format::F32;

/// A run keeps its operands in registers to its end.
const LONGEST: usize = 48;

/// A power of two that a number is a multiple of: 2^-126 or 2^-63.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Grain {
    Fine,
    Coarse,
}

/// What is known of a run's numbers if its tests pass. A number has a grain if it is zero or large enough.
struct Grains {
    known: FxHashMap<Value, Grain>,
    /// For each grain, the least [`rank`] of the numbers that were tested for it.
    least: [Value; 2],
}

/// Orders floats by their magnitudes, but with zero last.
fn rank(b: &mut Builder, x: Value) -> Value {
    let doubled = b.shl(x, 1);
    b.sub(doubled, 1)
}

impl Grains {
    fn new(b: &mut Builder) -> Grains {
        Grains { known: FxHashMap::default(), least: [b.word(u64::MAX); 2] }
    }

    fn note(&mut self, b: &mut Builder, op: FloatOp, args: &[Value], result: Value) {
        let is_sum = matches!(op, FloatOp::Add | FloatOp::Subtract);
        let mut finest = if is_sum { Grain::Coarse } else { Grain::Fine };
        for (index, &arg) in args.iter().enumerate() {
            finest = finest.min(self.require(
                b,
                arg,
                if is_sum || index == 2 { Grain::Fine } else { Grain::Coarse },
            ));
        }
        self.known.insert(result, finest);
    }

    fn require(&mut self, b: &mut Builder, x: Value, grain: Grain) -> Grain {
        if let Some(&known) = self.known.get(&x).filter(|&&known| known >= grain) {
            return known;
        }
        let rank = rank(b, x);
        self.least[grain as usize] = b.umin(rank, self.least[grain as usize]);
        self.known.insert(x, grain);
        grain
    }

    fn any_is_too_small(&self, b: &mut Builder) -> Value {
        let [fine, coarse] = [(Grain::Fine, -126), (Grain::Coarse, -63)].map(|(grain, power)| {
            let smallest = b.word(F32.power_of_two(power + F32.fraction_bits() as i32));
            let limit = rank(b, smallest);
            b.below(self.least[grain as usize], limit)
        });
        b.or(fine, coarse)
    }
}

impl Floats<'_, '_> {
    pub fn share_tests(&mut self, f: &mut Function) {
        for block in Cfg::new(f).order {
            let (code, exit) =
                (std::mem::take(&mut f.blocks[block].code), std::mem::take(&mut f.blocks[block].exit));
            let (mut b, mut run) = (Builder::new(f, block), Vec::new());
            for value in code {
                let op = b.f.op(value);
                let depends = b.f.args(value).iter().any(|arg| run.contains(arg));
                let can_repeat = op.is_pure() && !matches!(op, Op::Shuffle | Op::ShuffleXor | Op::Ballot);
                if run.len() == LONGEST || op == Op::Barrier || (depends && !can_repeat) {
                    self.end_run(&mut b, std::mem::take(&mut run));
                }
                match self.has_hard_cases(op) || (depends && !run.is_empty()) {
                    true => run.push(value),
                    false => b.f.blocks[b.block].code.push(value),
                }
            }
            self.end_run(&mut b, run);
            b.f.blocks[b.block].exit = exit;
        }
        f.resolve_aliases();
    }

    fn end_run(&mut self, b: &mut Builder, run: Vec<Value>) {
        if run.iter().filter(|&&value| self.has_hard_cases(b.f.op(value))).count() < 2 {
            return b.f.blocks[b.block].code.extend(run);
        }
        let mut grains = Grains::new(b);
        let hoped = copy(b, &run, |b, Instruction { op, ty, args, .. }| match op {
            Op::Float(float) if self.has_hard_cases(op) => {
                let float = Float { flush: false, loose: false, ..float };
                let args = self.operands(b, float, &args);
                let result =
                    self.on_device(b, float, &args).expect("only the device's arithmetic has hard cases");
                grains.note(b, float.op, &args, result);
                self.fix_nan(b, F32, result, &args)
            }
            Op::Float(float) => self.operation(b, float, &args),
            _ => b.emit(op, ty, &args),
        });
        let with_care =
            |b: &mut Builder| copy(b, &run, |b, Instruction { op, ty, args, .. }| b.emit(op, ty, &args));
        let may_be_hard = grains.any_is_too_small(b);
        let results = b.if_else(may_be_hard, with_care, |_| hoped);
        run.into_iter().zip(results).for_each(|(value, result)| b.f.alias(value, result));
    }
}

fn copy(
    b: &mut Builder,
    run: &[Value],
    mut emit: impl FnMut(&mut Builder, Instruction) -> Value,
) -> Vec<Value> {
    let mut copies = FxHashMap::default();
    for &value in run {
        let mut instruction = b.f.values[value].clone();
        instruction
            .args
            .iter_mut()
            .for_each(|arg| *arg = copies.get(arg).copied().unwrap_or(b.f.resolve(*arg)));
        b.span = instruction.span;
        copies.insert(value, emit(b, instruction));
    }
    run.iter().map(|value| copies[value]).collect()
}
