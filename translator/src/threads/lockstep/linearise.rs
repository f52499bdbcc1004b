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
use crate::passes::{Declined, ssa};
use crate::threads::convergent::mask_off;
use crate::threads::guarded::Guarded;
use crate::threads::uniformity::{Level, Uniformity};
use crate::threads::vote::{self, BlockVote};

/// In the place of a block's number, for a thread that has returned.
const NO_BLOCK: u64 = u64::MAX;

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
    op == Op::Lockstep || op.is_warp()
}

/// Tells whether any point was in divergent code.
pub fn linearise(f: &mut Function, level: Level) -> Result<bool, Declined> {
    if !f.contains(is_point) {
        return Ok(false);
    }
    let uniformity = Uniformity::new(f, level);
    let cfg = Cfg::new(f);
    let loops = Loops::new(&cfg);
    let mut divergence = uniformity.divergence(f, &cfg);
    let mut regions = regions(f, &cfg, &loops, &mut divergence);
    regions.retain(|_, region| f.any_in(&region.blocks, is_point));
    if regions.is_empty() {
        return Ok(false);
    }
    let escaping = values_used_beyond_their_blocks(f, &cfg);
    for value in regions.values().flat_map(|region| f.code_of(&region.blocks)) {
        if f.op(value) == Op::Barrier {
            return Err(Declined("a barrier is in divergent code"));
        }
        if matches!(f.op(value), Op::Warp(Warp::Meet(_))) && escaping.contains(value) {
            return Err(Declined("a meeting in divergent code is read in another block"));
        }
    }
    let mut voting_loops = EntitySet::new();
    for &header in &loops.headers {
        if divergence.blocks.contains(header) && f.any_in(&loops.members[header], is_point) {
            voting_loops.insert(header);
        }
    }

    let variables = ssa::parameters_to_variables(f);
    let block_vote = (level == Level::Block && !voting_loops.is_empty()).then(|| BlockVote::new(f));
    let mut lineariser = Lineariser {
        next: f.variables.push(Type::I32),
        b: Builder::new(f, cfg.order[0]),
        loops: &loops,
        divergence: &divergence,
        escaping,
        voting_loops,
        block_vote,
    };
    for (join, region) in regions {
        lineariser.lay_out(&region);
        if let Some(join) = join {
            // Set under the guards, these would look divergent.
            for (position, value) in region.agreed {
                lineariser.b.set(variables[join][position], value);
            }
            lineariser.b.finish(Exit::jump(join), join);
        }
    }
    if let Some(block_vote) = block_vote {
        let b = &mut lineariser.b;
        let first = b.start_anew();
        block_vote.initialise(b);
        b.finish(Exit::jump(first), first);
    }
    ssa::repair(f);
    Ok(true)
}

fn values_used_beyond_their_blocks(f: &Function, cfg: &Cfg) -> EntitySet<Value> {
    let mut home = SecondaryMap::new();
    let mut escaping = EntitySet::new();
    for &block in &cfg.order {
        for &value in &f.blocks[block].code {
            home[value] = Some(block);
        }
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

struct Lineariser<'a> {
    b: Builder<'a>,
    loops: &'a Loops,
    divergence: &'a Divergence,
    /// The number of the block that a thread runs next.
    next: Variable,
    escaping: EntitySet<Value>,
    /// The divergent loops that hold a point.
    voting_loops: EntitySet<Block>,
    block_vote: Option<BlockVote>,
}

impl Lineariser<'_> {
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
            // A loop without a point keeps its own edges, and only its header is guarded.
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
        let has_exchange = self.b.f.any_in(&[block], Op::is_warp);
        let code = std::mem::take(&mut self.b.f.blocks[block].code);
        let runs = self.goes_to(block);
        let mut guarded = Guarded::default();
        // The block's own later instructions use what all threads have computed.
        let mut for_all = FxHashMap::default();
        for value in code {
            let f = &mut *self.b.f;
            for arg in &mut f.values[value].args {
                *arg = for_all.get(arg).copied().unwrap_or(*arg);
            }
            // Between the many peeks of one meeting, guards would cost more than the arithmetic that they spare.
            let is_speculated = has_exchange && f.is_harmless(value) && !guarded.defines_any(f.args(value));
            if !is_speculated {
                if !is_point(f.op(value)) {
                    guarded.push(value);
                    continue;
                }
                guarded.flush(&mut self.b, runs);
            }
            mask_off(&mut self.b, value, runs);
            if self.escaping.contains(value) {
                for_all.insert(value, self.copy_under_guard(value, &mut guarded));
            } else {
                self.b.f.blocks[self.b.block].code.push(value);
            }
        }
        // The last stretch stays in the block itself, with its exit.
        self.b.f.blocks[block].code = guarded.into_code();
        let after = self.b.f.new_block();
        self.b.finish(Exit::branch(runs, block, after), after);
    }

    /// All threads compute a value, but only those that run its block may take it on: one that has left a loop keeps
    /// that of its last iteration. Gives the value that all compute.
    fn copy_under_guard(&mut self, value: Value, guarded: &mut Guarded) -> Value {
        let b = &mut self.b;
        let instruction = b.f.values[value].clone();
        let variable = b.f.variables.push(instruction.ty);
        let for_all = b.f.values.push(instruction);
        b.f.blocks[b.block].code.push(for_all);
        b.set(variable, for_all);
        b.f.values[value].op = Op::Get(variable);
        b.f.values[value].args.clear();
        guarded.push(value);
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
            exit = Exit::Jump(note(NO_BLOCK));
        }
        f.blocks[block].exit = exit;
    }

    fn repeat_for_any(&mut self, header: Block, start: Block) {
        let repeats = self.goes_to(header);
        let any_repeats = vote::any(&mut self.b, self.block_vote, repeats);
        let after = self.b.f.new_block();
        self.b.finish(Exit::branch(any_repeats, start, after), after);
    }
}
