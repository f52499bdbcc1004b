//! Keeps lanes in step where all make the same accesses to global memory.
//!
//! Before sm_70 a warp runs one instruction at a time. GCC's OpenMP counts on that: all lanes run its serial code, on one stack
//! in global memory, and each loads a word, changes it and stores it. So the scheduled form pauses wherever loads and stores
//! take turns. Between two pauses the lanes then only load, or all store the same values in the same order.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::pauses;
use crate::analysis::Cfg;
use crate::ir::{Block, Function, Memory, Op, rewrite};
use crate::ptx::Order;

/// The accesses that lanes may have made since they last met.
#[derive(Clone, Copy, Default, PartialEq)]
struct Made {
    loads: bool,
    stores: bool,
}

impl Made {
    fn or(self, other: Made) -> Made {
        Made { loads: self.loads || other.loads, stores: self.stores || other.stores }
    }
}

pub fn pause_between_loads_and_stores(f: &mut Function) {
    let cfg = Cfg::new(f);
    let mut on_exit = SecondaryMap::<Block, Made>::new();
    let mut paused = EntitySet::new();
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for &block in &cfg.order {
            let mut made =
                cfg.predecessors[block].iter().fold(Made::default(), |all, &from| all.or(on_exit[from]));
            for &value in &f.blocks[block].code {
                let op = f.op(value);
                if op == Op::Barrier || op.lanes().is_some() {
                    made = Made::default();
                } else if may_be_common(op) {
                    // An atomic does both.
                    let own = Made { loads: !matches!(op, Op::Store(_)), stores: !matches!(op, Op::Load(_)) };
                    if (own.loads && made.stores) || (own.stores && made.loads) {
                        paused.insert(value);
                    }
                    made = own;
                }
            }
            has_changed |= std::mem::replace(&mut on_exit[block], made) != made;
        }
    }
    rewrite(f, |b, value| {
        if paused.contains(value) {
            pauses::converge(b);
        }
        None
    });
}

/// Any address may be the same in several lanes, even one that follows from the thread's index.
fn may_be_common(op: Op) -> bool {
    op.access().is_some_and(|access| {
        access.memory == Memory::Global && access.order != Order::ReadOnly && !access.is_own
    })
}
