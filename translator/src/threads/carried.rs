//! Keeps in [`Register`]s the values that a scheduled thread carries from one segment to another.
//!
//! As parameters they would be passed at every stop, which is quadratic. A value is saved once, and restored where it
//! is needed. Values whose live ranges do not overlap share a register.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::analysis::{Cfg, Dominators, Loops};
use crate::ir::{Block, Builder, Function, Op, Register, Type, Value};
use crate::passes::ssa;

/// The blocks as one thread runs them, before the stops lead to the scheduler.
pub struct ProgramOrder {
    loops: Loops,
    /// In [`Loops::nested_order`], where a live range is one stretch of blocks.
    blocks: Vec<Block>,
    position: SecondaryMap<Block, usize>,
    /// For a header, the position after its loop.
    after_loop: SecondaryMap<Block, usize>,
}

impl ProgramOrder {
    pub fn new(f: &Function) -> ProgramOrder {
        let cfg = Cfg::new(f);
        let loops = Loops::new(&cfg);
        let blocks = loops.nested_order(&cfg);
        let mut position = SecondaryMap::new();
        let mut after_loop = SecondaryMap::new();
        for (index, &block) in blocks.iter().enumerate() {
            position[block] = index;
            for header in loops.around(block) {
                after_loop[header] = index + 1;
            }
        }
        ProgramOrder { loops, blocks, position, after_loop }
    }

    /// The first block at whose end a register is free, as far as one use goes. A block restores at its start.
    fn free_from(&self, home: Block, user: Block) -> usize {
        // A loop that the value enters from outside uses it again in each iteration.
        let entered = self.loops.around(user).take_while(|&header| !self.loops.contains(header, home));
        match entered.last() {
            Some(outermost) => self.after_loop[outermost],
            None => self.position[user],
        }
    }
}

/// Gives a register to each value whose definition no longer dominates a use.
pub fn keep_in_registers(f: &mut Function, order: &ProgramOrder) {
    let dominators = Dominators::new(&Cfg::new(f));
    let mut home = SecondaryMap::new();
    let mut free_from = FxHashMap::default();
    for &block in &order.blocks {
        for value in f.defined_in(block) {
            home[value] = Some(block);
        }
        for used in f.uses_in(&[block]) {
            if let Some(home) = home[used].filter(|&home| !dominators.dominates(home, block)) {
                let end = free_from.entry(used).or_insert(0);
                *end = order.free_from(home, block).max(*end);
            }
        }
    }

    let mut allocator =
        Allocator { unused: ssa::first_unused_register(f, &order.blocks), taken: FxHashMap::default() };
    let mut registers = FxHashMap::default();
    for (position, &block) in order.blocks.iter().enumerate() {
        let defined: Vec<_> = f.defined_in(block).collect();
        restore_operands(f, block, |used| {
            let is_stranded = home[used].is_some_and(|home| !dominators.dominates(home, block));
            is_stranded.then(|| registers[&used])
        });
        for value in defined {
            if let Some(&end) = free_from.get(&value) {
                let register = allocator.take(f.ty(value), position, end);
                registers.insert(value, register);
                Builder::new(f, block).emit(Op::Save(register), Type::Void, &[value]);
            }
        }
    }
}

/// Makes a block start by restoring those of its operands that have a register.
fn restore_operands(f: &mut Function, block: Block, register_of: impl Fn(Value) -> Option<Register>) {
    let mut data = std::mem::take(&mut f.blocks[block]);
    let mut restored = FxHashMap::default();
    let mut restore = |f: &mut Function, used: Value| {
        let Some(register) = register_of(used) else { return used };
        let ty = f.ty(used);
        *restored.entry(used).or_insert_with(|| Builder::new(f, block).emit(Op::Restore(register), ty, &[]))
    };
    for &value in &data.code {
        for index in 0..f.args(value).len() {
            f.values[value].args[index] = restore(f, f.args(value)[index]);
        }
    }
    data.exit.replace_uses(|used| restore(f, used));
    let restores = std::mem::take(&mut f.blocks[block].code);
    data.code.splice(0..0, restores);
    f.blocks[block] = data;
}

/// Linear scan, after Poletto and Sarkar ("Linear scan register allocation", 1999), with no limit on registers.
struct Allocator {
    unused: Register,
    /// The registers of each type, by the position from which they are free.
    taken: FxHashMap<Type, BinaryHeap<Reverse<(usize, Register)>>>,
}

impl Allocator {
    fn take(&mut self, ty: Type, start: usize, end: usize) -> Register {
        let taken = self.taken.entry(ty).or_default();
        let register = match taken.peek() {
            Some(&Reverse((free_from, register))) if free_from <= start => {
                taken.pop();
                register
            }
            _ => {
                let register = self.unused;
                self.unused = Register::from_u32(register.as_u32() + 1);
                register
            }
        };
        taken.push(Reverse((end, register)));
        register
    }
}
