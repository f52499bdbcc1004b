//! Hoists gathers and sinks scatters out of loops, and shares equal gathers. Neither goes into divergent flow.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

use crate::analysis::{Cfg, Divergence, Dominators, Loops};
use crate::ir::{Block, Cooperative, Exit, Function, Op, Value};

/// Gives each edge that leaves a loop a block of its own, for what only that edge needs.
pub fn split_loop_exits(f: &mut Function) {
    let cfg = Cfg::new(f);
    let loops = Loops::new(&cfg);
    for &block in &cfg.order {
        let Some(header) = loops.around(block).next() else { continue };
        let mut exit = std::mem::take(&mut f.blocks[block].exit);
        for edge in exit.edges_mut().iter_mut().filter(|edge| !loops.contains(header, edge.target)) {
            let between = f.new_block();
            f.blocks[between].exit = Exit::Jump(std::mem::replace(edge, between.into()));
        }
        f.blocks[block].exit = exit;
    }
}

struct Placer<'a> {
    cfg: Cfg,
    dominators: Dominators,
    loops: Loops,
    divergence: &'a Divergence,
    /// The block that defines each value. Constants and inputs have none.
    homes: SecondaryMap<Value, Option<Block>>,
}

pub fn move_out_of_loops(f: &mut Function, divergence: &Divergence) {
    let cfg = Cfg::new(f);
    let mut homes = SecondaryMap::new();
    for &block in &cfg.order {
        for value in f.defined_in(block) {
            homes[value] = Some(block);
        }
    }
    let mut placer =
        Placer { dominators: Dominators::new(&cfg), loops: Loops::new(&cfg), cfg, divergence, homes };
    placer.hoist_gathers(f);
    placer.sink_scatters(f);
}

impl Placer<'_> {
    /// The block itself, and then its dominators.
    fn dominators_of(&self, block: Block) -> impl Iterator<Item = Block> {
        std::iter::successors(Some(block), |&block| self.dominators.parent[block])
    }

    /// The first of these blocks that is uniform and in the fewest loops, if those are fewer than around `home`.
    fn less_nested_than(&self, home: Block, blocks: impl Iterator<Item = Block>) -> Option<Block> {
        let depth = |block: &Block| self.loops.around(*block).count();
        let best = blocks.filter(|&block| !self.divergence.blocks.contains(block)).min_by_key(depth);
        best.filter(|best| depth(best) < depth(&home))
    }

    fn hoist_gathers(&mut self, f: &mut Function) {
        let mut latest = FxHashMap::default();
        for block in self.dominators.preorder.clone() {
            for value in std::mem::take(&mut f.blocks[block].code) {
                if !matches!(f.op(value), Op::Cooperative(Cooperative::Gather(_))) {
                    f.blocks[block].code.push(value);
                    continue;
                }
                let key = (f.op(value), f.ty(value), f.args(value).to_vec());
                let is_available = |value: Value, block: Block| {
                    self.homes[value].is_none_or(|home| self.dominators.dominates(home, block))
                };
                if let Some(&equal) = latest.get(&key).filter(|&&equal| is_available(equal, block)) {
                    f.alias(value, equal);
                    continue;
                }
                let has_words = |above: &Block| f.args(value).iter().all(|&word| is_available(word, *above));
                let candidates = self.dominators_of(block).take_while(has_words);
                let home = self.less_nested_than(block, candidates).unwrap_or(block);
                f.blocks[home].code.push(value);
                self.homes[value] = Some(home);
                latest.insert(key, value);
            }
        }
        f.resolve_aliases();
    }

    /// A scatter moves with the extractions of its words.
    fn sink_scatters(&self, f: &mut Function) {
        let is_scatter = |value: &Value| f.op(*value) == Op::Cooperative(Cooperative::Scatter);
        let scatter_behind = |word: Value| f.args(word).first().copied().filter(is_scatter);
        // For each scatter, the last block that dominates all uses of its words.
        let mut needed: SecondaryMap<Value, Option<Block>> = SecondaryMap::new();
        for &block in &self.cfg.order {
            for scatter in f.uses_in(&[block]).filter_map(scatter_behind) {
                let mut candidates = self.dominators_of(needed[scatter].unwrap_or(block));
                needed[scatter] = candidates.find(|&above| self.dominators.dominates(above, block));
            }
        }

        let mut arrivals: SecondaryMap<Block, Vec<Value>> = SecondaryMap::new();
        let mut destinations = SecondaryMap::new();
        let mut moved = EntitySet::new();
        for value in f.code_of(&self.cfg.order) {
            if let (Some(home), Some(needed)) = (self.homes[value], needed[value]) {
                let candidates = self.dominators_of(needed).take_while(|&block| block != home);
                destinations[value] = self.less_nested_than(home, candidates);
            }
            if let Some(destination) = destinations[scatter_behind(value).unwrap_or(value)] {
                arrivals[destination].push(value);
                moved.insert(value);
            }
        }
        for &block in &self.cfg.order {
            f.blocks[block].code.retain(|&value| !moved.contains(value));
            f.blocks[block].code.splice(0..0, arrivals[block].iter().copied());
        }
    }
}
