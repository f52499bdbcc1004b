//! Reductions over the lanes of a warp: subgroup arithmetic where that gives the same, and otherwise peeks.

mod demand;
mod sources;
mod trees;

use super::holds;
use super::lanes::{Tables, tile};
use crate::description::Subgroups;
use crate::ir::{
    Builder, Extent, Function, Instruction, Lanes, Op, Reduction, Value, Warp, low_bits, rewrite,
};
use crate::ptx::Axis;
use crate::{Capability, Math, Target, Workaround};

/// How far back in its block a mask is looked for.
const MOST_DISTANCE: usize = 256;

/// What subgroup arithmetic may be used for.
#[derive(Clone, Copy)]
pub struct Reductions {
    /// For `redux`.
    are_offered: bool,
    replace_trees: bool,
    /// The bits of a sum then depend on the device.
    add_floats: bool,
}

impl Reductions {
    pub fn offered_by(target: &Target, math: Math) -> Reductions {
        let has = |capability| target.capabilities.contains(&capability);
        let are_offered = has(Capability::SubgroupArithmetic);
        Reductions {
            are_offered,
            replace_trees: are_offered && !target.workarounds.contains(&Workaround::SlowReductions),
            add_floats: math == Math::Fast && has(Capability::Arithmetic32),
        }
    }
}

/// Afterwards the extent of each [`Warp::Reduce`] says all that its mask does.
pub fn prepare_for_subgroups(f: &mut Function, offered: Reductions, subgroups: Subgroups, warp_size: u32) {
    let has_shuffles = holds(f, |op| op == Op::Warp(Warp::Peek));
    let mut tables = Tables::new(warp_size);
    expand_unless(f, warp_size, |b, mask| extent_of(b, &mut tables, mask).filter(|_| offered.are_offered));
    if !has_shuffles {
        return;
    }
    // Programs take `%tid.x % 32` for the lane, which holds only for some blocks.
    let mut assumptions: Vec<fn(u32) -> Tables> = vec![Tables::new];
    if f.block.is_none() {
        assumptions.push(Tables::for_whole_rows);
    }
    // With several slots, some steps of a tree cost no shuffle at all.
    if offered.replace_trees && subgroups.threads == subgroups.size {
        let allowed = trees::Allowed { floats: offered.add_floats, prefixes: subgroups.size == warp_size };
        assumptions.iter().for_each(|tables| trees::replace(f, tables(warp_size), allowed));
    }
    assumptions.iter().for_each(|tables| sources::simplify(f, tables(warp_size)));
}

/// `better` if what the tables assume holds, and else a copy of the instruction `written`. A driver knows which, once it
/// has the block's size, and drops the other.
fn when_rows_are_whole(b: &mut Builder, tables: &Tables, better: Value, written: Value) -> Value {
    if !tables.has_whole_rows {
        return better;
    }
    let row = b.block_size(Axis::X);
    let spare = b.and(row, u64::from(tables.width - 1));
    let is_whole = b.eq(spare, 0);
    let Instruction { op, ty, args, .. } = b.f.values[written].clone();
    let written = b.emit(op, ty, &args);
    b.select(is_whole, better, written)
}

/// Leaves no [`Warp::Reduce`].
pub fn expand(f: &mut Function, warp_size: u32) {
    expand_unless(f, warp_size, |_, _| None);
}

fn expand_unless(
    f: &mut Function,
    warp_size: u32,
    mut native_extent: impl FnMut(&Builder, Value) -> Option<Extent>,
) {
    if !holds(f, |op| matches!(op, Op::Warp(Warp::Reduce(..)))) {
        return;
    }
    rewrite(f, |b, value| {
        let (Op::Warp(Warp::Reduce(lanes, reduction)), &[mask, word]) = (b.f.op(value), b.f.args(value))
        else {
            return None;
        };
        let Some(extent) = native_extent(b, mask) else {
            return Some(vec![by_peeks(b, lanes, reduction, [mask, word], warp_size)]);
        };
        b.f.values[value].op = Op::Warp(Warp::Reduce(lanes, Reduction { extent, ..reduction }));
        None
    });
}

/// The extent that a mask stands for, in the lanes that it names.
fn extent_of(b: &Builder, tables: &mut Tables, mask: Value) -> Option<Extent> {
    let warp_size = tables.width;
    let is_active_mask = b.f.op(mask) == Op::Warp(Warp::Vote(Lanes::Converged))
        && b.f.as_constant(b.f.args(mask)[1]) == Some(1)
        && b.f.blocks[b.block].code.iter().rev().take(MOST_DISTANCE).any(|&earlier| earlier == mask);
    if is_active_mask {
        return Some(Extent::Whole);
    }
    let table = tables.of(b, mask);
    let is_tile = |&width: &u32| {
        (0..).zip(table.iter()).all(|(lane, known)| {
            !known.may_be(u64::MAX, 1 << lane) || known.must_be(tile(lane, width), low_bits(warp_size))
        })
    };
    (1..=warp_size.ilog2())
        .map(|logarithm| 1 << logarithm)
        .find(is_tile)
        .map(|width| extent(width, warp_size))
}

fn extent(width: u32, warp_size: u32) -> Extent {
    if width == warp_size { Extent::Whole } else { Extent::Tile(width as u8) }
}

/// Written out for each lane: a loop would spend lavapipe 22's budget.
fn by_peeks(
    b: &mut Builder,
    lanes: Lanes,
    reduction: Reduction,
    [mask, word]: [Value; 2],
    warp_size: u32,
) -> Value {
    let (truth, first_word) = (b.boolean(true), b.word(0));
    let votes = b.warp(Warp::Vote(lanes), &[mask, truth]);
    let present = b.and(votes, mask);
    let meeting = b.warp(Warp::Meet(lanes), &[mask, word]);
    let identity = b.word(reduction.op.identity());
    (0..u64::from(warp_size)).fold(identity, |total, other| {
        let (other_lane, bit) = (b.word(other), b.and(present, 1 << other));
        let (theirs, is_present) = (b.warp(Warp::Peek, &[meeting, first_word, other_lane]), b.ne(bit, 0));
        let term = b.select(is_present, theirs, identity);
        reduction.op.apply(b, total, term)
    })
}
