//! The control-flow graph: the blocks that the entry reaches, and the edges between them.

use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;

use crate::ir::{Block, Function};

pub type Blocks = SmallVec<[Block; 2]>;

#[derive(Default)]
pub struct Cfg {
    /// Reverse postorder: the entry comes first, and only an edge that closes a cycle goes backwards.
    pub order: Vec<Block>,
    /// Each block's place in `order`.
    pub rank: SecondaryMap<Block, u32>,
    /// These list a block once for each edge.
    pub successors: SecondaryMap<Block, Blocks>,
    pub predecessors: SecondaryMap<Block, Blocks>,
    /// The search behind `order`: each block as it was found, with the block it was found from.
    pub discovery: Vec<(Block, Block)>,
}

impl Cfg {
    pub fn new(f: &Function) -> Cfg {
        Cfg::search(f.entry, |block| f.blocks[block].exit.edges().iter().map(|edge| edge.target).collect())
    }

    pub fn search(entry: Block, successors: impl Fn(Block) -> Blocks) -> Cfg {
        let mut cfg = Cfg { discovery: vec![(entry, entry)], ..Cfg::default() };
        let mut seen = EntitySet::new();
        seen.insert(entry);
        // Last successor first, so that the first comes first in reverse postorder.
        let mut stack = vec![(entry, successors(entry))];
        while let Some((block, remaining)) = stack.last_mut() {
            let block = *block;
            let Some(next) = remaining.pop() else {
                cfg.order.push(block);
                stack.pop();
                continue;
            };
            if seen.insert(next) {
                cfg.discovery.push((next, block));
                stack.push((next, successors(next)));
            }
        }
        cfg.order.reverse();
        for (rank, &block) in (0..).zip(&cfg.order) {
            cfg.rank[block] = rank;
            cfg.successors[block] = successors(block);
            for &next in &cfg.successors[block] {
                cfg.predecessors[next].push(block);
            }
        }
        cfg
    }

    pub fn goes_backwards(&self, from: Block, to: Block) -> bool {
        self.rank[to] <= self.rank[from]
    }

    /// `starts`, and the blocks that they reach.
    pub fn reached_from(&self, starts: impl IntoIterator<Item = Block>) -> EntitySet<Block> {
        flood(EntitySet::new(), starts, &self.successors)
    }

    /// `ends`, and the blocks that reach them.
    pub fn reaching(&self, ends: impl IntoIterator<Item = Block>) -> EntitySet<Block> {
        flood(EntitySet::new(), ends, &self.predecessors)
    }

    /// Extends a result of [`Cfg::reaching`] by one more end.
    pub fn add_reaching(&self, found: &mut EntitySet<Block>, end: Block) {
        *found = flood(std::mem::take(found), [end], &self.predecessors);
    }
}

fn flood(
    mut found: EntitySet<Block>,
    starts: impl IntoIterator<Item = Block>,
    next: &SecondaryMap<Block, Blocks>,
) -> EntitySet<Block> {
    let mut work: Vec<_> = starts.into_iter().collect();
    while let Some(block) = work.pop() {
        if found.insert(block) {
            work.extend(&next[block]);
        }
    }
    found
}
