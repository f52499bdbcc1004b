//! The natural loops of a graph that [`crate::passes::reducible`] has seen: each has one entry, its header,
//! by which it is named, and they nest only a few deep.

use cranelift_entity::SecondaryMap;

use super::Cfg;
use crate::ir::Block;

#[derive(Default)]
pub struct Loops {
    /// Outer loops come before those that they hold.
    pub headers: Vec<Block>,
    innermost: SecondaryMap<Block, Option<Block>>,
    /// For a header, the loop around its own.
    parent: SecondaryMap<Block, Option<Block>>,
    /// For a header, all its blocks, nested ones too.
    pub members: SecondaryMap<Block, Vec<Block>>,
}

impl Loops {
    pub fn new(cfg: &Cfg) -> Loops {
        let mut loops = Loops::default();
        for &header in &cfg.order {
            let mut work: Vec<_> = Loops::latches(cfg, header).collect();
            if work.is_empty() {
                continue;
            }
            loops.headers.push(header);
            loops.parent[header] = loops.innermost[header].replace(header);
            loops.members[header].push(header);
            while let Some(block) = work.pop() {
                if loops.innermost[block].replace(header) != Some(header) {
                    loops.members[header].push(block);
                    work.extend(&cfg.predecessors[block]);
                }
            }
        }
        loops
    }

    /// The sources of the edges that lead back to a header.
    pub fn latches(cfg: &Cfg, header: Block) -> impl Iterator<Item = Block> {
        cfg.predecessors[header].iter().copied().filter(move |&from| cfg.goes_backwards(from, header))
    }

    pub fn is_header(&self, block: Block) -> bool {
        self.innermost[block] == Some(block)
    }

    /// The loops that hold a block, innermost first.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Block> {
        std::iter::successors(self.innermost[block], |&header| self.parent[header])
    }

    pub fn contains(&self, header: Block, block: Block) -> bool {
        self.around(block).any(|around| around == header)
    }

    /// The blocks with every forward edge going forward, and each loop's blocks side by side.
    pub fn nested_order(&self, cfg: &Cfg) -> Vec<Block> {
        let mut order = cfg.order.clone();
        order.sort_by_cached_key(|&block| {
            let mut path: Vec<_> =
                std::iter::once(block).chain(self.around(block)).map(|b| cfg.rank[b]).collect();
            path.reverse();
            path
        });
        order
    }
}
