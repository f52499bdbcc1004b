//! An *early exit* is a way of a branch on thread-dependent data that leads to no convergent operation, although the
//! other way does.

use cranelift_entity::EntitySet;

use crate::analysis::{Cfg, Source};
use crate::ir::{Block, Edge, Exit, Function, Value};
use crate::threads::convergent::Convergent;

pub struct EarlyExit {
    pub from: Block,
    pub edge: Edge,
    /// An empty block that stands in the edge's place, and leads where the other threads go.
    pub stand_in: Block,
}

/// Takes every early exit out of the graph.
pub fn detach(
    f: &mut Function,
    cfg: &Cfg,
    convergent: Convergent,
    source: impl Fn(&Function, Value) -> Source,
) -> Vec<EarlyExit> {
    let has_convergent = |&block: &Block| f.any_in(&[block], |op| convergent.includes(op));
    let before_convergent = cfg.reaching(cfg.order.iter().copied().filter(has_convergent));
    // A guess, which the analysis that follows confirms or refutes; one sweep is enough for it.
    let mut varying = EntitySet::new();
    varying.extend(f.values.keys().filter(|&value| source(f, value) == Source::Divergent));

    let mut exits = Vec::new();
    for &block in &cfg.order {
        spread(f, block, &mut varying, &source);
        let Exit::Branch(condition, edges) = &f.blocks[block].exit else { continue };
        let [first_stays, second_stays] =
            edges.each_ref().map(|edge| before_convergent.contains(edge.target));
        if first_stays != second_stays && varying.contains(*condition) {
            let leaving = if first_stays { 1 } else { 0 };
            exits.push(detach_edge(f, block, leaving));
        }
    }
    exits
}

/// Adds the values that a block computes from varying ones, and the parameters to which it passes any.
fn spread(
    f: &Function,
    block: Block,
    varying: &mut EntitySet<Value>,
    source: impl Fn(&Function, Value) -> Source,
) {
    for value in f.code_of(&[block]) {
        if f.args(value).iter().any(|&arg| varying.contains(arg)) && source(f, value) == Source::AsOperands {
            varying.insert(value);
        }
    }
    for (arg, parameter) in f.passed_from(&[block]) {
        if varying.contains(arg) {
            varying.insert(parameter);
        }
    }
}

/// Both ways then join at once, or else a loop that has lost its only exit would have two latches and no join.
fn detach_edge(f: &mut Function, from: Block, leaving: usize) -> EarlyExit {
    let stand_in = f.new_block();
    let join = f.new_block();
    let edges = f.blocks[from].exit.edges_mut();
    let staying_edge = std::mem::replace(&mut edges[1 - leaving], join.into());
    let edge = std::mem::replace(&mut edges[leaving], stand_in.into());
    f.blocks[stand_in].exit = Exit::jump(join);
    f.blocks[join].exit = Exit::Jump(staying_edge);
    EarlyExit { from, edge, stand_in }
}
