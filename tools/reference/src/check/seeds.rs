//! Finds the plain loads that only give a compare-exchange loop its first guess.
//!
//! Such a load races with the other threads' exchanges, and does no harm: a stale value costs one more round.

use ptxvk_ptx::{AtomicOp, Body, Instruction, Op, RegisterId, Source};
use rustc_hash::{FxHashMap, FxHashSet};

use super::polling::{Poll, register, results};
use crate::launch::Launch;

/// The instructions between a load and its exchange, at most.
const LONGEST_PATH: usize = 256;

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
                && Paths::from(body, position, is_retried).is_some_and(|paths| paths.are_seeded_by(load))
                && !escapes(body, position, is_retried)
            {
                seeds.insert(load.span.start);
            }
        }
    }
    seeds
}

/// The code that follows a load, up to the exchanges in which all of it ends.
#[derive(Default)]
struct Paths<'a> {
    between: Vec<&'a Instruction>,
    exchanges: Vec<&'a Instruction>,
}

impl<'a> Paths<'a> {
    /// None if some path comes to no exchange soon.
    fn from(body: &'a Body, load: usize, is_exchange: impl Fn(&Instruction) -> bool) -> Option<Paths<'a>> {
        let mut paths = Paths::default();
        let mut visited = FxHashSet::default();
        let mut work = vec![load + 1];
        while let Some(position) = work.pop() {
            if !visited.insert(position) {
                continue;
            }
            let instruction = body.instructions.get(position).filter(|_| visited.len() <= LONGEST_PATH)?;
            if is_exchange(instruction) {
                paths.exchanges.push(instruction);
                continue;
            }
            if matches!(instruction.op, Op::Return | Op::Exit) {
                return None;
            }
            work.extend(successors(body, position)?);
            paths.between.push(instruction);
        }
        Some(paths)
    }

    /// Whether every exchange expects what comes from the load.
    fn are_seeded_by(&self, load: &Instruction) -> bool {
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
        !self.exchanges.is_empty() && self.exchanges.iter().all(expects_it)
    }
}

/// Whether anything that comes from a load may reach memory or a call other than by an exchange, even after the loop.
fn escapes(body: &Body, load: usize, is_exchange: impl Fn(&Instruction) -> bool) -> bool {
    let mut visited = FxHashSet::default();
    // Each register that holds such a value, with a position at which it does.
    let mut work: Vec<_> = results(&body.instructions[load]).map(|id| (load + 1, id)).collect();
    while let Some((position, id)) = work.pop() {
        let Some(instruction) = body.instructions.get(position).filter(|_| visited.insert((position, id)))
        else {
            continue;
        };
        let mut holders = Vec::new();
        if uses(instruction, &FxHashSet::from_iter([id])) && !is_exchange(instruction) {
            if matches!(
                instruction.op,
                Op::Store(_) | Op::Atomic(..) | Op::Call(_) | Op::CallIndirect | Op::Surface(_)
            ) {
                return true;
            }
            holders.extend(results(instruction));
        }
        if instruction.guard.is_some() || results(instruction).all(|result| result != id) {
            holders.push(id);
        }
        let Some(successors) = successors(body, position) else { return true };
        for next in successors {
            work.extend(holders.iter().map(|&holder| (next, holder)));
        }
    }
    false
}

/// The positions that may run next. None after an indexed branch, which is not followed.
fn successors(body: &Body, position: usize) -> Option<impl Iterator<Item = usize>> {
    let instruction = &body.instructions[position];
    let is_guarded = instruction.guard.is_some();
    let (target, goes_on) = match instruction.op {
        Op::BranchIndexed { .. } => return None,
        Op::Branch(label) => (Some(body.labels[label]), is_guarded),
        Op::Return | Op::Exit => (None, is_guarded),
        _ => (None, true),
    };
    Some(target.into_iter().chain(goes_on.then_some(position + 1)))
}

fn uses(instruction: &Instruction, registers: &FxHashSet<RegisterId>) -> bool {
    instruction
        .sources
        .iter()
        .chain(&instruction.guard)
        .filter_map(register)
        .any(|id| registers.contains(&id))
}
