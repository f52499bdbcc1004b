//! The *tail* of an early exit is the code that a thread still runs after it. Each exit gets a tail to itself.

use cranelift_entity::EntitySet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::exits::EarlyExit;
use crate::analysis::Cfg;
use crate::ir::{Block, Exit, Function, Instruction, Op, Value};
use crate::passes::Declined;

/// Copies may hold as many instructions as the function, and this many more.
const SPARE_INSTRUCTIONS: usize = 256;

pub fn only_returns(f: &Function, block: Block) -> bool {
    f.blocks[block].code.is_empty() && matches!(f.blocks[block].exit, Exit::Return)
}

/// The blocks that each exit leads through, beginning with its stand-in. Copies a tail that is shared.
///
/// A tail runs as soon as its thread leaves, and so apart from lanes that leave elsewhere or later. This declines where
/// they would have met.
pub fn private_tails(
    f: &mut Function,
    staying: &Cfg,
    exits: &mut [EarlyExit],
) -> Result<Vec<Vec<Block>>, Declined> {
    let mut taken = EntitySet::new();
    taken.extend(staying.order.iter().copied());
    let mut budget = f.values.len() + SPARE_INSTRUCTIONS;
    let mut tails = Vec::new();
    for exit in exits.iter_mut() {
        let mut blocks = blocks_from(f, exit.edge.target);
        let is_shared = blocks.iter().any(|&block| taken.contains(block));
        if f.any_in(&blocks, |op| op.is_warp() || (is_shared && op == Op::Lockstep)) {
            return Err(Declined("lanes that exit early may still meet others"));
        }
        if is_shared {
            let size = blocks.len() + f.code_of(&blocks).count();
            budget = budget.checked_sub(size).ok_or(Declined("too much code is shared by early exits"))?;
            blocks = copy(f, &blocks);
            exit.edge.target = blocks[0];
        }
        taken.extend(blocks.iter().copied());
        tails.push([&[exit.stand_in], &blocks[..]].concat());
    }
    Ok(tails)
}

/// `start` and what it reaches, short of the blocks that only return.
fn blocks_from(f: &Function, start: Block) -> Vec<Block> {
    let mut blocks = Vec::new();
    let mut seen = FxHashSet::default();
    let mut work = vec![start];
    while let Some(block) = work.pop() {
        if !only_returns(f, block) && seen.insert(block) {
            blocks.push(block);
            work.extend(f.blocks[block].exit.edges().iter().map(|edge| edge.target));
        }
    }
    blocks
}

/// Gives the copies in the same order. No value of these blocks may be used outside them.
fn copy(f: &mut Function, blocks: &[Block]) -> Vec<Block> {
    let mut new_blocks = FxHashMap::default();
    let mut new_values = FxHashMap::default();
    for &block in blocks {
        let mut data = f.blocks[block].clone();
        for value in data.parameters.iter_mut().chain(&mut data.code) {
            let instruction = f.values[*value].clone();
            let new = f.values.push(instruction);
            new_values.insert(std::mem::replace(value, new), new);
        }
        new_blocks.insert(block, f.blocks.push(data));
    }
    let renamed = |value: Value| new_values.get(&value).copied().unwrap_or(value);
    let copies: Vec<_> = blocks.iter().map(|block| new_blocks[block]).collect();
    for &block in &copies {
        let data = &mut f.blocks[block];
        for &value in &data.code {
            let Instruction { args, .. } = &mut f.values[value];
            for arg in args.iter_mut() {
                *arg = renamed(*arg);
            }
        }
        data.exit.replace_uses(renamed);
        for edge in data.exit.edges_mut() {
            edge.target = new_blocks.get(&edge.target).copied().unwrap_or(edge.target);
        }
    }
    copies
}
