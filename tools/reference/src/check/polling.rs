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
        let target = |instruction: &Instruction| {
            if let Op::Branch(label) = instruction.op { Some(body.labels[label]) } else { None }
        };
        body.instructions.iter().enumerate().filter_map(move |(index, last)| {
            body.instructions.get(target(last).filter(|&first| first <= index)?..=index)
        })
    })
}

/// By the sites of the reads.
pub fn polls(launch: &Launch) -> FxHashMap<u32, Poll> {
    let mut polls = FxHashMap::default();
    for body in loops(launch) {
        let races = |read: &&Instruction| matches!(read.op, Op::Load(access) | Op::Atomic(_, access) if access.order.is_strong());
        for read in body.iter().filter(races).filter(|read| decides(body, read)) {
            let writes = |other: &Instruction| {
                matches!(other.op, Op::Store(_) | Op::Atomic(..) | Op::Call(_)) && !std::ptr::eq(other, read)
            };
            let moves = register(&read.sources[0])
                .is_some_and(|address| body.iter().flat_map(results).any(|result| result == address));
            // A lock's holder is running, and so gets on.
            let is_lock = matches!(read.op, Op::Atomic(AtomicOp::CompareExchange | AtomicOp::Exchange, _));
            let poll = polls.entry(read.span.start).or_insert(Poll::AmongOtherWork);
            if !(moves || is_lock || body.iter().any(writes)) {
                *poll = Poll::OnlyWaits;
            }
        }
    }
    polls
}

fn register(source: &Source) -> Option<RegisterId> {
    if let SourceKind::Register(id) | SourceKind::Negated(id) = source.kind { Some(id) } else { None }
}

fn results(instruction: &Instruction) -> impl Iterator<Item = RegisterId> {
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
