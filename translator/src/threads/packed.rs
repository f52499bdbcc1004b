//! Warps on subgroups. An invocation has a *slot* for each thread that it runs: one if a subgroup is as wide
//! as a warp or wider, and otherwise enough for a subgroup to run a whole warp.
//!
//! What is the same in a whole warp is computed once, and the rest once for each slot. A *region* is the
//! divergent blocks before one join. With several slots it holds no convergent operation, so they can run copies of it
//! one after another.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::convergent::Convergent;
use super::lanes::LaneTables;
use super::reconvergence::Reconvergence;
use super::subgroup_ops::{self, Layout, Peek, Selector};
use super::uniformity::{Level, Uniformity};
use crate::analysis::{Cfg, Divergence};
use crate::description::Subgroups;
use crate::ir::{
    Binary, Block, Builder, Exit, Function, Input, Instruction, Memory, Op, Register, Type, Value, Values,
    Variable, Warp,
};
use crate::limits;
use crate::passes::{Declined, ssa};

/// Each slot's local memory starts at a multiple of the widest access.
const LOCAL_ALIGNMENT: u32 = 16;

/// Gives what it takes to keep a warp together at the subgroup operations that it has made.
pub fn pack(f: &mut Function, warp_size: u32, subgroups: Subgroups) -> Result<Reconvergence, Declined> {
    let reconvergence = Reconvergence::for_warps(f, subgroups, warp_size);
    let layout = Layout::new(warp_size, subgroups);
    let uniformity = Uniformity::new(f, Level::Warp(warp_size));
    let cfg = Cfg::new(f);
    let divergence = uniformity.divergence(f, &cfg);
    if layout.slots > 1 && !Convergent::All.are_uniform(f, &cfg, &divergence) {
        return Err(Declined("the lanes of a warp may part before a convergent operation"));
    }
    // A peek takes its words from the meeting itself, which a parameter would hide.
    let lacks_meeting =
        |value| f.op(value) == Op::Warp(Warp::Peek) && f.op(f.args(value)[0]).lanes().is_none();
    if f.code_of(&cfg.order).any(lacks_meeting) {
        return Err(Declined("a lane may read from one of several meetings"));
    }

    ssa::parameters_to_variables(f);
    let local_bytes = f.local_bytes.next_multiple_of(LOCAL_ALIGNMENT);
    f.local_bytes = local_bytes * layout.slots as u32;
    let mut packer = Packer {
        b: Builder::new(f, f.entry),
        divergence,
        tables: LaneTables::new(warp_size),
        layout,
        local_bytes,
        values: SecondaryMap::new(),
        variables: SecondaryMap::new(),
        divergent_registers: EntitySet::new(),
        blocks: FxHashMap::default(),
        regions: FxHashMap::default(),
    };
    packer.split_variables(&cfg);
    packer.number_threads(subgroups);
    for &block in &cfg.order {
        if packer.divergence.blocks.contains(block) {
            packer.copy_divergent_block(block);
        } else {
            packer.copy_uniform_block(block);
        }
    }
    packer.dispatch_to_regions();
    ssa::repair(f);
    Ok(reconvergence)
}

struct Region {
    /// The blocks at which uniform flow enters it.
    entries: Vec<Block>,
    /// The number of the entry that was taken.
    chosen: Variable,
    /// For each slot, the block that goes to its copy of that entry.
    dispatchers: Vec<Block>,
}

struct Packer<'a> {
    b: Builder<'a>,
    divergence: Divergence,
    tables: LaneTables,
    layout: Layout,
    /// Of each slot.
    local_bytes: u32,
    /// A value's copies: one, or one for each slot.
    values: SecondaryMap<Value, SmallVec<[Value; 4]>>,
    /// A variable's copy for each slot, if it is divergent.
    variables: SecondaryMap<Variable, Vec<Variable>>,
    divergent_registers: EntitySet<Register>,
    /// A block's copy for a slot. That of a uniform block is the first slot's.
    blocks: FxHashMap<(Block, usize), Block>,
    /// By their joins; that of the flow which only ends has none.
    regions: FxHashMap<Option<Block>, Region>,
}

impl Packer<'_> {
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
            self.variables[variable] = (0..self.layout.slots).map(|_| f.variables.push(ty)).collect();
        }
    }

    /// Numbers the threads by their subgroups, since Vulkan does not say how those lie in a workgroup.
    fn number_threads(&mut self, subgroups: Subgroups) {
        let Layout { subgroup_size, slots, .. } = self.layout;
        let b = &mut self.b;
        let first = b.start_anew();
        let threads = b.block_threads();
        let is_only_subgroup =
            b.f.as_constant(threads).is_some_and(|threads| threads <= subgroups.threads.into());
        let subgroup = if is_only_subgroup { b.word(0) } else { b.input(Input::Subgroup) };
        let base = b.mul(subgroup, u64::from(subgroups.threads));
        let invocation = b.input(Input::SubgroupLane);
        // The masks change no value. They tell folding which bits each part may have.
        let base = b.and(base, u64::from(limits::BLOCK_THREADS - 1));
        let invocation = b.and(invocation, subgroup_size - 1);
        let thread_index = b.input(Input::ThreadIndex);
        let of_first_slot = b.or(base, invocation);
        self.values[thread_index] =
            (0..slots as u64).map(|slot| b.or(of_first_slot, slot * subgroup_size)).collect();
        let next = self.block(first, 0);
        self.b.finish(Exit::jump(next), next);
    }

    fn block(&mut self, block: Block, slot: usize) -> Block {
        *self.blocks.entry((block, slot)).or_insert_with(|| self.b.f.new_block())
    }

    /// Constants and most inputs have no copy, and stand for themselves.
    fn value(&self, value: Value, slot: usize) -> Value {
        let copies = &self.values[value];
        copies.get(slot).or(copies.first()).copied().unwrap_or(value)
    }

    fn in_each_slot(&self, value: Value) -> Vec<Value> {
        (0..self.layout.slots).map(|slot| self.value(value, slot)).collect()
    }

    fn variable(&self, variable: Variable, slot: usize) -> Variable {
        self.variables[variable].get(slot).copied().unwrap_or(variable)
    }

    /// A register that all slots share is the first slot's.
    fn register(&self, register: Register, slot: usize) -> Register {
        let slot = if self.divergent_registers.contains(register) { slot } else { 0 };
        Register::from_u32(register.as_u32() * self.layout.slots as u32 + slot as u32)
    }

    fn copy_divergent_block(&mut self, block: Block) {
        let data = self.b.f.blocks[block].clone();
        for slot in 0..self.layout.slots {
            self.b.block = self.block(block, slot);
            for &value in &data.code {
                self.copy_instruction(value, slot);
            }
            self.copy_divergent_exit(block, &data.exit, slot);
        }
    }

    fn copy_uniform_block(&mut self, block: Block) {
        let data = self.b.f.blocks[block].clone();
        let copy = self.block(block, 0);
        self.b.block = copy;
        for &value in &data.code {
            let copies = if self.is_per_thread(value) { self.layout.slots } else { 1 };
            for slot in 0..copies {
                self.copy_instruction(value, slot);
            }
        }
        self.b.f.blocks[copy].exit = if self.divergence.exits.contains(block) {
            // The branch itself is the first block of a region.
            let branch = self.b.f.new_block();
            for slot in 0..self.layout.slots {
                self.b.block = self.block(branch, slot);
                self.copy_divergent_exit(block, &data.exit, slot);
            }
            let join = self.divergence.join(block);
            Exit::jump(self.enter_region(join, branch))
        } else {
            self.copy_exit(&data.exit, 0, |packer, target| {
                if packer.divergence.blocks.contains(target) {
                    let join = packer.divergence.join(target);
                    packer.enter_region(join, target)
                } else {
                    packer.block(target, 0)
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
            Op::Warp(Warp::Sync(_)) => false,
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
            _ => self.copy_exit(exit, slot, |packer, target| {
                if packer.divergence.blocks.contains(target) {
                    packer.block(target, slot)
                } else {
                    next_slot.unwrap_or_else(|| packer.block(target, 0))
                }
            }),
        };
    }

    fn region(&mut self, join: Option<Block>) -> &mut Region {
        self.regions.entry(join).or_insert_with(|| Region {
            entries: Vec::new(),
            chosen: self.b.f.variables.push(Type::I32),
            dispatchers: (0..self.layout.slots).map(|_| self.b.f.new_block()).collect(),
        })
    }

    /// Gives a block that leads all slots into a region.
    fn enter_region(&mut self, join: Option<Block>, entry: Block) -> Block {
        if self.layout.slots == 1 {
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
    fn dispatch_to_regions(&mut self) {
        let mut regions: Vec<_> =
            self.regions.drain().filter(|(_, region)| !region.entries.is_empty()).collect();
        // The order of a hash table must not show in the output.
        regions.sort_by_key(|&(join, _)| join);
        for (_, region) in regions {
            for (slot, &dispatcher) in region.dispatchers.iter().enumerate() {
                let targets: Vec<_> = region.entries.iter().map(|&entry| self.block(entry, slot)).collect();
                self.b.block = dispatcher;
                let number = self.b.get(region.chosen);
                self.b.dispatch(number, &targets);
            }
        }
    }

    fn copy_instruction(&mut self, value: Value, slot: usize) {
        let Instruction { op, ty, args, span } = self.b.f.values[value].clone();
        let mut copies: Values = args.iter().map(|&arg| self.value(arg, slot)).collect();
        self.b.span = span;
        let copy = match op {
            Op::Restore(register) => self.b.emit(Op::Restore(self.register(register, slot)), ty, &[]),
            Op::Save(register) => self.b.emit(Op::Save(self.register(register, slot)), ty, &copies),
            Op::Get(variable) => self.b.get(self.variable(variable, slot)),
            Op::Set(variable) => self.b.emit(Op::Set(self.variable(variable, slot)), ty, &copies),
            Op::Warp(Warp::Sync(_)) => self.b.emit(Op::SubgroupBarrier, ty, &[]),
            // Its peeks do all the work.
            Op::Warp(Warp::Meet(_)) => return,
            Op::Warp(Warp::Peek) => self.peek(args[0], args[1], args[2], slot),
            Op::Warp(Warp::Vote(_)) => {
                let conditions = self.in_each_slot(args[1]);
                subgroup_ops::vote(&mut self.b, self.layout, &conditions)
            }
            Op::Warp(Warp::Reduce(_, reduction)) => {
                let words = self.in_each_slot(args[1]);
                subgroup_ops::reduce(&mut self.b, self.layout, reduction, &words, slot)
            }
            Op::Warp(Warp::Yield | Warp::Await) => unreachable!("a kernel that waits is scheduled"),
            Op::Binary(op @ (Binary::ShiftRight { .. } | Binary::And))
                if self.may_be_thread_index(args[0]) && self.b.f.as_constant(args[1]).is_some() =>
            {
                in_both_arms(&mut self.b, op, copies[0], copies[1])
            }
            _ => {
                if op.access().is_some_and(|access| access.memory == Memory::Local) {
                    copies[0] = self.b.add(copies[0], u64::from(self.local_bytes) * slot as u64);
                }
                self.b.emit(op, ty, &copies)
            }
        };
        self.values[value].push(copy);
    }

    /// Whether a value is `%tid.x` of a block of any size, which is a selection by that size.
    fn may_be_thread_index(&self, value: Value) -> bool {
        let f = &*self.b.f;
        f.op(value) == Op::Select && f.op(f.args(value)[1]) == Op::Input(Input::ThreadIndex)
    }

    fn peek(&mut self, meeting: Value, word: Value, lane: Value, slot: usize) -> Value {
        let word_table = self.tables.of(&self.b, word);
        let lane_table = self.tables.of(&self.b, lane);
        let peek = Peek {
            shown: self.b.f.args(meeting)[1..].iter().map(|&shown| self.in_each_slot(shown)).collect(),
            word: Selector { value: self.value(word, slot), known: self.layout.in_slot(&word_table, slot) },
            is_word_uniform: !self.divergence.values.contains(word),
            lane: Selector { value: self.value(lane, slot), known: self.layout.in_slot(&lane_table, slot) },
        };
        subgroup_ops::peek(&mut self.b, self.layout, &peek)
    }
}

/// Applies an operation to both arms of a selection. On the thread's index it then folds to the subgroup's number
/// or the lane's, and a driver sees that the first is uniform.
fn in_both_arms(b: &mut Builder, op: Binary, selection: Value, operand: Value) -> Value {
    let (Op::Select, &[condition, when_true, when_false]) = (b.f.op(selection), b.f.args(selection)) else {
        return b.binary(op, selection, operand);
    };
    let when_true = b.binary(op, when_true, operand);
    let when_false = b.binary(op, when_false, operand);
    b.select(condition, when_true, when_false)
}
