//! Finds the points, besides barriers, at which the scheduled form must let other lanes run.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::retry;
use crate::analysis::{Cfg, Divergence, Dominators, Loops, Source};
use crate::ir::{
    ALL_LANES, Access, Atomic, Block, Builder, Compare, Edge, Exit, Function, Lanes, Memory, Op, Value,
    Values, Warp,
};
use crate::ptx::Order;

/// How many values are looked at for where an expected one comes from, which keeps the time linear.
const MOST_SOURCES: usize = 64;

/// The loops that may spin until another thread writes something: they read what is meant to be raced
/// for, and go on or not by what they read.
pub fn polling_loops(f: &Function) -> Vec<Block> {
    let cfg = &Cfg::new(f);
    let loops = &Loops::new(cfg);
    let mut is_used = SecondaryMap::new();
    for used in f.uses_in(&cfg.order) {
        is_used[used] = true;
    }
    let reads_what_is_raced_for = |value: Value| {
        is_used[value]
            && f.op(value).access().is_some_and(|access| access.order.is_strong() && !access.is_own)
    };
    let mut candidates = loops.headers.clone();
    candidates.retain(|&header| f.code_of(&loops.members[header]).any(reads_what_is_raced_for));
    if candidates.is_empty() {
        return candidates;
    }

    let mut innermost = SecondaryMap::new();
    for &block in &cfg.order {
        for value in f.defined_in(block) {
            innermost[value] = loops.around(block).next();
        }
    }
    let mut received: FxHashMap<Value, Values> = FxHashMap::default();
    for (arg, parameter) in f.passed_from(&cfg.order) {
        received.entry(parameter).or_default().push(arg);
    }
    // This early, only local memory can have put control memory in scratch.
    let stack_memory = if f.control.in_scratch { Memory::Global } else { Memory::Local };
    // What such a read may decide spreads just as divergence does.
    let influence = Divergence::new(f, cfg, loops, |value| match f.op(value) {
        _ if reads_what_is_raced_for(value) && innermost[value].is_some() => Source::Divergent,
        // Unoptimised code passes what it reads through its stack.
        Op::Load(access) if access.memory == stack_memory => Source::Divergent,
        Op::Compare(Compare::Equal | Compare::NotEqual) if is_retry_test(f, value, &innermost, &received) => {
            Source::AlwaysUniform
        }
        _ => Source::AsOperands,
    });
    let dominators = Dominators::new(cfg);
    candidates.retain(|&header| {
        influence.blocks.contains(header) && !retry::only_retries(f, cfg, loops, &dominators, header)
    });
    candidates
}

/// A volatile 64-bit access to global memory makes do without 64-bit atomics, but then races with any write. One that a
/// loop waits on is meant to race, so it becomes an atomic, and the kernel requires those.
pub fn poll_atomically(f: &mut Function, polling: &[Block]) {
    let loops = Loops::new(&Cfg::new(f));
    let code: Vec<_> = polling.iter().flat_map(|&header| f.code_of(&loops.members[header])).collect();
    for value in code {
        if let Op::Load(access @ Access { memory: Memory::Global, bytes: 8, order: Order::Volatile, .. }) =
            f.op(value)
        {
            f.values[value].op = Op::Load(Access { order: Order::Relaxed, ..access });
        }
    }
}

/// Whether a comparison asks if a compare-exchange succeeded, whose expected value its loop renews. Such a
/// loop repeats only when another thread has got ahead, so it never waits.
fn is_retry_test(
    f: &Function,
    comparison: Value,
    innermost: &SecondaryMap<Value, Option<Block>>,
    received: &FxHashMap<Value, Values>,
) -> bool {
    let tests = |seen: Value, expected: Value| {
        matches!(f.op(seen), Op::Atomic(Atomic::CompareExchange, _))
            && f.args(seen)[1] == expected
            && is_renewed(f, seen, innermost, received)
    };
    let args = f.args(comparison);
    tests(args[0], args[1]) || tests(args[1], args[0])
}

/// Whether a compare-exchange may expect what its loop has found at the same address. One that expects anything else,
/// such as a ticket that the loop counts up, waits for another thread to write that.
fn is_renewed(
    f: &Function,
    exchange: Value,
    innermost: &SecondaryMap<Value, Option<Block>>,
    received: &FxHashMap<Value, Values>,
) -> bool {
    let address = f.args(exchange)[0];
    let expected = f.args(exchange)[1];
    let mut visited = FxHashSet::default();
    let mut work = vec![expected];
    while let Some(value) = work.pop() {
        if innermost[value] != innermost[exchange] || visited.len() == MOST_SOURCES || !visited.insert(value)
        {
            continue;
        }
        match f.op(value) {
            _ if value == exchange => return true,
            Op::Load(_) if f.args(value) == [address] => return true,
            Op::Parameter => work.extend(received.get(&value).into_iter().flatten().take(MOST_SOURCES)),
            Op::Select => work.extend(&f.args(value)[1..]),
            _ => continue,
        }
    }
    false
}

/// Pauses on the back edges of polling loops, and of loops that hold a pause: lanes that skip it would
/// otherwise be at an earlier point in the next iteration, and run ahead.
pub fn pause_at_back_edges(f: &mut Function, polling: &[Block]) {
    let cfg = &Cfg::new(f);
    let loops = Loops::new(cfg);
    let polling: FxHashSet<_> = polling.iter().copied().collect();
    for &header in &loops.headers {
        let converges = |value| f.op(value).lanes() == Some(Lanes::Converged);
        if !polling.contains(&header) && !f.code_of(&loops.members[header]).any(converges) {
            continue;
        }
        let latch = f.new_block();
        let mut b = Builder::new(f, latch);
        if polling.contains(&header) {
            b.warp(Warp::Yield, &[]);
        } else {
            converge(&mut b);
        }
        let types: Vec<_> = f.blocks[header].parameters.iter().map(|&parameter| f.ty(parameter)).collect();
        let args = types.into_iter().map(|ty| f.new_parameter(latch, ty)).collect();
        f.blocks[latch].exit = Exit::Jump(Edge { target: header, args });
        for from in Loops::latches(cfg, header) {
            let back_edges = f.blocks[from].exit.edges_mut().iter_mut().filter(|edge| edge.target == header);
            for edge in back_edges {
                edge.target = latch;
            }
        }
    }
}

/// Waits for the lanes at earlier points.
pub(super) fn converge(b: &mut Builder) {
    let all = b.word(ALL_LANES);
    b.warp(Warp::Sync(Lanes::Converged), &[all]);
}
