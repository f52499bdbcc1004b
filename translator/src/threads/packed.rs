//! Warps on subgroups. An invocation has a *slot* for each thread that it runs: one if a subgroup is as wide
//! as a warp or wider, and otherwise enough for a subgroup to run a whole warp.
//!
//! What is the same in a whole warp is computed once, and the rest once for each slot. A *region* is the
//! divergent blocks before one join. With several slots it holds no anchor, so they can run copies of it one after
//! another.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Anchors;
use super::lanes::Tables;
use super::uniformity::{self, Level, Uniformity};
use crate::analysis::{Cfg, Divergence};
use crate::description::Subgroups;
use crate::ir::{
    Binary, Block, Builder, Exit, Extent, Function, Input, Instruction, Memory, Op, Reduction, Type, Value,
    Values, Variable, Warp, low_bits,
};
use crate::passes::ssa;

struct Region {
    /// The blocks at which uniform flow enters it, and which of them it has chosen.
    entries: Vec<Block>,
    entry: Variable,
    /// Where each slot starts its copy.
    gates: Vec<Block>,
}

struct Packer<'a> {
    b: Builder<'a>,
    divergence: Divergence,
    tables: Tables,
    /// The lanes of a warp and of a subgroup.
    width: u64,
    size: u64,
    slots: usize,
    /// A value's copies: one, or one for each slot.
    values: SecondaryMap<Value, SmallVec<[Value; 4]>>,
    variables: SecondaryMap<Variable, Vec<Variable>>,
    divergent_cells: FxHashSet<u32>,
    blocks: FxHashMap<(Block, usize), Block>,
    /// By their joins; that of the flow which only ends has none.
    regions: FxHashMap<Option<Block>, Region>,
    local_bytes: u32,
}

/// With several slots, this fails if the lanes of a warp may part before an anchor, and leaves the function of no use.
pub fn pack(f: &mut Function, warp_size: u32, subgroups: Subgroups) -> Option<()> {
    let (uniformity, cfg) = (Uniformity::new(f, Level::Warp(warp_size)), Cfg::new(f));
    let divergence = uniformity.divergence(f, &cfg);
    if subgroups.threads > subgroups.size
        && !uniformity::anchors_are_uniform(f, &cfg, &divergence, Anchors::All)
    {
        return None;
    }
    // A peek takes its words from the meeting itself, which a parameter would hide.
    let is_astray = |value| f.op(value) == Op::Warp(Warp::Peek) && f.op(f.args(value)[0]).lanes().is_none();
    if f.code_of(&cfg.order).any(is_astray) {
        return None;
    }
    ssa::parameters_to_variables(f);
    let (slots, local_bytes) =
        ((subgroups.threads / subgroups.size) as usize, f.local_bytes.next_multiple_of(16));
    f.local_bytes = local_bytes * slots as u32;
    let mut packer = Packer {
        b: Builder::new(f, f.entry),
        divergence,
        tables: Tables::new(warp_size),
        width: warp_size.into(),
        size: subgroups.size.into(),
        slots,
        values: SecondaryMap::new(),
        variables: SecondaryMap::new(),
        divergent_cells: FxHashSet::default(),
        blocks: FxHashMap::default(),
        regions: FxHashMap::default(),
        local_bytes,
    };
    packer.split_variables(&cfg);
    packer.start(subgroups);
    cfg.order.iter().for_each(|&block| packer.copy_block(block));
    packer.open_gates();
    ssa::repair(f);
    Some(())
}

impl Packer<'_> {
    fn split_variables(&mut self, cfg: &Cfg) {
        let f = &mut *self.b.f;
        let mut divergent = EntitySet::new();
        for value in f.code_of(&cfg.order).filter(|&value| self.divergence.values.contains(value)) {
            match f.op(value) {
                Op::Get(variable) => drop(divergent.insert(variable)),
                Op::Save(cell) => drop(self.divergent_cells.insert(cell)),
                _ => {}
            }
        }
        for variable in divergent.iter() {
            self.variables[variable] =
                (0..self.slots).map(|_| f.variables.push(f.variables[variable])).collect();
        }
    }

    /// Numbers the threads by their subgroups, since Vulkan does not say how those lie in a workgroup.
    fn start(&mut self, subgroups: Subgroups) {
        let b = &mut self.b;
        let (first, threads) = (b.start_anew(), b.block_threads());
        let is_alone = b.f.as_constant(threads).is_some_and(|threads| threads <= subgroups.threads.into());
        let subgroup = if is_alone { b.word(0) } else { b.input(Input::Subgroup) };
        let (base, lane) = (b.mul(subgroup, u64::from(subgroups.threads)), b.input(Input::SubgroupLane));
        let (base, lane) =
            (b.and(base, u64::from(crate::limits::BLOCK_THREADS - 1)), b.and(lane, self.size - 1));
        let (index, own) = (b.input(Input::ThreadIndex), b.or(base, lane));
        self.values[index] = (0..self.slots as u64).map(|slot| b.or(own, slot * self.size)).collect();
        let next = self.block(first, 0);
        self.b.finish(Exit::jump(next), next);
    }

    fn block(&mut self, block: Block, slot: usize) -> Block {
        *self.blocks.entry((block, slot)).or_insert_with(|| self.b.f.new_block())
    }

    fn value(&self, value: Value, slot: usize) -> Value {
        let copies = &self.values[value];
        copies.get(slot).or(copies.first()).copied().unwrap_or(value)
    }

    /// A cell that all slots share is the first slot's.
    fn cell(&self, cell: u32, slot: usize) -> u32 {
        cell * self.slots as u32 + if self.divergent_cells.contains(&cell) { slot as u32 } else { 0 }
    }

    fn copy_block(&mut self, block: Block) {
        let data = self.b.f.blocks[block].clone();
        if self.divergence.blocks.contains(block) {
            for slot in 0..self.slots {
                self.b.block = self.block(block, slot);
                data.code.iter().for_each(|&value| self.copy(value, slot));
                self.leave_divergent(block, &data.exit, slot);
            }
            return;
        }
        self.b.block = self.block(block, 0);
        for &value in &data.code {
            let is_per_thread = match self.b.f.op(value) {
                Op::Set(variable) => !self.variables[variable].is_empty(),
                Op::Save(cell) => self.divergent_cells.contains(&cell),
                Op::Warp(Warp::Sync(_)) => false,
                _ => self.divergence.values.contains(value),
            };
            (0..if is_per_thread { self.slots } else { 1 }).for_each(|slot| self.copy(value, slot));
        }
        let exit = if self.divergence.exits.contains(block) {
            // The branch itself is the first block of a region.
            let (branch, own) = (self.b.f.new_block(), self.b.block);
            for slot in 0..self.slots {
                self.b.block = self.block(branch, slot);
                self.leave_divergent(block, &data.exit, slot);
            }
            self.b.block = own;
            let join = self.divergence.join(block);
            Exit::jump(self.enter(join, branch))
        } else {
            self.copy_exit(&data.exit, 0, |packer, target| match packer.divergence.blocks.contains(target) {
                true => {
                    let join = packer.divergence.join(target);
                    packer.enter(join, target)
                }
                false => packer.block(target, 0),
            })
        };
        self.b.f.blocks[self.b.block].exit = exit;
    }

    fn copy_exit(
        &mut self,
        exit: &Exit,
        slot: usize,
        mut lead: impl FnMut(&mut Self, Block) -> Block,
    ) -> Exit {
        let mut exit = exit.clone();
        exit.replace_uses(|value| self.value(value, slot));
        exit.edges_mut().iter_mut().for_each(|edge| edge.target = lead(self, edge.target));
        exit
    }

    /// A slot that leaves its region hands over to the next.
    fn leave_divergent(&mut self, block: Block, exit: &Exit, slot: usize) {
        let join = self.divergence.join(block);
        let next = self.region(join).gates.get(slot + 1).copied();
        self.b.f.blocks[self.b.block].exit = match (exit, next) {
            (Exit::Return, Some(gate)) => Exit::jump(gate),
            _ => {
                self.copy_exit(exit, slot, |packer, target| match packer.divergence.blocks.contains(target) {
                    true => packer.block(target, slot),
                    false => next.unwrap_or_else(|| packer.block(target, 0)),
                })
            }
        };
    }

    fn region(&mut self, join: Option<Block>) -> &mut Region {
        self.regions.entry(join).or_insert_with(|| Region {
            entries: Vec::new(),
            entry: self.b.f.variables.push(Type::I32),
            gates: (0..self.slots).map(|_| self.b.f.new_block()).collect(),
        })
    }

    /// A block that leads all slots into a region.
    fn enter(&mut self, join: Option<Block>, entry: Block) -> Block {
        if self.slots == 1 {
            return self.block(entry, 0);
        }
        let (way, region) = (self.b.f.new_block(), self.region(join));
        let (variable, number, gate) = (region.entry, region.entries.len() as u64, region.gates[0]);
        region.entries.push(entry);
        let mut b = Builder::new(self.b.f, way);
        b.set(variable, number);
        b.finish(Exit::jump(gate), gate);
        way
    }

    fn open_gates(&mut self) {
        let mut regions: Vec<_> =
            self.regions.drain().filter(|(_, region)| !region.entries.is_empty()).collect();
        regions.sort_by_key(|&(join, _)| join);
        for (_, region) in regions {
            for (slot, &gate) in region.gates.iter().enumerate() {
                let targets: Vec<_> = region.entries.iter().map(|&entry| self.block(entry, slot)).collect();
                self.b.block = gate;
                let number = self.b.get(region.entry);
                self.b.dispatch(number, &targets);
            }
        }
    }

    fn copy(&mut self, value: Value, slot: usize) {
        let Instruction { op, ty, args, span } = self.b.f.values[value].clone();
        let mut copies: Values = args.iter().map(|&arg| self.value(arg, slot)).collect();
        let own = |variable: Variable| self.variables[variable].get(slot).copied().unwrap_or(variable);
        self.b.span = span;
        let copy = match op {
            Op::Restore(cell) => self.b.emit(Op::Restore(self.cell(cell, slot)), ty, &[]),
            Op::Save(cell) => self.b.emit(Op::Save(self.cell(cell, slot)), ty, &copies),
            Op::Get(variable) => self.b.get(own(variable)),
            Op::Set(variable) => self.b.emit(Op::Set(own(variable)), ty, &copies),
            Op::Warp(Warp::Sync(_)) => self.b.emit(Op::SubgroupBarrier, ty, &[]),
            Op::Warp(Warp::Meet(_)) => return,
            Op::Warp(Warp::Vote(_)) => self.ballot(args[1]),
            Op::Warp(Warp::Reduce(_, reduction)) => self.reduce(reduction, args[1], slot),
            Op::Warp(Warp::Peek) => self.peek(args[0], args[1], args[2], slot),
            Op::Binary(op @ (Binary::ShiftRight { .. } | Binary::And))
                if self.may_be_thread_index(args[0]) && self.b.f.as_constant(args[1]).is_some() =>
            {
                self.within_choice(op, copies[0], copies[1])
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

    /// Whether a value is `%tid.x` of a block of any size, which is a choice by that size.
    fn may_be_thread_index(&self, value: Value) -> bool {
        let f = &*self.b.f;
        f.op(value) == Op::Select && f.op(f.args(value)[1]) == Op::Input(Input::ThreadIndex)
    }

    /// Applies an operation to both sides of a choice. On the thread's index it then folds to the subgroup's number
    /// or the lane's, and a driver sees that the first is uniform.
    fn within_choice(&mut self, op: Binary, choice: Value, operand: Value) -> Value {
        let b = &mut self.b;
        let (Op::Select, &[condition, first, second]) = (b.f.op(choice), b.f.args(choice)) else {
            return b.binary(op, choice, operand);
        };
        let [first, second] = [first, second].map(|side| b.binary(op, side, operand));
        b.select(condition, first, second)
    }

    /// Where this thread's warp starts in a subgroup that holds several.
    fn first_lane(&mut self) -> Value {
        let lane = self.b.input(Input::SubgroupLane);
        self.b.and(lane, (self.size - 1) & !(self.width - 1))
    }

    fn ballot(&mut self, holds: Value) -> Value {
        let (first, mut lanes) = (self.first_lane(), self.b.word(0));
        for slot in 0..self.slots {
            let holds = self.value(holds, slot);
            let b = &mut self.b;
            let ballot = b.emit(Op::Ballot, Type::Words(4), &[holds]);
            let words = b.scalars(ballot);
            let all = b.pack(&words[..self.size.div_ceil(32) as usize], 32);
            let own = b.field(all, first, self.width.min(self.size) as u32, false);
            let placed = b.shl(own, slot as u64 * self.size);
            lanes = b.or(lanes, placed);
        }
        lanes
    }

    /// Combines the slots that the extent spans, and then the invocations.
    fn reduce(&mut self, reduction: Reduction, word: Value, slot: usize) -> Value {
        let lanes = match reduction.extent {
            Extent::Tile(lanes) => lanes.into(),
            Extent::Whole => self.width,
            Extent::Prefix => self.size,
        };
        let spanned = lanes.div_ceil(self.size) as usize;
        let first = slot / spanned * spanned;
        let mut combined = self.value(word, first);
        for other in first + 1..first + spanned {
            let theirs = self.value(word, other);
            combined = reduction.op.apply(&mut self.b, combined, theirs);
        }
        let extent = match reduction.extent {
            Extent::Prefix => Extent::Prefix,
            _ if lanes < self.size => Extent::Tile(lanes as u8),
            _ => Extent::Whole,
        };
        self.b.emit(Op::Reduce(Reduction { extent, ..reduction }), Type::I32, &[combined])
    }

    /// Shuffles each word that the slot's threads may want from each slot that may hold it, and then chooses.
    fn peek(&mut self, meeting: Value, word: Value, lane: Value, slot: usize) -> Value {
        let (span, words) = (self.width.min(self.size), self.b.f.args(meeting)[1..].to_vec());
        let (own, slot_bits) = (slot * span as usize..(slot + 1) * span as usize, self.width - span);
        let [word_table, lane_table] = [word, lane].map(|value| self.tables.of(&self.b, value));
        let (word_table, lane_table) = (&word_table[own.clone()], &lane_table[own]);
        let may_want = |&number: &u64| word_table.iter().any(|known| known.may_be(number, low_bits(32)));
        let may_read = |&source: &u64| lane_table.iter().any(|known| known.may_be(source * span, slot_bits));
        let wanted: Vec<_> = (0..words.len() as u64).filter(may_want).collect();
        let sources: Vec<_> = (0..self.slots as u64).filter(may_read).collect();
        let flipped = (0..span).find(|bits| {
            (0..).zip(lane_table).all(|(position, known)| known.must_be(position ^ bits, span - 1))
        });
        let is_in_range = lane_table.iter().all(|known| known.must_be(0, low_bits(32) & !(span - 1)));
        let wants_the_same = !self.divergence.values.contains(word);

        let (word, lane, first) = (self.value(word, slot), self.value(lane, slot), self.first_lane());
        let within = if is_in_range { lane } else { self.b.and(lane, span - 1) };
        let source = self.b.and(lane, slot_bits);
        let invocation = self.b.or(first, within);
        let fetch = |b: &mut Builder, value: Value| match flipped {
            _ if flipped == Some(0) || b.f.as_constant(value).is_some() => value,
            Some(bits) => {
                let bits = b.word(bits);
                b.emit(Op::ShuffleXor, Type::I32, &[value, bits])
            }
            None => b.emit(Op::Shuffle, Type::I32, &[value, invocation]),
        };
        let mut from_slots = Vec::new();
        for source in sources {
            let mut offers: Vec<_> = wanted
                .iter()
                .map(|&number| (number, self.value(words[number as usize], source as usize)))
                .collect();
            if wants_the_same {
                offers = vec![(0, choose(&mut self.b, word, &offers))];
            }
            offers.iter_mut().for_each(|offer| offer.1 = fetch(&mut self.b, offer.1));
            from_slots.push((source * span, choose(&mut self.b, word, &offers)));
        }
        choose(&mut self.b, source, &from_slots)
    }
}

/// The offer whose number is the key, or else the first.
fn choose(b: &mut Builder, key: Value, offers: &[(u64, Value)]) -> Value {
    let Some((&(_, first), others)) = offers.split_first() else { return b.word(0) };
    others.iter().fold(first, |chosen, &(number, offer)| {
        let is_it = b.eq(key, number);
        b.select(is_it, offer, chosen)
    })
}
