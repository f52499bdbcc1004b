//! Folds constants, shares equal computations, and removes dead code and needless blocks.

use std::hash::BuildHasher;

use cranelift_entity::EntitySet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::ssa;
use crate::analysis::{Cfg, Dominators};
use crate::ir::{Block, Builder, Class, Edge, Exit, Function, Op, Unary, Value, Values, rewrite};

/// A round can uncover work for the next; the bound keeps the time linear.
const ROUNDS: usize = 4;

pub fn simplify(f: &mut Function) {
    for _ in 0..ROUNDS {
        f.compact();
        ssa::remove_idle_parameters(f);
        rewrite(f, |b, value| {
            let instruction = b.f.values[value].clone();
            b.fold(instruction.op, instruction.ty, &instruction.args).map(|folded| vec![folded])
        });
        share_equal_values(f);
        remove_dead_code(f);
        let reshaped = simplify_exits(f);
        if !(ssa::remove_idle_parameters(f) | merge_blocks(f) | reshaped) {
            return;
        }
    }
    remove_dead_code(f);
}

fn share_equal_values(f: &mut Function) {
    let dominators = Dominators::new(&Cfg::new(f));
    // In preorder, a value that does not dominate this block dominates no later one either.
    // A hash stands for the instruction, which keeps the table small enough for the cache.
    let mut latest = FxHashMap::with_capacity_and_hasher(f.values.len() / 2, FxBuildHasher);
    let mut changed = false;
    for &block in &dominators.preorder {
        let mut code = std::mem::take(&mut f.blocks[block].code);
        code.retain(|&value| {
            if !f.op(value).is_pure() {
                return true;
            }
            if changed {
                f.resolve_args(value);
            }
            let key = (f.op(value), f.args(value));
            let known = latest.entry(FxBuildHasher.hash_one(key)).or_insert((block, value));
            // What a subgroup operation gives depends on the lanes that run it, and another block may have others.
            let is_of_subgroup = f.op(value).class() == Class::Subgroup;
            let is_in_reach =
                if is_of_subgroup { known.0 == block } else { dominators.dominates(known.0, block) };
            if !is_in_reach || key != (f.op(known.1), f.args(known.1)) {
                *known = (block, value);
            } else if known.1 != value {
                f.alias(value, known.1);
                changed = true;
            }
            known.1 == value
        });
        f.blocks[block].code = code;
    }
    if changed {
        f.resolve_aliases();
    }
}

pub fn remove_dead_code(f: &mut Function) {
    let cfg = Cfg::new(f);
    let mut received: FxHashMap<Value, Values> = FxHashMap::default();
    let mut work: Vec<_> = f.code_of(&cfg.order).filter(|&value| f.op(value).has_effect()).collect();
    work.extend(cfg.order.iter().filter_map(|&block| f.blocks[block].exit.condition()));
    for (arg, parameter) in f.passed_from(&cfg.order) {
        received.entry(parameter).or_default().push(arg);
    }
    let mut live = EntitySet::new();
    while let Some(value) = work.pop() {
        if live.insert(value) {
            work.extend(if f.op(value) == Op::Parameter {
                received.get(&value).map_or(&[][..], |args| args)
            } else {
                f.args(value)
            });
        }
    }
    for &block in &cfg.order {
        f.blocks[block].code.retain(|&value| live.contains(value));
    }
    ssa::retain_parameters(f, &cfg, &live);
}

/// Skips blocks that only jump, and decides the branches that can be. Tells whether any changed.
fn simplify_exits(f: &mut Function) -> bool {
    let mut changed = false;
    // Successors first, so that one step skips a whole chain.
    for block in Cfg::new(f).order.into_iter().rev() {
        let mut exit = std::mem::take(&mut f.blocks[block].exit);
        let edges = exit.edges_mut();
        for index in 0..edges.len() {
            if let Some(onward) = bare_jump(f, edges[index].target)
                && onward.target != edges[index].target
                && !edges.iter().any(|other| ssa::choose_a_matrix(f, onward, other))
            {
                edges[index] = onward.clone();
                changed = true;
            }
        }
        if let Exit::Branch(condition, edges) = &mut exit {
            if f.op(*condition) == Op::Unary(Unary::Not) {
                *condition = f.args(*condition)[0];
                edges.reverse();
            }
            if let Some(holds) = f.as_constant(*condition) {
                exit = Exit::Jump(edges[usize::from(holds == 0)].clone());
            }
            ssa::resolve_twin_edges(&mut Builder::new(f, block), &mut exit);
            changed |= exit.condition().is_none();
        }
        f.blocks[block].exit = exit;
    }
    changed
}

fn bare_jump(f: &Function, block: Block) -> Option<&Edge> {
    let data = &f.blocks[block];
    match &data.exit {
        Exit::Jump(edge) if data.parameters.is_empty() && data.code.is_empty() => Some(edge),
        _ => None,
    }
}

/// Appends each block to its only predecessor, if that goes nowhere else. Tells whether there was any.
fn merge_blocks(f: &mut Function) -> bool {
    let cfg = Cfg::new(f);
    let mut changed = false;
    for &block in &cfg.order {
        while let Exit::Jump(Edge { target, args }) = &f.blocks[block].exit
            && args.is_empty()
            && cfg.predecessors[*target].len() == 1
        {
            let next = *target;
            let data = std::mem::take(&mut f.blocks[next]);
            f.blocks[block].code.extend(data.code);
            f.blocks[block].exit = data.exit;
            changed = true;
        }
    }
    changed
}
