//! Lets a run of exact arithmetic share one branch to its slow paths.
//!
//! The run is computed as if no operation had a hard case. If any had, all of it is computed again with care. What
//! does not depend on the run stays where it is, and is done once.

use rustc_hash::FxHashMap;

use super::float::Floats;
use crate::analysis::Cfg;
use crate::ir::{Builder, Function, Instruction, Op, Value};

/// A run keeps its operands in registers to its end.
const LONGEST: usize = 48;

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
        let mut any_is_hard = b.boolean(false);
        let hoped = copy(b, &run, |b, Instruction { op, ty, args, .. }| match op {
            Op::Float(float) if self.has_hard_cases(op) => {
                self.any_is_hard = Some(any_is_hard);
                let result = self.operation(b, float, &args);
                any_is_hard = self.any_is_hard.take().unwrap_or(any_is_hard);
                result
            }
            Op::Float(float) => self.operation(b, float, &args),
            _ => b.emit(op, ty, &args),
        });
        let with_care =
            |b: &mut Builder| copy(b, &run, |b, Instruction { op, ty, args, .. }| b.emit(op, ty, &args));
        let results = b.if_else(any_is_hard, with_care, |_| hoped);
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
