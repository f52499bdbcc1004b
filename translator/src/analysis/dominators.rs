//! The dominator tree, by Lengauer and Tarjan's simple algorithm ("A fast algorithm for finding dominators
//! in a flowgraph", 1979). The usual iterative one is quadratic on a chain of early exits.

use cranelift_entity::SecondaryMap;

use super::Cfg;
use crate::ir::Block;

#[derive(Default)]
pub struct Dominators {
    pub parent: SecondaryMap<Block, Option<Block>>,
    /// The tree in preorder, with siblings in the order of the graph.
    pub preorder: Vec<Block>,
    /// The places of a block's subtree in `preorder`.
    subtree: SecondaryMap<Block, std::ops::Range<u32>>,
}

impl Dominators {
    pub fn new(cfg: &Cfg) -> Dominators {
        let mut tree = Dominators::default();
        for (node, dominator) in immediate_dominators(cfg).into_iter().enumerate().skip(1) {
            tree.parent[cfg.discovery[node].0] = Some(cfg.discovery[dominator].0);
        }
        let mut size = SecondaryMap::with_default(1);
        for &block in cfg.order.iter().rev() {
            if let Some(parent) = tree.parent[block] {
                size[parent] += size[block];
            }
        }
        tree.preorder = cfg.order.clone();
        let mut next_free = SecondaryMap::<Block, u32>::new();
        for &block in &cfg.order {
            let start = tree.parent[block].map_or(0, |parent| {
                next_free[parent] += size[block];
                next_free[parent] - size[block]
            });
            next_free[block] = start + 1;
            tree.subtree[block] = start..start + size[block];
            tree.preorder[start as usize] = block;
        }
        tree
    }

    /// A block dominates itself.
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        self.subtree[dominator].contains(&self.subtree[block].start)
    }
}

/// Works on blocks numbered in the order of their discovery.
fn immediate_dominators(cfg: &Cfg) -> Vec<usize> {
    let count = cfg.discovery.len();
    let mut number = SecondaryMap::new();
    for (node, &(block, _)) in cfg.discovery.iter().enumerate() {
        number[block] = node;
    }
    let mut forest =
        Forest { semi: (0..count).collect(), best: (0..count).collect(), ancestor: vec![None; count] };
    let mut dominator = vec![0; count];
    let mut waiting = vec![Vec::new(); count];
    for node in (1..count).rev() {
        let block = cfg.discovery[node].0;
        let parent = number[cfg.discovery[node].1];
        for &predecessor in &cfg.predecessors[block] {
            let least = forest.least_on_path(number[predecessor]);
            forest.semi[node] = forest.semi[node].min(forest.semi[least]);
        }
        waiting[forest.semi[node]].push(node);
        forest.ancestor[node] = Some(parent);
        for other in std::mem::take(&mut waiting[parent]) {
            let least = forest.least_on_path(other);
            dominator[other] = if forest.semi[least] < forest.semi[other] { least } else { parent };
        }
    }
    for node in 1..count {
        if dominator[node] != forest.semi[node] {
            dominator[node] = dominator[dominator[node]];
        }
    }
    dominator
}

struct Forest {
    semi: Vec<usize>,
    best: Vec<usize>,
    ancestor: Vec<Option<usize>>,
}

impl Forest {
    /// The node with the least semidominator between `node` and its root, compressing the path.
    fn least_on_path(&mut self, node: usize) -> usize {
        let mut path = Vec::new();
        let mut current = node;
        while let Some(above) = self.ancestor[current].filter(|&above| self.ancestor[above].is_some()) {
            path.push((current, above));
            current = above;
        }
        for (below, above) in path.into_iter().rev() {
            if self.semi[self.best[above]] < self.semi[self.best[below]] {
                self.best[below] = self.best[above];
            }
            self.ancestor[below] = self.ancestor[above];
        }
        self.best[node]
    }
}
