//! Tells whether each warp instruction in divergent code meets only lanes that come to it together.
//!
//! From sm_70 on, a lane waits for those that its mask names, which may come in a later iteration or to another
//! instruction. Only the scheduled form can do that. It is not needed if any of these holds:
//!
//! - The instruction has no mask, is `.aligned`, or is for an older target. PTX then asks for converged lanes.
//! - The mask is the result of a vote, and all lanes that the vote has counted come here.
//! - The mask stays within a *tile*, an aligned group of lanes, and the lanes of a tile take the same way here.
//!
//! In the last, lanes may leave for good, or for a barrier: they then exit, or else the program would deadlock.

use std::collections::BTreeMap;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::lanes::{LaneTables, tile};
use super::uniformity::{Level, Uniformity};
use crate::analysis::{Cfg, Divergence, Loops, Source};
use crate::ir::{
    Binary, Block, Builder, Compare, Exit, Function, Lanes, Op, Type, Unary, Value, Warp, low_bits,
};

/// How many blocks may lie between a vote and the use of its result as a mask.
const MOST_BLOCKS: usize = 64;
/// How many terms of a mask are looked at.
const MOST_TERMS: usize = 8;

pub(super) fn are_converged(original: &Function, warp_size: u32) -> bool {
    let mut f = original.clone();
    let cfg = Cfg::new(&f);
    let loops = Loops::new(&cfg);
    let mut home = SecondaryMap::new();
    for &block in &cfg.order {
        for &value in &f.blocks[block].code {
            home[value] = Some(block);
        }
    }
    let masked: Vec<_> =
        f.code_of(&cfg.order).filter(|&value| f.op(value).lanes() == Some(Lanes::Masked)).collect();

    // By a tile's width, the blocks that its lanes must reach together.
    let mut blocks_by_tile: BTreeMap<u32, Vec<Block>> = BTreeMap::new();
    let mut tables = LaneTables::new(warp_size);
    let b = Builder::new(&mut f, original.entry);
    for meeting in masked {
        let Some(block) = home[meeting] else { continue };
        let mask = b.f.args(meeting)[0];
        let all_voters_come = |vote: Value| {
            home[vote].is_some_and(|from| leads_to(b.f, &cfg, &loops, from, b.f.args(vote)[1], block))
        };
        if !votes_within(b.f, mask).into_iter().any(all_voters_come) {
            let width = tile_width(&b, &mut tables, mask, warp_size);
            blocks_by_tile.entry(width).or_default().push(block);
        }
    }
    blocks_by_tile.into_iter().all(|(width, blocks)| {
        let parted = parted_blocks(f.clone(), Level::Warp(width));
        !blocks.into_iter().any(|block| parted.contains(block))
    })
}

/// A subgroup barrier in divergent code holds the lanes that are there, and so no longer orders the accesses of the
/// others. Notes that on each such `Sync`, and tells whether there was any.
pub fn weaken_divergent_syncs(f: &mut Function, warp_size: u32) -> bool {
    let is_sync = |op| matches!(op, Op::Warp(Warp::Sync(Lanes::Masked | Lanes::Aligned)));
    if !f.contains(is_sync) {
        return false;
    }
    let uniformity = Uniformity::new(f, Level::Warp(warp_size));
    let divergent: Vec<_> = uniformity.divergence(f, &Cfg::new(f)).blocks.iter().collect();
    let syncs: Vec<_> = f.code_of(&divergent).filter(|&value| is_sync(f.op(value))).collect();
    for &sync in &syncs {
        f.values[sync].op = Op::Warp(Warp::Sync(Lanes::Converged));
    }
    !syncs.is_empty()
}

/// Votes whose results hold every bit of a mask.
fn votes_within(f: &Function, mask: Value) -> Vec<Value> {
    let mut votes = Vec::new();
    let mut terms = vec![mask];
    for _ in 0..MOST_TERMS {
        let Some(term) = terms.pop() else { break };
        match f.op(term) {
            Op::Warp(Warp::Vote(_)) => votes.push(term),
            Op::Binary(Binary::And) => terms.extend(f.args(term)),
            _ => {}
        }
    }
    votes
}

/// Whether the lanes in `from` for which a condition holds all come to `to`, in the same iteration of every loop.
fn leads_to(f: &Function, cfg: &Cfg, loops: &Loops, from: Block, condition: Value, to: Block) -> bool {
    if loops.around(from).next() != loops.around(to).next() {
        return false;
    }
    let mut seen = Vec::new();
    let mut work = vec![from];
    while let Some(block) = work.pop() {
        if block == to || seen.contains(&block) {
            continue;
        }
        seen.push(block);
        let edges = match &f.blocks[block].exit {
            Exit::Branch(tested, edges) if *tested == condition => &edges[..1],
            Exit::Branch(tested, edges) if are_opposites(f, *tested, condition) => &edges[1..],
            exit => exit.edges(),
        };
        let starts_iteration = |next: Block| cfg.goes_backwards(block, next) && loops.contains(next, from);
        if edges.is_empty()
            || seen.len() > MOST_BLOCKS
            || edges.iter().any(|edge| starts_iteration(edge.target))
        {
            return false;
        }
        work.extend(edges.iter().map(|edge| edge.target));
    }
    true
}

fn are_opposites(f: &Function, first: Value, second: Value) -> bool {
    use Compare::*;
    let a = f.args(first);
    let b = f.args(second);
    match (f.op(first), f.op(second)) {
        (_, Op::Unary(Unary::Not)) => b == [first],
        (Op::Compare(Equal), Op::Compare(NotEqual)) | (Op::Compare(NotEqual), Op::Compare(Equal)) => a == b,
        (Op::Compare(Less { signed }), Op::Compare(LessOrEqual { signed: other }))
        | (Op::Compare(LessOrEqual { signed }), Op::Compare(Less { signed: other })) => {
            signed == other && a == [b[1], b[0]]
        }
        _ => false,
    }
}

/// The width of the smallest tiles that no lane's mask reaches out of. A lane must name itself.
fn tile_width(b: &Builder, tables: &mut LaneTables, mask: Value, warp_size: u32) -> u32 {
    let table = tables.of(b, mask);
    let stays_within = |&width: &u32| {
        (0..).zip(table.iter()).all(|(lane, known)| {
            let tile = tile(lane, width);
            !known.may_be(u64::MAX, 1 << lane) || known.must_be(0, low_bits(warp_size) & !tile)
        })
    };
    (0..warp_size.ilog2()).map(|logarithm| 1 << logarithm).find(stays_within).unwrap_or(warp_size)
}

/// The blocks that some lanes of a tile may be in while others are on their way to a warp instruction elsewhere.
fn parted_blocks(mut f: Function, level: Level) -> EntitySet<Block> {
    let uniformity = Uniformity::new(&mut f, level);

    // Lanes that leave for good are of no concern to those that stay.
    let cfg = Cfg::new(&f);
    let divergence = uniformity.divergence(&f, &cfg);
    let before_meeting =
        cfg.reaching(cfg.order.iter().copied().filter(|&block| f.any_in(&[block], Op::is_warp)));
    for block in divergence.exits.iter() {
        if let Some(staying) = only_edge_into(&f.blocks[block].exit, &before_meeting) {
            f.blocks[block].exit = Exit::Jump(f.blocks[block].exit.edges()[staying].clone());
        }
    }

    // Those that leave for a barrier come back after it, so what they take along still differs.
    let cfg = Cfg::new(&f);
    let mut divergence = uniformity.divergence(&f, &cfg);
    let lasting = values_that_outlast_their_regions(&f, &cfg, &mut divergence);
    let before_meeting = before_meeting_or_barrier(&f, &cfg, &divergence);
    // With a constant for its condition, a branch keeps both its ways and no longer diverges.
    let uniform_condition = f.constant(Type::Bool, 0);
    for block in divergence.exits.iter() {
        if only_edge_into(&f.blocks[block].exit, &before_meeting).is_some()
            && let Exit::Branch(condition, _) = &mut f.blocks[block].exit
        {
            *condition = uniform_condition;
        }
    }
    let source =
        |value| if lasting.contains(value) { Source::Divergent } else { uniformity.source(&f, value) };
    Divergence::new(&f, &cfg, &Loops::new(&cfg), source).blocks
}

/// Which edge of a branch leads to one of these blocks, if the other does not.
fn only_edge_into(exit: &Exit, blocks: &EntitySet<Block>) -> Option<usize> {
    let Exit::Branch(_, edges) = exit else { return None };
    let [first, second] = edges.each_ref().map(|edge| blocks.contains(edge.target));
    (first != second).then_some(usize::from(second))
}

/// The blocks from whose start a lane may come to a warp instruction before a barrier in uniform code.
fn before_meeting_or_barrier(f: &Function, cfg: &Cfg, divergence: &Divergence) -> EntitySet<Block> {
    let first_stop = |block: Block| {
        let stops = |&op: &Op| op.is_warp() || (op == Op::Barrier && !divergence.blocks.contains(block));
        f.blocks[block].code.iter().map(|&value| f.op(value)).find(stops)
    };
    let mut found = EntitySet::new();
    let mut at_barrier = EntitySet::new();
    let mut work = Vec::new();
    for &block in &cfg.order {
        match first_stop(block) {
            Some(Op::Barrier) => {
                at_barrier.insert(block);
            }
            Some(_) => work.push(block),
            None => {}
        }
    }
    while let Some(block) = work.pop() {
        if !at_barrier.contains(block) && found.insert(block) {
            work.extend(&cfg.predecessors[block]);
        }
    }
    found
}

/// The divergent values that are defined in uniform code, or are used beyond the join of the code that defines them.
fn values_that_outlast_their_regions(
    f: &Function,
    cfg: &Cfg,
    divergence: &mut Divergence,
) -> EntitySet<Value> {
    let mut lasting = EntitySet::new();
    // For a value of divergent code, the join of that code.
    let mut region_of: SecondaryMap<Value, Option<Option<Block>>> = SecondaryMap::new();
    for &block in &cfg.order {
        let region = divergence.blocks.contains(block).then(|| divergence.join(block));
        for value in f.defined_in(block) {
            region_of[value] = region;
            if region.is_none() && divergence.values.contains(value) {
                lasting.insert(value);
            }
        }
        let is_from_elsewhere = |&used: &Value| region_of[used].is_some() && region_of[used] != region;
        lasting.extend(f.uses_in(&[block]).filter(is_from_elsewhere));
    }
    lasting
}
