//! Keeps the order in which converged lanes access shared memory, which programs count on for every target.
//!
//! Two accesses are a *hazard* if one may follow the other with no barrier between, and different lanes of a warp
//! may make them to the same bytes, unless both load or are atomics that commute. A *point*, which is an
//! [`Op::Lockstep`], goes between the two. Nothing orders the two sides of one branch, or the lanes within one
//! instruction.

mod access_set;
mod hazards;
mod linearise;
mod per_thread;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::pauses;
use super::uniformity::{Level, Uniformity};
use crate::analysis::{Cfg, Loops};
use crate::ir::{ALL_LANES, Block, Builder, Function, Lanes, Op, Type, Value, Warp, rewrite};
use access_set::{AccessSet, Kind};
use hazards::Hazards;
pub use linearise::linearise;

/// Whom a point in divergent code waits for, which depends on the thread form.
#[derive(Clone, Copy, PartialEq)]
pub enum WaitsFor {
    /// The whole warp or block, since [`linearise`] will lead them all to it.
    Everyone(Level),
    /// The lanes that have taken the same way, as a subgroup barrier does.
    ActiveLanes,
    /// The lanes at earlier points, wherever they are, as the scheduler does. The others do not stop for it.
    EarlierLanes,
}

pub(super) fn has_hazards(f: &mut Function, warp_size: u32) -> bool {
    if !f.contains(|op| Kind::of(op).is_some_and(|kind| kind != Kind::Load)) {
        return false;
    }
    let cfg = Cfg::new(f);
    let b = Builder::new(f, f.entry);
    let mut placement = Placement::new(&b, &cfg, warp_size, WaitsFor::EarlierLanes, EntitySet::new());
    placement.place();
    !placement.before.is_empty()
}

/// Puts an [`Op::Lockstep`] into every hazard.
pub fn insert_points(f: &mut Function, warp_size: u32, waits_for: WaitsFor) {
    let level = match waits_for {
        WaitsFor::Everyone(level) => level,
        WaitsFor::ActiveLanes => Level::Warp(warp_size),
        // The analysis for warps takes for granted that lanes meet as a whole warp, and scheduled ones need not.
        WaitsFor::EarlierLanes => Level::Block,
    };
    let uniformity = Uniformity::new(f, level);
    let cfg = Cfg::new(f);
    let divergent = uniformity.divergence(f, &cfg).blocks;
    let b = Builder::new(f, f.entry);
    let mut placement = Placement::new(&b, &cfg, warp_size, waits_for, divergent);
    placement.look_ahead();
    placement.place();

    let Placement { before, at_end, .. } = placement;
    rewrite(f, |b, value| {
        if before.contains(value) {
            b.emit(Op::Lockstep, Type::Void, &[]);
        }
        None
    });
    for block in at_end.iter() {
        Builder::new(f, block).emit(Op::Lockstep, Type::Void, &[]);
    }
}

struct Placement<'a> {
    f: &'a Function,
    cfg: &'a Cfg,
    hazards: Hazards<'a>,
    waits_for: WaitsFor,
    divergent: EntitySet<Block>,
    /// The accesses after a block that must be ordered, or are more cheaply ordered, before it ends.
    upcoming: SecondaryMap<Block, AccessSet>,
    /// The accesses that any lane may have made since the whole warp last waited.
    on_entry: SecondaryMap<Block, AccessSet>,
    /// The result: points go before these accesses, and at the end of these blocks.
    before: EntitySet<Value>,
    at_end: EntitySet<Block>,
}

impl<'a> Placement<'a> {
    fn new(
        b: &'a Builder<'a>,
        cfg: &'a Cfg,
        warp_size: u32,
        waits_for: WaitsFor,
        divergent: EntitySet<Block>,
    ) -> Self {
        Placement {
            f: b.f,
            cfg,
            hazards: Hazards::new(b, cfg, warp_size),
            waits_for,
            divergent,
            upcoming: SecondaryMap::new(),
            on_entry: SecondaryMap::new(),
            before: EntitySet::new(),
            at_end: EntitySet::new(),
        }
    }

    /// Lets points move up out of loops and out of divergent code. A subgroup barrier has to: behind a branch, it
    /// would miss the lanes that have gone the other way.
    fn look_ahead(&mut self) {
        let f = self.f;
        let cfg = self.cfg;
        let loops = Loops::new(cfg);
        let before_barrier = accesses_ahead(f, cfg, |_| true);
        let before_join = accesses_ahead(f, cfg, |block| self.divergent.contains(block));
        for &block in &cfg.order {
            let may_part = f.blocks[block].exit.condition().is_some();
            let loses_lanes = may_part && self.waits_for == WaitsFor::ActiveLanes;
            for &next in &cfg.successors[block] {
                if loops.is_header(next) && !cfg.goes_backwards(block, next) {
                    self.upcoming[block].extend(&before_barrier[next]);
                } else if loses_lanes || !self.divergent.contains(block) {
                    self.upcoming[block].extend(&before_join[next]);
                }
            }
        }
    }

    /// Points are only ever added, and the sets only grow, so this takes about one sweep for each level of loops.
    fn place(&mut self) {
        let mut is_stable = false;
        while !is_stable {
            is_stable = true;
            for &block in &self.cfg.order {
                let on_exit = self.walk(block);
                for &next in &self.cfg.successors[block] {
                    let has_grown = self.on_entry[next].extend(&on_exit);
                    // A later block is still to be walked in this sweep.
                    if has_grown && self.cfg.goes_backwards(block, next) {
                        is_stable = false;
                    }
                }
            }
        }
    }

    /// Adds the points that a block needs. Returns the accesses that it leaves unordered for some lane.
    fn walk(&mut self, block: Block) -> AccessSet {
        let stops_all = matches!(self.waits_for, WaitsFor::Everyone(_)) || !self.divergent.contains(block);
        // What is unordered for the lanes in this block, and what is so only for those that pass it by.
        let mut unordered = self.on_entry[block].clone();
        let mut missed = AccessSet::default();
        let mut wait = |unordered: &mut AccessSet, stops_all: bool| {
            if stops_all {
                missed = AccessSet::default();
            } else {
                missed.extend(unordered);
            }
            *unordered = AccessSet::default();
        };
        for &value in &self.f.blocks[block].code {
            if orders_the_warp(self.f, value) {
                wait(&mut unordered, true);
            } else if self.f.op(value) == Op::Warp(Warp::Sync(Lanes::Converged)) {
                wait(&mut unordered, stops_all);
            } else if let Some(kind) = Kind::of(self.f.op(value)) {
                let access = AccessSet::of(kind, value);
                if self.before.contains(value) || self.hazards.between(&unordered, &access) {
                    self.before.insert(value);
                    wait(&mut unordered, stops_all);
                }
                unordered.extend(&access);
            }
        }
        if self.at_end.contains(block) || self.hazards.between(&unordered, &self.upcoming[block]) {
            self.at_end.insert(block);
            wait(&mut unordered, stops_all);
        }
        unordered.extend(&missed);
        unordered
    }
}

/// For each block, the accesses that may come before the next barrier, on ways that keep to the blocks that pass a
/// test.
fn accesses_ahead(f: &Function, cfg: &Cfg, passes: impl Fn(Block) -> bool) -> SecondaryMap<Block, AccessSet> {
    let mut ahead: SecondaryMap<Block, AccessSet> = SecondaryMap::new();
    let mut has_grown = true;
    while has_grown {
        has_grown = false;
        for &block in cfg.order.iter().rev().filter(|&&block| passes(block)) {
            let code = &f.blocks[block].code;
            let barrier = code.iter().position(|&value| orders_the_warp(f, value));
            let mut found = AccessSet::default();
            for &value in &code[..barrier.unwrap_or(code.len())] {
                if let Some(kind) = Kind::of(f.op(value)) {
                    found.extend(&AccessSet::of(kind, value));
                }
            }
            if barrier.is_none() {
                for &next in &cfg.successors[block] {
                    found.extend(&ahead[next]);
                }
            }
            has_grown |= ahead[block].extend(&found);
        }
    }
    ahead
}

/// Shuffles and votes are not among these: on subgroups they order no memory.
fn orders_the_warp(f: &Function, value: Value) -> bool {
    match f.op(value) {
        Op::Barrier | Op::Warp(Warp::Await) => true,
        Op::Warp(Warp::Sync(Lanes::Masked | Lanes::Aligned)) => {
            f.as_constant(f.args(value)[0]) == Some(ALL_LANES)
        }
        _ => false,
    }
}

/// For the direct form without subgroups, once [`linearise`] has led the whole block to each point.
pub fn points_to_barriers(f: &mut Function) {
    replace_points(f, |b| b.barrier());
}

/// For the scheduled form.
pub fn points_to_pauses(f: &mut Function) {
    replace_points(f, pauses::converge);
}

fn replace_points(f: &mut Function, replacement: fn(&mut Builder)) {
    rewrite(f, |b, value| {
        if b.f.op(value) != Op::Lockstep {
            return None;
        }
        replacement(b);
        Some(Vec::new())
    });
}
