//! Keeps in *cells* the values that a scheduled thread carries from one segment to another.
//!
//! As parameters they would be passed at every stop, which is quadratic. A cell is written once and read where it is
//! needed, and stays out of SSA form until the code is nested. Values whose lives do not overlap share a cell.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::analysis::{Cfg, Dominators, Loops};
use crate::ir::{Block, Builder, Function, Op, Type, Value};
use crate::passes::ssa;

/// The program as one thread runs it, before the stops lead to the scheduler.
pub struct Timeline {
    loops: Loops,
    /// In [`Loops::nested_order`], where a value lives in one stretch of blocks.
    order: Vec<Block>,
    position: SecondaryMap<Block, usize>,
    /// For a header, the position after its loop.
    after_loop: SecondaryMap<Block, usize>,
}

impl Timeline {
    pub fn new(f: &Function) -> Timeline {
        let cfg = Cfg::new(f);
        let loops = Loops::new(&cfg);
        let order = loops.nested_order(&cfg);
        let mut position = SecondaryMap::new();
        let mut after_loop = SecondaryMap::new();
        for (index, &block) in order.iter().enumerate() {
            position[block] = index;
            loops.around(block).for_each(|header| after_loop[header] = index + 1);
        }
        Timeline { loops, order, position, after_loop }
    }

    /// The first block at whose end a cell is free, as far as this use goes. A block reads its cells at its start.
    fn free_from(&self, home: Block, user: Block) -> usize {
        let entered = self.loops.around(user).take_while(|&header| !self.loops.contains(header, home));
        entered.last().map_or(self.position[user], |header| self.after_loop[header])
    }
}

/// Gives a cell to each value whose definition no longer dominates a use.
pub fn keep_in_cells(f: &mut Function, timeline: &Timeline) {
    let dominators = Dominators::new(&Cfg::new(f));
    let defined_in =
        |f: &Function, block: Block| [&f.blocks[block].parameters[..], &f.blocks[block].code].concat();
    let mut home = SecondaryMap::new();
    let mut free_from = FxHashMap::default();
    for &block in &timeline.order {
        defined_in(f, block).into_iter().for_each(|value| home[value] = Some(block));
        for used in f.uses_in(&[block]) {
            if let Some(home) = home[used].filter(|&home| !dominators.dominates(home, block)) {
                let end = free_from.entry(used).or_insert(0);
                *end = timeline.free_from(home, block).max(*end);
            }
        }
    }

    let mut allocator =
        Allocator { count: ssa::unused_cell(f, &timeline.order), cells: FxHashMap::default() };
    let mut cells = FxHashMap::default();
    for (position, &block) in timeline.order.iter().enumerate() {
        let defined = defined_in(f, block);
        restore(f, block, |used| {
            let is_stranded = home[used].is_some_and(|home| !dominators.dominates(home, block));
            is_stranded.then(|| cells[&used])
        });
        for value in defined {
            if let Some(&end) = free_from.get(&value) {
                let cell = allocator.take(f.ty(value), position, end);
                cells.insert(value, cell);
                Builder::new(f, block).emit(Op::Save(cell), Type::Void, &[value]);
            }
        }
    }
}

/// Makes a block read those of its operands that have a cell.
fn restore(f: &mut Function, block: Block, cell_of: impl Fn(Value) -> Option<u32>) {
    let mut data = std::mem::take(&mut f.blocks[block]);
    let mut restored = FxHashMap::default();
    let mut read = |f: &mut Function, used: Value| {
        let Some(cell) = cell_of(used) else { return used };
        let ty = f.ty(used);
        *restored.entry(used).or_insert_with(|| Builder::new(f, block).emit(Op::Restore(cell), ty, &[]))
    };
    for &value in &data.code {
        for index in 0..f.args(value).len() {
            f.values[value].args[index] = read(f, f.args(value)[index]);
        }
    }
    data.exit.replace_uses(|used| read(f, used));
    data.code.splice(0..0, std::mem::take(&mut f.blocks[block].code));
    f.blocks[block] = data;
}

/// Linear scan, after Poletto and Sarkar ("Linear scan register allocation", 1999), with no limit on registers.
struct Allocator {
    count: u32,
    /// The cells of each type, by the position from which they are free.
    cells: FxHashMap<Type, BinaryHeap<Reverse<(usize, u32)>>>,
}

impl Allocator {
    fn take(&mut self, ty: Type, start: usize, end: usize) -> u32 {
        let cells = self.cells.entry(ty).or_default();
        let cell = match cells.peek() {
            Some(&Reverse((free_from, cell))) if free_from <= start => {
                cells.pop();
                cell
            }
            _ => {
                self.count += 1;
                self.count - 1
            }
        };
        cells.push(Reverse((end, cell)));
        cell
    }
}
