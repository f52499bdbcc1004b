//! Reductions over the lanes of a warp: subgroup arithmetic or two steps in memory where those give the same, and otherwise peeks.

mod demand;
mod rows;
mod sources;
mod trees;

use super::lanes::{LaneTables, tile};
use crate::description::Subgroups;
use crate::ir::{Builder, Extent, Function, Lanes, Op, Reduction, Value, Warp, low_bits, rewrite};
use crate::{Capability, Math, Target, Workaround};

/// How far back in its block a mask is looked for.
const MOST_DISTANCE: usize = 256;

/// What subgroup arithmetic may be used for.
#[derive(Clone, Copy)]
pub struct Reductions {
    /// For `redux`.
    pub are_offered: bool,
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

/// Keeps each [`Warp::Reduce`] whose mask stands for an extent, which then says all that the mask does. Expands the
/// rest.
pub fn find_extents(f: &mut Function, warp_size: u32) {
    let mut tables = LaneTables::new(warp_size);
    expand_unless(f, warp_size, |b, mask| extent_of(b, &mut tables, mask));
}

/// See [`trees`].
pub fn replace_trees(f: &mut Function, offered: Reductions, subgroups: Subgroups, warp_size: u32) {
    // With several slots, some steps of a tree cost no shuffle at all.
    if !offered.replace_trees || subgroups.threads > subgroups.size {
        return;
    }
    // Vulkan has no scan of a part of a subgroup.
    let allowed = trees::Allowed { floats: offered.add_floats, prefixes: subgroups.size == warp_size };
    for tables in rows::assumptions(f, warp_size) {
        trees::replace(f, tables, allowed);
    }
}

/// See [`sources`].
pub fn simplify_sources(f: &mut Function, warp_size: u32) {
    for tables in rows::assumptions(f, warp_size) {
        sources::simplify(f, tables);
    }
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
    if !f.contains(|op| matches!(op, Op::Warp(Warp::Reduce(..)))) {
        return;
    }
    rewrite(f, |b, value| {
        let (Op::Warp(Warp::Reduce(lanes, reduction)), &[mask, word]) = (b.f.op(value), b.f.args(value))
        else {
            return None;
        };
        let Some(extent) = native_extent(b, mask) else {
            return Some(vec![by_peeks(b, lanes, reduction, mask, word, warp_size)]);
        };
        b.f.values[value].op = Op::Warp(Warp::Reduce(lanes, Reduction { extent, ..reduction }));
        None
    });
}

/// The extent that a mask stands for, in the lanes that it names.
fn extent_of(b: &Builder, tables: &mut LaneTables, mask: Value) -> Option<Extent> {
    let warp_size = tables.width;
    // `activemask` names just the lanes that are here, if it was taken in this very block.
    let is_active_mask = b.f.op(mask) == Op::Warp(Warp::Vote(Lanes::Converged))
        && b.f.as_constant(b.f.args(mask)[1]) == Some(1)
        && b.f.blocks[b.block].code.iter().rev().take(MOST_DISTANCE).any(|&earlier| earlier == mask);
    if is_active_mask {
        return Some(Extent::Whole);
    }
    let table = tables.of(b, mask);
    let is_tile = |&width: &u32| {
        (0..).zip(table.iter()).all(|(lane, known)| {
            // A lane that does not name itself does not come here.
            !known.may_be(u64::MAX, 1 << lane) || known.must_be(tile(lane, width), low_bits(warp_size))
        })
    };
    let width = (1..=warp_size.ilog2()).map(|logarithm| 1 << logarithm).find(is_tile)?;
    Some(Extent::of_tile(width, warp_size))
}

/// Written out for each lane: a loop would spend lavapipe 22's budget.
fn by_peeks(
    b: &mut Builder,
    lanes: Lanes,
    reduction: Reduction,
    mask: Value,
    word: Value,
    warp_size: u32,
) -> Value {
    let truth = b.boolean(true);
    let first_word = b.word(0);
    let votes = b.warp(Warp::Vote(lanes), &[mask, truth]);
    let present = b.and(votes, mask);
    let meeting = b.warp(Warp::Meet(lanes), &[mask, word]);
    let identity = b.word(reduction.op.identity());
    let mut total = identity;
    for other in 0..u64::from(warp_size) {
        let other_lane = b.word(other);
        let bit = b.and(present, 1 << other);
        let theirs = b.warp(Warp::Peek, &[meeting, first_word, other_lane]);
        let is_present = b.ne(bit, 0);
        let term = b.select(is_present, theirs, identity);
        total = reduction.op.apply(b, total, term);
    }
    total
}
