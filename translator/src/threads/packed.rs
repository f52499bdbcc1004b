//! Warps on subgroups. An invocation has a [slot](super::slots) for each thread that it runs: one if a subgroup is as wide
//! as a warp or wider, and otherwise enough for a subgroup to run a whole warp.

use super::convergent::Convergent;
use super::lanes::LaneTables;
use super::reconvergence::Reconvergence;
use super::slots::Copier;
use super::subgroup_ops::{self, Layout, Peek, Selector};
use super::uniformity::{Level, Uniformity};
use crate::analysis::Cfg;
use crate::description::Subgroups;
use crate::ir::{Binary, Builder, Function, Input, Instruction, Op, Value, Warp};
use crate::limits;
use crate::passes::Declined;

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

    let mut copier = Copier::new(f, &cfg, divergence, layout.slots);
    number_threads(&mut copier, layout, subgroups);
    let mut warps = Warps { layout, tables: LaneTables::new(warp_size) };
    copier.copy(&cfg, &mut |copier, value, slot| warps.copy(copier, value, slot));
    Ok(reconvergence)
}

/// Numbers the threads by their subgroups, since Vulkan does not say how those lie in a workgroup.
fn number_threads(copier: &mut Copier, layout: Layout, subgroups: Subgroups) {
    let Layout { subgroup_size, slots, .. } = layout;
    let b = &mut copier.b;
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
    copier.values[thread_index] =
        (0..slots as u64).map(|slot| b.or(of_first_slot, slot * subgroup_size)).collect();
}

struct Warps {
    layout: Layout,
    tables: LaneTables,
}

impl Warps {
    /// A slot's copy of an instruction, if that concerns its warp.
    fn copy(&mut self, copier: &mut Copier, value: Value, slot: usize) -> Option<Value> {
        let Instruction { op, ty, args, .. } = copier.b.f.values[value].clone();
        Some(match op {
            Op::Warp(Warp::Sync(_)) => copier.b.emit(Op::SubgroupBarrier, ty, &[]),
            // Its peeks do all the work.
            Op::Warp(Warp::Meet(_)) => value,
            Op::Warp(Warp::Peek) => self.peek(copier, [args[0], args[1], args[2]], slot),
            Op::Warp(Warp::Vote(_)) => {
                let conditions = copier.in_each_slot(args[1]);
                subgroup_ops::vote(&mut copier.b, self.layout, &conditions)
            }
            Op::Warp(Warp::Reduce(_, reduction)) => {
                let words = copier.in_each_slot(args[1]);
                subgroup_ops::reduce(&mut copier.b, self.layout, reduction, &words, slot)
            }
            Op::Warp(Warp::Yield | Warp::Await) => unreachable!("a kernel that waits is scheduled"),
            Op::Binary(op @ (Binary::ShiftRight { .. } | Binary::And))
                if may_be_thread_index(copier.b.f, args[0]) && copier.b.f.as_constant(args[1]).is_some() =>
            {
                let selection = copier.value(args[0], slot);
                in_both_arms(&mut copier.b, op, selection, args[1])
            }
            _ => return None,
        })
    }

    fn peek(&mut self, copier: &mut Copier, [meeting, word, lane]: [Value; 3], slot: usize) -> Value {
        let word_table = self.tables.of(&copier.b, word);
        let lane_table = self.tables.of(&copier.b, lane);
        let peek = Peek {
            shown: copier.b.f.args(meeting)[1..].iter().map(|&shown| copier.in_each_slot(shown)).collect(),
            word: Selector { value: copier.value(word, slot), known: self.layout.in_slot(&word_table, slot) },
            is_word_uniform: !copier.divergence.values.contains(word),
            lane: Selector { value: copier.value(lane, slot), known: self.layout.in_slot(&lane_table, slot) },
        };
        subgroup_ops::peek(&mut copier.b, self.layout, &peek)
    }
}

/// Whether a value is `%tid.x` of a block of any size, which is a selection by that size.
fn may_be_thread_index(f: &Function, value: Value) -> bool {
    f.op(value) == Op::Select && f.op(f.args(value)[1]) == Op::Input(Input::ThreadIndex)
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
