//! Drops what is no longer part of a function, and numbers the rest in order.
//!
//! Lowering leaves several dead values for each live one. Without them the passes and their side tables walk
//! memory front to back, which keeps a large kernel from waiting on the cache.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use super::*;
use crate::analysis::Cfg;

impl Function {
    /// Afterwards no earlier [`Value`] or [`Block`] means anything.
    pub fn compact(&mut self) {
        let Cfg { order, rank, .. } = Cfg::new(self);
        let mut blocks = std::mem::take(&mut self.blocks);
        let values = std::mem::take(&mut self.values);
        self.floating.clear();
        let mut numbers: SecondaryMap<Value, PackedOption<Value>> = SecondaryMap::with_capacity(values.len());
        for block in order {
            let mut data = std::mem::take(&mut blocks[block]);
            // Definitions come before their uses, so what has no number yet belongs to no block.
            let renumber = |f: &mut Function, numbers: &SecondaryMap<_, PackedOption<_>>, old: Value| {
                numbers[old].expand().unwrap_or_else(|| f.floating(values[old].op, values[old].ty))
            };
            for value in data.parameters.iter_mut().chain(&mut data.code) {
                let args = values[*value].args.iter().map(|&arg| renumber(self, &numbers, arg)).collect();
                let new = self.values.push(Instruction { args, ..values[*value] });
                numbers[std::mem::replace(value, new)] = new.into();
            }
            data.exit.replace_uses(|used| renumber(self, &numbers, used));
            for edge in data.exit.edges_mut().iter_mut() {
                edge.target = Block(rank[edge.target]);
            }
            self.blocks.push(data);
        }
        self.entry = Block(0);
    }
}
