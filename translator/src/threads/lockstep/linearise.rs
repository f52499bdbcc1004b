//! Leads a whole warp or block to each *point* in divergent code, by if-conversion. A point is an [`Op::Lockstep`], or
//! a warp instruction that [`crate::threads::meetings`] has shown to meet converged lanes only.
//!
//! A *region* is the divergent blocks before one join. If it holds a point, its blocks are laid in a row that all
//! threads walk, each running only the blocks that it would have gone to. The points stand between the guards. A loop
//! with a point repeats while any thread would; any other stays as it is, behind one guard.

use std::collections::BTreeMap;

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Cfg, Divergence, Loops};
use crate::ir::{Block, Builder, Edge, Exit, Function, Op, Type, Value, Variable, Warp};
use crate::passes::{reducible, simplify, ssa};
use crate::threads::vote::{self, Ballot};
use crate::threads::uniformity::{Level, Uniformity};
use crate::threads::{holds, mute};

#[derive(Default)]
struct Region {
    /// In [`Loops::nested_order`].
    blocks: Vec<Block>,
    /// The uniform blocks that lead into it.
    entries: Vec<Block>,
    /// The join's uniform parameters, by position, with the value that every way through the region passes.
    agreed: Vec<(usize, Value)>,
}

fn is_point(op: Op) -> bool {
    matches!(op, Op::Lockstep | Op::Warp(_))
}

/// Fails if such a region holds a barrier, or a peek at a meeting of another block. The function is then of no use.
pub fn linearise(f: &mut Function, level: Level) -> Option<()> {
    if !holds(f, is_point) {
        return Some(());
    }
    let uniformity = Uniformity::new(f, level);
    let cfg = Cfg::new(f);
    let loops = Loops::new(&cfg);
    let mut divergence = uniformity.divergence(f, &cfg);
    let has_point = |blocks: &[Block]| f.code_of(blocks).any(|value| is_point(f.op(value)));
    let mut regions = regions(f, &cfg, &loops, &mut divergence);
    regions.retain(|_, region| has_point(&region.blocks));
    if regions.is_empty() {
        return Some(());
    }
    let escaping = values_used_beyond_their_blocks(f, &cfg);
    let is_obstacle = |value| match f.op(value) {
        Op::Warp(Warp::Meet(_)) => escaping.contains(value),
        op => op == Op::Barrier,
    };
    if regions.values().any(|region| f.code_of(&region.blocks).any(is_obstacle)) {
        return None;
    }
    let mut voting_loops = EntitySet::new();
    for &header in loops.headers.iter().filter(|&&header| divergence.blocks.contains(header)) {
        voting_loops.extend(has_point(&loops.members[header]).then_some(header));
    }

    let variables = ssa::parameters_to_variables(f);
    let ballot = (level == Level::Block && !voting_loops.is_empty()).then(|| Ballot::new(f));
    let mut row = Row {
        next: f.variables.push(Type::I32),
        b: Builder::new(f, cfg.order[0]),
        loops: &loops,
        divergence: &divergence,
        escaping,
        voting_loops,
        ballot,
    };
    for (join, region) in regions {
        row.lay_out(&region);
        if let Some(join) = join {
            // Set under the guards, these would look divergent.
            region.agreed.iter().for_each(|&(position, value)| row.b.set(variables[join][position], value));
            row.b.finish(Exit::jump(join), join);
        }
    }
    if let Some(ballot) = ballot {
        let first = row.b.start_anew();
        ballot.start(&mut row.b);
        row.b.finish(Exit::jump(first), first);
    }
    ssa::repair(f);
    simplify::simplify(f);
    reducible::make_reducible(f);
    Some(())
}

fn values_used_beyond_their_blocks(f: &Function, cfg: &Cfg) -> EntitySet<Value> {
    let mut home = SecondaryMap::new();
    let mut escaping = EntitySet::new();
    for &block in &cfg.order {
        f.blocks[block].code.iter().for_each(|&value| home[value] = Some(block));
        escaping.extend(f.uses_in(&[block]).filter(|&used| home[used] != Some(block)));
    }
    escaping
}

/// By their joins; that of the flow which only ends has none.
fn regions(
    f: &Function,
    cfg: &Cfg,
    loops: &Loops,
    divergence: &mut Divergence,
) -> BTreeMap<Option<Block>, Region> {
    let mut regions: BTreeMap<_, Region> = BTreeMap::new();
    for block in loops.nested_order(cfg) {
        let edges = f.blocks[block].exit.edges();
        if !divergence.exits.contains(block) {
            for edge in edges {
                if divergence.blocks.contains(edge.target) {
                    regions.entry(divergence.join(edge.target)).or_default().entries.push(block);
                }
            }
            continue;
        }
        let join = divergence.join(block);
        let region = regions.entry(join).or_default();
        if divergence.blocks.contains(block) {
            region.blocks.push(block);
        } else {
            region.entries.push(block);
        }
        if let Some(edge) = edges.iter().find(|edge| Some(edge.target) == join) {
            let parameters = &f.blocks[edge.target].parameters;
            let args = edge.args.iter().copied().enumerate();
            region.agreed =
                args.filter(|&(position, _)| !divergence.values.contains(parameters[position])).collect();
        }
    }
    regions
}

struct Row<'a> {
    b: Builder<'a>,
    loops: &'a Loops,
    divergence: &'a Divergence,
    /// The number of the block that a thread runs next.
    next: Variable,
    escaping: EntitySet<Value>,
    /// The divergent loops that hold a point.
    voting_loops: EntitySet<Block>,
    ballot: Option<Ballot>,
}

impl Row<'_> {
    /// Leaves the builder at the row's end.
    fn lay_out(&mut self, region: &Region) {
        let start = self.b.f.new_block();
        let members: FxHashSet<Block> = region.blocks.iter().copied().collect();
        for &entry in &region.entries {
            // A uniform branch enters the region by one edge only.
            let is_uniform = !self.divergence.exits.contains(entry);
            self.redirect(entry, start, |target| is_uniform && !members.contains(&target));
        }
        self.b.block = start;

        // The header of each voting loop around this place, and where its part of the row starts.
        let mut open: Vec<(Block, Block)> = Vec::new();
        for &block in &region.blocks {
            while let Some((header, start)) = open.pop_if(|(header, _)| !self.loops.contains(*header, block))
            {
                self.repeat_for_any(header, start);
            }
            if self.voting_loops.contains(block) {
                let start = self.b.f.new_block();
                self.b.finish(Exit::jump(start), start);
                open.push((block, start));
            }
            let loops = self.loops;
            let is_kept = |&header: &Block| members.contains(&header) && !self.voting_loops.contains(header);
            let kept_loop = loops.around(block).take_while(is_kept).last();
            if kept_loop.is_none_or(|header| header == block) {
                self.guard(block);
            }
            self.redirect(block, self.b.block, |target| {
                kept_loop.is_some_and(|header| loops.contains(header, target))
            });
        }
        while let Some((header, start)) = open.pop() {
            self.repeat_for_any(header, start);
        }
    }

    fn goes_to(&mut self, block: Block) -> Value {
        let next = self.b.get(self.next);
        self.b.eq(next, block.index() as u64)
    }

    /// Appends a block to the row, with a guard for each stretch between its points.
    fn guard(&mut self, block: Block) {
        let code = std::mem::take(&mut self.b.f.blocks[block].code);
        let exchanges = code.iter().any(|&value| matches!(self.b.f.op(value), Op::Warp(_)));
        let runs = self.goes_to(block);
        let mut stretch = Vec::new();
        let mut in_stretch = FxHashSet::default();
        let mut unguarded = FxHashMap::default();
        for value in code {
            let f = &mut *self.b.f;
            for index in 0..f.args(value).len() {
                let arg = f.args(value)[index];
                f.values[value].args[index] = unguarded.get(&arg).copied().unwrap_or(arg);
            }
            let op = f.op(value);
            let follows_stretch = f.args(value).iter().any(|arg| in_stretch.contains(arg));
            // Between the many peeks of one meeting, guards would cost more than the arithmetic that they spare.
            let is_for_all = exchanges && f.is_harmless(value) && !follows_stretch;
            if !is_point(op) && !is_for_all {
                in_stretch.insert(*stretch.push_mut(value));
                continue;
            }
            if !is_for_all && !stretch.is_empty() {
                self.b.when(runs, |b| b.f.blocks[b.block].code.append(&mut stretch));
                in_stretch.clear();
            }
            mute(&mut self.b, value, runs);
            if self.escaping.contains(value) {
                unguarded.insert(value, self.copy_under_guard(value, &mut stretch));
            } else {
                self.b.f.blocks[self.b.block].code.push(value);
            }
        }
        self.b.f.blocks[block].code = stretch;
        let after = self.b.f.new_block();
        self.b.finish(Exit::branch(runs, block, after), after);
    }

    /// All threads compute a value, but only those that run its block may take it on: one that has left a loop keeps
    /// that of its last iteration. Gives the value that all compute.
    fn copy_under_guard(&mut self, value: Value, stretch: &mut Vec<Value>) -> Value {
        let b = &mut self.b;
        let instruction = b.f.values[value].clone();
        let variable = b.f.variables.push(instruction.ty);
        let for_all = b.f.values.push(instruction);
        b.f.blocks[b.block].code.push(for_all);
        b.set(variable, for_all);
        b.f.values[value].op = Op::Get(variable);
        b.f.values[value].args.clear();
        stretch.push(value);
        for_all
    }

    /// Makes a block's edges, except those that stay, note their target and lead to `onward`.
    fn redirect(&mut self, block: Block, onward: Block, stays: impl Fn(Block) -> bool) {
        let f = &mut *self.b.f;
        let mut exit = std::mem::take(&mut f.blocks[block].exit);
        let mut note = |number: u64| {
            let stub = f.new_block();
            let mut b = Builder::new(f, stub);
            b.set(self.next, number);
            b.finish(Exit::jump(onward), onward);
            Edge::from(stub)
        };
        for edge in exit.edges_mut().iter_mut().filter(|edge| !stays(edge.target)) {
            *edge = note(edge.target.index() as u64);
        }
        if let Exit::Return = exit {
            exit = Exit::Jump(note(u64::MAX));
        }
        f.blocks[block].exit = exit;
    }

    fn repeat_for_any(&mut self, header: Block, start: Block) {
        let repeats = self.goes_to(header);
        let any_repeats = vote::any(&mut self.b, self.ballot, repeats);
        let after = self.b.f.new_block();
        self.b.finish(Exit::branch(any_repeats, start, after), after);
    }
}
