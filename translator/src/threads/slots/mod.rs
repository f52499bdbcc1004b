//! Lets an invocation run several threads, each in a *slot* with a copy of the code.
//!
//! What is the same in all slots is computed once, and the rest once for each. A *region* is the divergent blocks before one
//! join. The slots run their copies of it one after another, so it must hold nothing at which they wait for each other.
//! A large region can be [`rolled`] instead.

mod rolled;

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::{Cfg, Divergence};
use crate::ir::{
    Block, Builder, Class, Edge, Exit, Function, Instruction, Memory, Op, Register, Type, Value, Values,
    Variable, Warp,
};
use crate::passes::ssa;
pub use rolled::IsLarge;
use rolled::Rolled;

/// Each slot's local memory starts at a multiple of the widest access.
const LOCAL_ALIGNMENT: u32 = 16;

struct Region {
    /// The blocks at which uniform flow enters it.
    entries: Vec<Block>,
    /// The number of the entry that was taken.
    chosen: Variable,
    /// For each slot, the block that goes to its copy of that entry. A rolled region uses only the first.
    dispatchers: Vec<Block>,
}

/// Makes a slot's copy of the instructions that need more than their arguments replaced.
pub type Special<'s> = dyn FnMut(&mut Copier, Value, usize) -> Option<Value> + 's;

pub struct Copier<'a> {
    /// At first it is in a new entry block, for the code that numbers the threads.
    pub b: Builder<'a>,
    pub divergence: Divergence,
    slots: usize,
    /// The entry block that was.
    first: Block,
    /// For each slot, whether it has a thread. One that has none computes garbage, and has no effect.
    pub are_occupied: Vec<Value>,
    /// The local memory of each slot.
    local_bytes: u32,
    /// A value's copies: one, or one for each slot.
    pub values: SecondaryMap<Value, SmallVec<[Value; 4]>>,
    /// The words of the copies of vectors that were made under a guard.
    vectors: FxHashMap<(Value, usize), Vec<Value>>,
    /// A variable's copy for each slot, if it is divergent.
    variables: SecondaryMap<Variable, Vec<Variable>>,
    divergent_registers: EntitySet<Register>,
    /// A block's copy for a slot. That of a uniform block is the first slot's.
    blocks: FxHashMap<(Block, usize), Block>,
    /// By their joins; that of the flow which only ends has none.
    regions: FxHashMap<Option<Block>, Region>,
    /// Those of them that are not copied.
    rolled: FxHashMap<Option<Block>, Rolled>,
}

impl<'a> Copier<'a> {
    pub fn new(f: &'a mut Function, cfg: &Cfg, divergence: Divergence, slots: usize) -> Copier<'a> {
        ssa::parameters_to_variables(f);
        let local_bytes = f.local_bytes.next_multiple_of(LOCAL_ALIGNMENT);
        f.local_bytes = local_bytes * slots as u32;
        let mut b = Builder::new(f, f.entry);
        let mut copier = Copier {
            first: b.start_anew(),
            are_occupied: vec![b.boolean(true); slots],
            b,
            divergence,
            slots,
            local_bytes,
            values: SecondaryMap::new(),
            vectors: FxHashMap::default(),
            variables: SecondaryMap::new(),
            divergent_registers: EntitySet::new(),
            blocks: FxHashMap::default(),
            regions: FxHashMap::default(),
            rolled: FxHashMap::default(),
        };
        copier.split_variables(cfg);
        copier
    }

    /// The inputs that differ between slots must have their copies by now.
    pub fn copy(mut self, cfg: &Cfg, special: &mut Special) {
        let next = self.block(self.first, 0);
        self.b.finish(Exit::jump(next), next);
        for &block in &cfg.order {
            if !self.divergence.blocks.contains(block) {
                self.copy_uniform_block(block, special);
            } else if !self.rolled.contains_key(&self.divergence.join(block)) {
                self.copy_divergent_block(block, special);
            }
        }
        self.dispatch_to_regions(cfg);
        ssa::repair(self.b.f);
    }

    fn split_variables(&mut self, cfg: &Cfg) {
        let f = &mut *self.b.f;
        let mut divergent = EntitySet::new();
        for value in f.code_of(&cfg.order).filter(|&value| self.divergence.values.contains(value)) {
            if let Op::Get(variable) = f.op(value) {
                divergent.insert(variable);
            } else if let Op::Save(register) = f.op(value) {
                self.divergent_registers.insert(register);
            }
        }
        for variable in divergent.iter() {
            let ty = f.variables[variable];
            self.variables[variable] = (0..self.slots).map(|_| f.variables.push(ty)).collect();
        }
    }

    fn block(&mut self, block: Block, slot: usize) -> Block {
        *self.blocks.entry((block, slot)).or_insert_with(|| self.b.f.new_block())
    }

    /// Constants and most inputs have no copy, and stand for themselves.
    pub fn value(&self, value: Value, slot: usize) -> Value {
        let copies = &self.values[value];
        copies.get(slot).or(copies.first()).copied().unwrap_or(value)
    }

    pub fn in_each_slot(&self, value: Value) -> Vec<Value> {
        (0..self.slots).map(|slot| self.value(value, slot)).collect()
    }

    fn variable(&self, variable: Variable, slot: usize) -> Variable {
        self.variables[variable].get(slot).copied().unwrap_or(variable)
    }

    /// A register that all slots share is the first slot's.
    fn register(&self, register: Register, slot: usize) -> Register {
        let slot = if self.divergent_registers.contains(register) { slot } else { 0 };
        Register::from_u32(register.as_u32() * self.slots as u32 + slot as u32)
    }

    fn copy_divergent_block(&mut self, block: Block, special: &mut Special) {
        let data = self.b.f.blocks[block].clone();
        for slot in 0..self.slots {
            self.b.block = self.block(block, slot);
            for &value in &data.code {
                self.copy_instruction(value, slot, special);
            }
            self.copy_divergent_exit(block, &data.exit, slot);
        }
    }

    fn copy_uniform_block(&mut self, block: Block, special: &mut Special) {
        let data = self.b.f.blocks[block].clone();
        self.b.block = self.block(block, 0);
        for &value in &data.code {
            if self.is_per_thread(value) {
                (0..self.slots).for_each(|slot| self.copy_if_occupied(value, slot, special));
            } else {
                self.copy_instruction(value, 0, special);
            }
        }
        let copy = self.b.block;
        self.b.f.blocks[copy].exit = if self.divergence.exits.contains(block) {
            // The branch itself is the first block of a region.
            let branch = self.b.f.new_block();
            let join = self.divergence.join(block);
            if let Some(rolled) = self.rolled.get_mut(&join) {
                // `loop_over_slots` adapts it with the region's other blocks.
                self.b.f.blocks[branch].exit = data.exit;
                rolled.blocks.push(branch);
            } else {
                for slot in 0..self.slots {
                    self.b.block = self.block(branch, slot);
                    self.copy_divergent_exit(block, &data.exit, slot);
                }
            }
            Exit::jump(self.enter_region(join, branch))
        } else {
            self.copy_exit(&data.exit, 0, |copier, target| {
                if copier.divergence.blocks.contains(target) {
                    let join = copier.divergence.join(target);
                    copier.enter_region(join, target)
                } else {
                    copier.block(target, 0)
                }
            })
        };
    }

    /// For an instruction of a uniform block.
    fn is_per_thread(&self, value: Value) -> bool {
        match self.b.f.op(value) {
            // Even a uniform value has to go to every copy.
            Op::Set(variable) => !self.variables[variable].is_empty(),
            Op::Save(register) => self.divergent_registers.contains(register),
            // One barrier serves all slots, whatever their masks.
            Op::Warp(Warp::Sync(_)) | Op::Barrier => false,
            _ => self.divergence.values.contains(value),
        }
    }

    fn copy_exit(
        &mut self,
        exit: &Exit,
        slot: usize,
        mut new_target: impl FnMut(&mut Self, Block) -> Block,
    ) -> Exit {
        let mut exit = exit.clone();
        exit.replace_uses(|value| self.value(value, slot));
        for edge in exit.edges_mut() {
            edge.target = new_target(self, edge.target);
        }
        exit
    }

    /// A slot that leaves its region hands over to the next.
    fn copy_divergent_exit(&mut self, block: Block, exit: &Exit, slot: usize) {
        let join = self.divergence.join(block);
        let next_slot = self.region(join).dispatchers.get(slot + 1).copied();
        self.b.f.blocks[self.b.block].exit = match (exit, next_slot) {
            (Exit::Return, Some(dispatcher)) => Exit::jump(dispatcher),
            _ => self.copy_exit(exit, slot, |copier, target| {
                if copier.divergence.blocks.contains(target) {
                    copier.block(target, slot)
                } else {
                    next_slot.unwrap_or_else(|| copier.block(target, 0))
                }
            }),
        };
    }

    fn region(&mut self, join: Option<Block>) -> &mut Region {
        self.regions.entry(join).or_insert_with(|| Region {
            entries: Vec::new(),
            chosen: self.b.f.variables.push(Type::I32),
            dispatchers: (0..self.slots).map(|_| self.b.f.new_block()).collect(),
        })
    }

    /// Gives a block that leads all slots into a region.
    fn enter_region(&mut self, join: Option<Block>, entry: Block) -> Block {
        if self.slots == 1 && self.is_always_occupied(0) {
            return self.block(entry, 0);
        }
        let way_in = self.b.f.new_block();
        let region = self.region(join);
        let number = region.entries.len() as u64;
        region.entries.push(entry);
        let chosen = region.chosen;
        let first_slot = region.dispatchers[0];
        let mut b = Builder::new(self.b.f, way_in);
        b.set(chosen, number);
        b.finish(Exit::jump(first_slot), first_slot);
        way_in
    }

    /// Fills in the dispatchers, once all entries are known.
    fn dispatch_to_regions(&mut self, cfg: &Cfg) {
        let mut regions: Vec<_> =
            self.regions.drain().filter(|(_, region)| !region.entries.is_empty()).collect();
        // The order of a hash table must not show in the output.
        regions.sort_by_key(|&(join, _)| join);
        for (join, region) in regions {
            match self.rolled.remove(&join) {
                Some(rolled) => self.loop_over_slots(cfg, join, &region, &rolled),
                None => self.dispatch_to_copies(cfg, join, &region),
            }
        }
    }

    fn dispatch_to_copies(&mut self, cfg: &Cfg, join: Option<Block>, region: &Region) {
        for (slot, &dispatcher) in region.dispatchers.iter().enumerate() {
            let targets: Vec<_> = region.entries.iter().map(|&entry| self.block(entry, slot)).collect();
            self.b.block = dispatcher;
            if !self.is_always_occupied(slot) {
                let next_slot = region.dispatchers.get(slot + 1).copied();
                let onward = next_slot.unwrap_or_else(|| {
                    let way_past = self.way_past(cfg, join);
                    self.b.f.blocks[way_past].exit = self.exit_to(join);
                    way_past
                });
                let is_vacant = self.b.not(self.are_occupied[slot]);
                self.b.leave_if(is_vacant, onward);
            }
            let number = self.b.get(region.chosen);
            self.b.dispatch(number, &targets);
        }
    }

    /// Ends the last slot's turn in a region.
    fn exit_to(&mut self, join: Option<Block>) -> Exit {
        join.map_or(Exit::Return, |join| Exit::jump(self.block(join, 0)))
    }

    /// A block for a vacant slot, with no exit yet. All slots may be vacant, so it sets the uniform variables as the region would.
    fn way_past(&mut self, cfg: &Cfg, join: Option<Block>) -> Block {
        let way_past = self.b.f.new_block();
        let Some(join) = join else { return way_past };
        let last = cfg.predecessors[join].iter().find(|&&block| self.divergence.blocks.contains(block));
        let f = &*self.b.f;
        let is_read_there = |variable| f.code_of(&[join]).any(|value| f.op(value) == Op::Get(variable));
        let uniform_set = |value| match f.op(value) {
            Op::Set(variable) if self.variables[variable].is_empty() && is_read_there(variable) => {
                Some((variable, self.value(f.args(value)[0], 0)))
            }
            _ => None,
        };
        let sets: Vec<_> =
            last.iter().flat_map(|&&last| &f.blocks[last].code).copied().filter_map(uniform_set).collect();
        let mut b = Builder::new(self.b.f, way_past);
        sets.into_iter().for_each(|(variable, value)| b.set(variable, value));
        way_past
    }

    pub fn is_always_occupied(&self, slot: usize) -> bool {
        self.b.f.as_constant(self.are_occupied[slot]) == Some(1)
    }

    /// For an instruction of a uniform block, which vacant slots run too.
    fn copy_if_occupied(&mut self, value: Value, slot: usize, special: &mut Special) {
        let f = &*self.b.f;
        let class = f.op(value).class();
        // A guard around a subgroup's operation would call for a promise of reconvergence.
        let is_harmless = matches!(class, Class::Move | Class::Subgroup) || f.is_harmless(value);
        if is_harmless || self.is_always_occupied(slot) {
            return self.copy_instruction(value, slot, special);
        }
        let [guarded, next] = [(); 2].map(|()| self.b.f.new_block());
        let before = std::mem::replace(&mut self.b.block, guarded);
        self.copy_instruction(value, slot, special);

        // A vacant slot gets zeros. Later passes split vectors, so those are passed as words.
        let results = self.b.scalars(self.value(value, slot));
        let f = &mut *self.b.f;
        let zeros = results.iter().map(|&result| f.constant(f.ty(result), 0)).collect();
        let received: Vec<_> = results.iter().map(|&result| f.new_parameter(next, f.ty(result))).collect();
        let edges = [guarded.into(), Edge { target: next, args: zeros }];
        f.blocks[before].exit = Exit::Branch(self.are_occupied[slot], edges);
        self.b.finish(Exit::Jump(Edge { target: next, args: results.into() }), next);
        match self.b.f.ty(value) {
            Type::Void => {}
            Type::Words(_) => _ = self.vectors.insert((value, slot), received),
            _ => self.values[value][slot] = received[0],
        }
    }

    fn copy_instruction(&mut self, value: Value, slot: usize, special: &mut Special) {
        let Instruction { op, ty, args, span } = self.b.f.values[value].clone();
        self.b.span = span;
        let mut copies: Values = args.iter().map(|&arg| self.value(arg, slot)).collect();
        let copy = special(self, value, slot).unwrap_or_else(|| match op {
            Op::Restore(register) => self.b.emit(Op::Restore(self.register(register, slot)), ty, &[]),
            Op::Save(register) => self.b.emit(Op::Save(self.register(register, slot)), ty, &copies),
            Op::Get(variable) => self.b.get(self.variable(variable, slot)),
            Op::Set(variable) => self.b.emit(Op::Set(self.variable(variable, slot)), ty, &copies),
            Op::Extract(index) if let Some(words) = self.vectors.get(&(args[0], slot)) => {
                words[usize::from(index)]
            }
            _ => {
                if op.access().is_some_and(|access| access.memory == Memory::Local) {
                    copies[0] = self.b.add(copies[0], u64::from(self.local_bytes) * slot as u64);
                }
                self.b.emit(op, ty, &copies)
            }
        });
        self.values[value].push(copy);
    }
}
