//! Finds the plain loads that only give a compare-exchange loop its first guess.
//!
//! Such a load races with the other threads' exchanges, and does no harm: a stale value costs one more round.

use ptxvk_ptx::{AtomicOp, Body, Instruction, Op, RegisterId, Source};
use rustc_hash::{FxHashMap, FxHashSet};

use super::polling::{Poll, register, results};
use crate::launch::Launch;

/// The instructions between a load and its exchange, at most.
const LONGEST_WAY: usize = 256;

/// Their sites. `polls` has those of the exchanges that decide a loop.
pub fn seeds(launch: &Launch, polls: &FxHashMap<u32, Poll>) -> FxHashSet<u32> {
    let is_retried = |instruction: &Instruction| {
        matches!(instruction.op, Op::Atomic(AtomicOp::CompareExchange, _))
            && polls.contains_key(&instruction.span.start)
    };
    let mut seeds = FxHashSet::default();
    let bodies =
        launch.frames.keys().filter_map(|&function| launch.module.functions[function?].body.as_ref());
    for body in bodies.filter(|body| body.instructions.iter().any(is_retried)) {
        for (position, load) in body.instructions.iter().enumerate() {
            let is_plain_load = matches!(load.op, Op::Load(access) if !access.order.is_strong());
            if is_plain_load
                && Way::from(body, position, is_retried).is_some_and(|way| way.is_seeded_by(load))
            {
                seeds.insert(load.span.start);
            }
        }
    }
    seeds
}

/// The code that follows a load, up to the exchanges in which all of it ends.
#[derive(Default)]
struct Way<'a> {
    between: Vec<&'a Instruction>,
    exchanges: Vec<&'a Instruction>,
}

impl<'a> Way<'a> {
    /// None if some path comes to no exchange soon.
    fn from(body: &'a Body, load: usize, is_exchange: impl Fn(&Instruction) -> bool) -> Option<Way<'a>> {
        let mut way = Way::default();
        let mut visited = FxHashSet::default();
        let mut work = vec![load + 1];
        while let Some(position) = work.pop() {
            if !visited.insert(position) {
                continue;
            }
            let instruction = body.instructions.get(position).filter(|_| visited.len() <= LONGEST_WAY)?;
            if is_exchange(instruction) {
                way.exchanges.push(instruction);
                continue;
            }
            match instruction.op {
                Op::Return | Op::Exit | Op::BranchIndexed { .. } => return None,
                Op::Branch(label) => work.push(body.labels[label]),
                _ => {}
            }
            if instruction.guard.is_some() || !matches!(instruction.op, Op::Branch(_)) {
                work.push(position + 1);
            }
            way.between.push(instruction);
        }
        Some(way)
    }

    /// Whether every exchange expects what comes from the load, and no other access sees that.
    fn is_seeded_by(&self, load: &Instruction) -> bool {
        let mut derived: FxHashSet<RegisterId> = results(load).collect();
        let mut count = 0;
        while derived.len() > count {
            count = derived.len();
            for instruction in &self.between {
                if uses(instruction, &derived) {
                    derived.extend(results(instruction));
                }
            }
        }
        let is_derived = |source: &Source| register(source).is_some_and(|id| derived.contains(&id));
        let expects_it =
            |exchange: &&Instruction| is_derived(&exchange.sources[1]) && !is_derived(&exchange.sources[0]);
        let leaks_it = |instruction: &&Instruction| {
            matches!(
                instruction.op,
                Op::Store(_) | Op::Atomic(..) | Op::Call(_) | Op::CallIndirect | Op::Surface(_)
            ) && uses(instruction, &derived)
        };
        !self.exchanges.is_empty()
            && self.exchanges.iter().all(expects_it)
            && !self.between.iter().any(leaks_it)
    }
}

fn uses(instruction: &Instruction, registers: &FxHashSet<RegisterId>) -> bool {
    instruction
        .sources
        .iter()
        .chain(&instruction.guard)
        .filter_map(register)
        .any(|id| registers.contains(&id))
}
