//! Runs the slots through a region in a loop, so that a driver compiles its code once.
//!
//! The region's own blocks become the body. It takes a value from before by selecting the copy of the slot whose turn it is.
//! It uses the first slot's variables, and after each turn all slots' variables rotate by one.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Copier, Region};
use crate::analysis::{Cfg, Dominators};
use crate::ir::{Block, Exit, Function, Memory, Op, Type, Value, Variable};

/// Tells whether these blocks should not be copied.
pub type IsLarge<'a> = dyn Fn(&Function, &[Block]) -> bool + 'a;

pub struct Rolled {
    pub blocks: Vec<Block>,
    /// The values that they define.
    own: FxHashSet<Value>,
    /// The divergent variables that lead into the region, or out of it.
    crossing: Vec<Variable>,
}

impl Copier<'_> {
    /// Picks the regions to roll. This comes before [`Copier::copy`], whose `special` does not see them.
    pub fn roll_regions(&mut self, cfg: &Cfg, is_large: &IsLarge) {
        let mut by_join: FxHashMap<Option<Block>, Vec<Block>> = FxHashMap::default();
        for &block in &cfg.order {
            if self.divergence.blocks.contains(block) {
                by_join.entry(self.divergence.join(block)).or_default().push(block);
            }
        }
        let f = &*self.b.f;
        let dominators = Dominators::new(cfg);
        for (join, blocks) in by_join.into_iter().filter(|(_, blocks)| is_large(f, blocks)) {
            let own: FxHashSet<Value> = f.code_of(&blocks).collect();
            // If each block can be bypassed, no value outlives its slot's turn.
            let can_bypass_each_block =
                join.is_none_or(|join| !blocks.iter().any(|&block| dominators.dominates(block, join)));
            // A vector cannot be selected.
            let takes_vectors =
                f.uses_in(&blocks).any(|used| !own.contains(&used) && matches!(f.ty(used), Type::Words(_)));
            // Each slot has its own, and rotating them all would cost more than the copies do.
            let has_registers = f.any_in(&blocks, |op| matches!(op, Op::Save(_) | Op::Restore(_)));
            if can_bypass_each_block && !takes_vectors && !has_registers {
                let crossing = self.crossing_variables(cfg, &blocks, join);
                self.rolled.insert(join, Rolled { blocks, own, crossing });
            }
        }
    }

    /// Variables stand for parameters, so these are the ones that the region's entries and its join read.
    fn crossing_variables(&self, cfg: &Cfg, blocks: &[Block], join: Option<Block>) -> Vec<Variable> {
        let is_entry = |&block: &Block| {
            cfg.predecessors[block].iter().any(|&from| !self.divergence.blocks.contains(from))
        };
        let readers: Vec<_> = blocks.iter().copied().filter(is_entry).chain(join).collect();
        let f = &*self.b.f;
        let divergent_variable = |value| match f.op(value) {
            Op::Get(variable) if !self.variables[variable].is_empty() => Some(variable),
            _ => None,
        };
        f.code_of(&readers).filter_map(divergent_variable).collect()
    }

    /// All that lies outside the region must have its copies by now.
    pub(super) fn loop_over_slots(
        &mut self,
        cfg: &Cfg,
        join: Option<Block>,
        region: &Region,
        rolled: &Rolled,
    ) {
        let [header, latch, after] = [(); 3].map(|()| self.b.f.new_block());
        let way_past = self.way_past(cfg, join);
        self.b.f.blocks[way_past].exit = Exit::jump(latch);
        let turn = self.b.f.variables.push(Type::I32);

        self.b.block = region.dispatchers[0];
        self.b.set(turn, 0);
        self.b.finish(Exit::jump(header), header);

        self.b.emit(Op::KeepRolled, Type::Void, &[]);
        let slot = self.b.get(turn);
        let local_start = self.b.mul(slot, u64::from(self.local_bytes));
        let mut operands = FxHashMap::default();
        let used: Vec<_> = self.b.f.uses_in(&rolled.blocks).collect();
        for value in used.into_iter().filter(|value| !rolled.own.contains(value)) {
            operands.entry(value).or_insert_with(|| self.select_by_slot(slot, &self.in_each_slot(value)));
        }
        let is_occupied = self.select_by_slot(slot, &self.are_occupied.clone());
        let is_vacant = self.b.not(is_occupied);
        self.b.leave_if(is_vacant, way_past);
        let number = self.b.get(region.chosen);
        self.b.dispatch(number, &region.entries);

        for &block in &rolled.blocks {
            self.adapt_code(block, &operands, local_start);
            let exit = &mut self.b.f.blocks[block].exit;
            exit.replace_uses(|value| operands.get(&value).copied().unwrap_or(value));
            for edge in exit.edges_mut().iter_mut().filter(|edge| Some(edge.target) == join) {
                edge.target = latch;
            }
            if let Exit::Return = exit {
                *exit = Exit::jump(latch);
            }
        }

        self.b.block = latch;
        rolled.crossing.iter().for_each(|&variable| self.rotate(variable));
        let next = self.b.add(slot, 1);
        self.b.set(turn, next);
        let goes_on = self.b.below(next, self.slots as u64);
        self.b.finish(Exit::branch(goes_on, header, after), after);
        self.b.f.blocks[after].exit = self.exit_to(join);
    }

    fn select_by_slot(&mut self, slot: Value, copies: &[Value]) -> Value {
        let mut chosen = copies[0];
        for (number, &copy) in (0_u64..).zip(copies).skip(1) {
            let is_turn = self.b.eq(slot, number);
            chosen = self.b.select(is_turn, copy, chosen);
        }
        chosen
    }

    /// `operands` has the stand-ins for values from outside the region.
    fn adapt_code(&mut self, block: Block, operands: &FxHashMap<Value, Value>, local_start: Value) {
        self.b.block = block;
        for value in std::mem::take(&mut self.b.f.blocks[block].code) {
            for arg in &mut self.b.f.values[value].args {
                *arg = operands.get(arg).copied().unwrap_or(*arg);
            }
            match self.b.f.op(value) {
                Op::Get(variable) => self.b.f.values[value].op = Op::Get(self.variable(variable, 0)),
                Op::Set(variable) => self.b.f.values[value].op = Op::Set(self.variable(variable, 0)),
                op if op.access().is_some_and(|access| access.memory == Memory::Local) => {
                    let offset = self.b.f.args(value)[0];
                    self.b.f.values[value].args[0] = self.b.add(local_start, offset);
                }
                _ => {}
            }
            self.b.f.blocks[block].code.push(value);
        }
    }

    /// Each slot's copy takes the next one's value, so all are back in place after the last turn.
    fn rotate(&mut self, variable: Variable) {
        let copies = &self.variables[variable];
        let mut values: Vec<_> = copies.iter().map(|&copy| self.b.get(copy)).collect();
        values.rotate_left(1);
        for (&copy, value) in copies.iter().zip(values) {
            self.b.set(copy, value);
        }
    }
}
