//! Which values may differ between the threads of a block, and which blocks not all of them run together.
//!
//! Divergence spreads from the values that the caller names to the values that use them, from a condition to
//! the blocks before its branch's immediate post-dominator, and from those to what they define. A loop
//! whose header diverges does so as a whole, since its threads are then in different iterations.
//!
//! With other sources the same spread answers other questions, such as which loops a read can keep going.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Cfg, Dominators, Loops};
use crate::ir::{Block, Edge, Function, Op, Value};

/// Whether the result of an instruction, or an input, may differ between threads.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Divergent,
    /// If an operand does, or its block is divergent.
    AsOperands,
    /// Not even then.
    AlwaysUniform,
    /// Only if its block is divergent: the threads that run it together get one result, whatever their operands.
    UniformIfConverged,
}

#[derive(Clone, Copy)]
enum Item {
    Value(Value),
    Block(Block),
    /// The threads that leave a block may not be all, or may not take the same edge.
    Exit(Block),
}

pub struct Divergence {
    pub values: EntitySet<Value>,
    pub blocks: EntitySet<Block>,
    pub exits: EntitySet<Block>,
    post_dominators: Dominators,
    /// For a divergent block, a post-dominator before which none is uniform.
    skip: SecondaryMap<Block, Option<Block>>,
    /// Stands after every return.
    end: Block,
}

impl Divergence {
    pub fn new(f: &Function, cfg: &Cfg, loops: &Loops, source: impl Fn(Value) -> Source) -> Divergence {
        let end = Block::new(f.blocks.len());
        let mut result = Divergence {
            values: EntitySet::new(),
            blocks: EntitySet::new(),
            exits: EntitySet::new(),
            post_dominators: post_dominators(cfg, loops, end),
            skip: SecondaryMap::new(),
            end,
        };
        let users = users(f, cfg);
        let mut first_divergent_edge: SecondaryMap<Block, Option<&Edge>> = SecondaryMap::new();
        let mut work: Vec<_> =
            f.values.keys().filter(|&value| source(value) == Source::Divergent).map(Item::Value).collect();
        while let Some(item) = work.pop() {
            match item {
                Item::Value(value)
                    if matches!(source(value), Source::Divergent | Source::AsOperands)
                        && result.values.insert(value) =>
                {
                    work.extend(&users[value]);
                }
                Item::Block(block) if result.blocks.insert(block) => {
                    result.skip[block] = result.post_dominators.parent[block];
                    let data = &f.blocks[block];
                    for &value in data.parameters.iter().chain(&data.code) {
                        if source(value) != Source::AlwaysUniform && result.values.insert(value) {
                            work.extend(&users[value]);
                        }
                    }
                    work.extend(loops.members[block].iter().map(|&member| Item::Block(member)));
                    work.push(Item::Exit(block));
                }
                Item::Exit(block) if result.exits.insert(block) => {
                    for edge in f.blocks[block].exit.edges() {
                        // Threads that meet from different edges differ unless they bring the same value.
                        let first = *first_divergent_edge[edge.target].get_or_insert(edge);
                        let parameters =
                            f.blocks[edge.target].parameters.iter().zip(first.args.iter().zip(&edge.args));
                        work.extend(
                            parameters.filter(|(_, (a, b))| a != b).map(|(&value, _)| Item::Value(value)),
                        );
                        result.diverge_until_join(block, edge.target, &mut work);
                    }
                }
                _ => {}
            }
        }
        result
    }

    /// Marks the post-dominators of `start` that come before the one of `branch`.
    fn diverge_until_join(&mut self, branch: Block, start: Block, work: &mut Vec<Item>) {
        let join = self.post_dominators.parent[branch].unwrap_or(self.end);
        let mut block = self.first_uniform(start);
        while !self.post_dominators.dominates(block, join) {
            work.push(Item::Block(block));
            self.skip[block] = self.post_dominators.parent[block];
            block = self.first_uniform(block);
        }
    }

    fn first_uniform(&mut self, mut block: Block) -> Block {
        while let Some(next) = self.skip[block] {
            // Halves the path, so that walking it again is cheap.
            self.skip[block] = self.skip[next].or(Some(next));
            block = next;
        }
        block
    }

    /// The block in which all the threads that leave `block` are together again, unless they end first.
    pub fn join(&mut self, block: Block) -> Option<Block> {
        let after = self.post_dominators.parent[block]?;
        Some(self.first_uniform(after)).filter(|&join| join != self.end)
    }
}

/// Pairs that lead from each [`Op::Save`] to each [`Op::Restore`] of its register, by way of the register's first
/// `Save`.
pub fn flows_through_registers(f: &Function, cfg: &Cfg) -> Vec<(Value, Value)> {
    let mut first_saves = FxHashMap::default();
    let mut flows = Vec::new();
    for value in f.code_of(&cfg.order) {
        if let Op::Save(register) = f.op(value) {
            flows.push((value, *first_saves.entry(register).or_insert(value)));
        }
    }
    for value in f.code_of(&cfg.order) {
        if let Op::Restore(register) = f.op(value) {
            flows.extend(first_saves.get(&register).map(|&save| (save, value)));
        }
    }
    flows
}

fn users(f: &Function, cfg: &Cfg) -> SecondaryMap<Value, SmallVec<[Item; 2]>> {
    let mut users: SecondaryMap<Value, SmallVec<_>> = SecondaryMap::new();
    for (from, to) in flows_through_registers(f, cfg) {
        users[from].push(Item::Value(to));
    }
    for &block in &cfg.order {
        let data = &f.blocks[block];
        for &value in &data.code {
            for &arg in f.args(value) {
                users[arg].push(Item::Value(value));
            }
        }
        for condition in data.exit.condition().into_iter() {
            users[condition].push(Item::Exit(block));
        }
        for edge in data.exit.edges() {
            for (&arg, &parameter) in edge.args.iter().zip(&f.blocks[edge.target].parameters) {
                users[arg].push(Item::Value(parameter));
            }
        }
    }
    users
}

/// A loop from which no way leads to a return, or to another such loop, is given one from each of its latches.
fn post_dominators(cfg: &Cfg, loops: &Loops, end: Block) -> Dominators {
    let mut last: SmallVec<_> =
        cfg.order.iter().copied().filter(|&block| cfg.successors[block].is_empty()).collect();
    let mut can_end = cfg.reaching(last.iter().copied());
    for &header in loops.headers.iter().rev().filter(|&&header| loops.around(header).nth(1).is_none()) {
        if !can_end.contains(header) {
            last.extend(Loops::latches(cfg, header));
            cfg.add_reaching(&mut can_end, header);
        }
    }
    let reversed =
        Cfg::search(end, |block| if block == end { last.clone() } else { cfg.predecessors[block].clone() });
    Dominators::new(&reversed)
}
