//! Makes one barrier of those that the arms of a divergent branch each have.
//!
//! In PTX, warps may arrive at one barrier from different instructions:
//! `if (leads) { a; bar; b } else { c; bar; d }`. Vulkan needs them at one, which they are in
//! `if (leads) a else c; bar; if (leads) b else d`. That spares the kernel the scheduled form.

use cranelift_entity::EntitySet;

use super::uniformity::Uniformity;
use crate::analysis::Cfg;
use crate::ir::{Block, Builder, Exit, Function, Op, Type, Value};
use crate::passes::{reducible, simplify, ssa};

/// A round joins the first barriers of each branch's arms. The bound keeps the time linear.
const ROUNDS: usize = 8;

/// A barrier, and where it stands.
struct Site {
    block: Block,
    position: usize,
}

pub fn join_twin_barriers(f: &mut Function) {
    for _ in 0..ROUNDS {
        if !join_first_barriers(f) {
            return;
        }
    }
}

/// Tells whether there were any.
fn join_first_barriers(f: &mut Function) -> bool {
    let cfg = Cfg::new(f);
    if f.code_of(&cfg.order).filter(|&value| f.op(value) == Op::Barrier).count() < 2 {
        return false;
    }
    let mut divergence = Uniformity::of_block().divergence(f, &cfg);
    let mut seen = EntitySet::new();
    let mut has_changed = false;
    for &block in &cfg.order {
        if divergence.exits.contains(block)
            && !divergence.blocks.contains(block)
            && let Some(sites) = first_barriers(f, &cfg, block, divergence.join(block), &mut seen)
        {
            join(f, &sites);
            has_changed = true;
        }
    }
    if has_changed {
        ssa::repair(f);
        simplify::simplify(f);
        // A barrier may have been in a loop, which now has a second entry.
        reducible::make_reducible(f);
    }
    has_changed
}

/// The barrier that each way from a branch comes to first, if all come to one of the same number before they meet again.
/// No block is looked at twice in a round, so none has been changed in it.
fn first_barriers(
    f: &Function,
    cfg: &Cfg,
    branch: Block,
    meeting: Option<Block>,
    seen: &mut EntitySet<Block>,
) -> Option<Vec<Site>> {
    let mut sites = Vec::new();
    let mut own = EntitySet::new();
    let mut work = cfg.successors[branch].to_vec();
    while let Some(block) = work.pop() {
        if !own.insert(block) {
            continue;
        }
        if Some(block) == meeting || !seen.insert(block) {
            return None;
        }
        match f.blocks[block].code.iter().position(|&value| f.op(value) == Op::Barrier) {
            Some(position) => sites.push(Site { block, position }),
            None if cfg.successors[block].is_empty() => return None,
            None => work.extend(&cfg.successors[block]),
        }
    }
    let first = f.as_constant(number(f, sites.first()?))?;
    let are_twins = sites.len() > 1 && sites.iter().all(|site| f.as_constant(number(f, site)) == Some(first));
    are_twins.then_some(sites)
}

fn number(f: &Function, site: &Site) -> Value {
    f.args(f.blocks[site.block].code[site.position])[0]
}

/// Each site goes to one new barrier, and from there to what has followed its own.
fn join(f: &mut Function, sites: &[Site]) {
    let common = f.new_block();
    let origin = f.variables.push(Type::I32);
    let barrier = f.blocks[sites[0].block].code[sites[0].position];
    let mut rests = Vec::new();
    for (index, &Site { block, position }) in (0_u64..).zip(sites) {
        let rest = f.new_block();
        f.blocks[rest].code = f.blocks[block].code.drain(position..).skip(1).collect();
        f.blocks[rest].exit = std::mem::replace(&mut f.blocks[block].exit, Exit::jump(common));
        Builder::new(f, block).set(origin, index);
        rests.push(rest);
    }
    f.blocks[common].code.push(barrier);
    let mut b = Builder::new(f, common);
    let index = b.get(origin);
    b.dispatch(index, &rests);
}
