//! Finds the loops in which a thread may wait for another: they go on or not by a read that is meant to race.

use ptxvk_ptx::{AtomicOp, DestinationKind, Instruction, Op, RegisterId, Source, SourceKind};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::launch::Launch;

#[derive(Clone, Copy, PartialEq)]
pub enum Poll {
    AmongOtherWork,
    /// The loop reads one address, and writes nothing.
    OnlyWaits,
}

/// Each branch backwards, with the instructions from its target on.
pub fn loops<'m>(launch: &Launch<'m>) -> impl Iterator<Item = &'m [Instruction]> {
    let module = launch.module;
    let bodies = launch.frames.keys().filter_map(move |&function| module.functions[function?].body.as_ref());
    bodies.flat_map(|body| {
        body.instructions.iter().enumerate().filter_map(|(last, instruction)| {
            let Op::Branch(label) = instruction.op else { return None };
            let first = body.labels[label];
            (first <= last).then(|| &body.instructions[first..=last])
        })
    })
}

/// By the sites of the reads.
pub fn polls(launch: &Launch) -> FxHashMap<u32, Poll> {
    let mut polls = FxHashMap::default();
    for body in loops(launch) {
        for read in body.iter().filter(|read| is_meant_to_race(read) && decides(body, read)) {
            let poll = polls.entry(read.span.start).or_insert(Poll::AmongOtherWork);
            if only_waits(body, read) {
                *poll = Poll::OnlyWaits;
            }
        }
    }
    polls
}

fn is_meant_to_race(read: &Instruction) -> bool {
    matches!(read.op, Op::Load(access) | Op::Atomic(_, access) if access.order.is_strong())
}

fn only_waits(body: &[Instruction], read: &Instruction) -> bool {
    let mut others = body.iter().filter(|&other| !std::ptr::eq(other, read));
    let writes = others.any(|other| matches!(other.op, Op::Store(_) | Op::Atomic(..) | Op::Call(_)));
    let address = register(&read.sources[0]);
    let moves = body.iter().flat_map(results).any(|result| Some(result) == address);
    // A lock's holder is running, and so gets on.
    let is_lock = matches!(read.op, Op::Atomic(AtomicOp::CompareExchange | AtomicOp::Exchange, _));
    !writes && !moves && !is_lock
}

pub fn register(source: &Source) -> Option<RegisterId> {
    if let SourceKind::Register(id) | SourceKind::Negated(id) = source.kind { Some(id) } else { None }
}

pub fn results(instruction: &Instruction) -> impl Iterator<Item = RegisterId> {
    instruction
        .results
        .iter()
        .filter_map(|result| if let DestinationKind::Register(id) = result.kind { Some(id) } else { None })
}

/// Whether what an instruction reads reaches a branch of the loop, within one iteration.
fn decides(body: &[Instruction], read: &Instruction) -> bool {
    let mut reached: FxHashSet<_> = results(read).collect();
    let later = body.iter().cycle().skip_while(|&other| !std::ptr::eq(other, read)).take(body.len());
    later.skip(1).any(|other| {
        let depends =
            other.sources.iter().chain(&other.guard).filter_map(register).any(|id| reached.contains(&id));
        reached.extend(results(other).filter(|_| depends));
        depends && matches!(other.op, Op::Branch(_))
    })
}
