//! Gives every cycle one entry, and bounds how deep loops nest.
//!
//! A cycle with several entries gets a new header, which every edge to those entries now leads to, and which
//! goes on by a number that the edge sets. No code is copied. Cycles are found as strongly connected
//! components, and then again within each without its header.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::ssa;
use crate::analysis::Cfg;
use crate::ir::{Block, Builder, Exit, Function, Type, Variable};

/// A loop this deep takes over the loops inside it. That keeps this pass linear, and structured nesting far
/// below both SPIR-V's limit of 1023 and the 80 levels past which lavapipe ignores conditions.
pub const DEEPEST_LOOP: usize = 16;

/// With more entries at one hub, the values that pass it go in registers. That is linear, but hides them from folding.
const FEW_ENTRIES: usize = 8;

pub fn make_reducible(f: &mut Function) {
    if !hubs(&Cfg::new(f)).is_empty() {
        let parameters = ssa::parameters_to_variables(f);
        let cfg = Cfg::new(f);
        let hubs = hubs(&cfg);
        let first_added = f.blocks.next_key();
        for entries in &hubs {
            add_hub(f, &cfg, &parameters, entries);
        }
        if hubs.iter().any(|entries| entries.len() > FEW_ENTRIES) {
            ssa::repair_with_registers(f, first_added);
        } else {
            ssa::repair(f);
        }
    }
}

/// The sets of blocks that must share a header.
fn hubs(cfg: &Cfg) -> Vec<Vec<Block>> {
    let mut hubs = Vec::new();
    let mut finder = Components { cfg, region: SecondaryMap::new(), regions: 1 };
    let mut work = vec![(cfg.order.clone(), 1)];
    while let Some((blocks, depth)) = work.pop() {
        for cycle in finder.cycles(&blocks) {
            let is_entry = |block: Block| {
                cfg.predecessors[block].iter().any(|&from| {
                    finder.region[from] != finder.region[block]
                        || (depth == DEEPEST_LOOP && cfg.goes_backwards(from, block))
                })
            };
            let (entries, inside): (Vec<_>, Vec<_>) = cycle.into_iter().partition(|&block| is_entry(block));
            // The entries keep their region, which tells the next search not to pass through them.
            let region = finder.new_region();
            for &block in &inside {
                finder.region[block] = region;
            }
            if depth < DEEPEST_LOOP {
                work.push((inside, depth + 1));
            }
            hubs.extend((entries.len() > 1).then_some(entries));
        }
    }
    hubs
}

/// Kosaraju's algorithm for strongly connected components, within one region of blocks at a time.
struct Components<'a> {
    cfg: &'a Cfg,
    region: SecondaryMap<Block, usize>,
    regions: usize,
}

impl Components<'_> {
    fn new_region(&mut self) -> usize {
        self.regions += 1;
        self.regions
    }

    /// Splits a whole region into components, each a new region, and returns those that hold a cycle.
    fn cycles(&mut self, blocks: &[Block]) -> Vec<Vec<Block>> {
        let Some(whole) = blocks.first().map(|&first| self.region[first]) else { return Vec::new() };
        let mut cycles = Vec::new();
        for root in self.postorder(blocks, whole).into_iter().rev() {
            let region = self.new_region();
            let mut members = Vec::new();
            let mut work = vec![root];
            while let Some(block) = work.pop() {
                if self.region[block] == whole {
                    self.region[block] = region;
                    members.push(block);
                    work.extend(&self.cfg.predecessors[block]);
                }
            }
            if members.len() > 1 || (members.len() == 1 && self.cfg.successors[root].contains(&root)) {
                cycles.push(members);
            }
        }
        cycles
    }

    fn postorder(&self, blocks: &[Block], region: usize) -> Vec<Block> {
        let mut seen = rustc_hash::FxHashSet::default();
        let mut order = Vec::new();
        let mut work: Vec<_> = blocks.iter().map(|&block| (block, false)).collect();
        while let Some((block, is_done)) = work.pop() {
            if is_done {
                order.push(block);
            } else if self.region[block] == region && seen.insert(block) {
                work.push((block, true));
                work.extend(self.cfg.successors[block].iter().map(|&next| (next, false)));
            }
        }
        order
    }
}

fn add_hub(f: &mut Function, cfg: &Cfg, parameters: &SecondaryMap<Block, Vec<Variable>>, entries: &[Block]) {
    let hub = f.new_block();
    let choice = f.variables.push(Type::I32);
    // The entries' parameters pass the hub in variables that they share; otherwise every edge to the hub
    // would carry those of all entries.
    let mut pool: FxHashMap<(Type, usize), Variable> = FxHashMap::default();
    let mut shared_variables = Vec::new();
    for (index, &own) in entries.iter().flat_map(|&entry| parameters[entry].iter().enumerate()) {
        let ty = f.variables[own];
        pool.entry((ty, index)).or_insert_with(|| *shared_variables.push_mut(f.variables.push(ty)));
    }
    let carry = |b: &mut Builder, entry: Block, is_arriving: bool| {
        for (index, &own) in parameters[entry].iter().enumerate() {
            let shared = pool[&(b.f.variables[own], index)];
            let (from, to) = if is_arriving { (own, shared) } else { (shared, own) };
            let value = b.get(from);
            b.set(to, value);
        }
    };

    let mut departures = Vec::new();
    for (number, &entry) in (0_u64..).zip(entries) {
        // A block that edges from inside and outside the cycle shared would be a second way in.
        for &from in &cfg.predecessors[entry] {
            let arrival = f.new_block();
            let edges = f.blocks[from].exit.edges_mut().iter_mut();
            for edge in edges.filter(|edge| edge.target == entry) {
                edge.target = arrival;
            }
            let mut b = Builder::new(f, arrival);
            // One that is not set would seem to be live all around any outer loop.
            for &variable in &shared_variables {
                b.set(variable, 0);
            }
            carry(&mut b, entry, true);
            b.set(choice, number);
            b.finish(Exit::jump(hub), hub);
        }
        let departure = *departures.push_mut(f.new_block());
        let mut b = Builder::new(f, departure);
        carry(&mut b, entry, false);
        b.finish(Exit::jump(entry), entry);
    }
    let mut b = Builder::new(f, hub);
    let number = b.get(choice);
    b.dispatch(number, &departures);
}
