//! Removes the operations on fragments.
//!
//! A product becomes one of cooperative matrices where the target has a fitting kind, the mode of arithmetic allows it,
//! and a warp will be a subgroup. Whatever is left becomes scalars, which the lanes show each other in meetings.

mod batches;
mod cooperative;
mod halves;
mod layout;
mod product;
mod tensor_sum;
mod transfers;

use super::Demand;
use crate::Math;
use crate::analysis::Cfg;
use crate::ir::{Builder, Function, Input, Lanes, Op, Value, Warp};
use crate::passes::simplify;
use crate::ptx::WARP_SIZE;
use crate::target::Needs;
pub use cooperative::stage_matrices;

/// `is_on_subgroups` tells whether a function would get the direct form on subgroups.
pub fn matrices(
    f: &mut Function,
    math: Math,
    demand: &Demand,
    needs: &mut Needs,
    is_on_subgroups: impl FnOnce(&Function) -> bool,
) {
    if !f.code_of(&Cfg::new(f).order).any(|value| matches!(f.op(value), Op::Matrix(_))) {
        return;
    }
    transfers::settle_syncs(f);
    transfers::share_equal_loads(f);
    halves::pass_whole_words(f);
    simplify::remove_dead_code(f);
    let subgroup_size = needs.target.subgroup_size;
    let to_scalars = |f: &mut Function| {
        batches::expand_products(f, math, subgroup_size);
        transfers::expand_transfers(f);
        simplify::simplify(f);
    };
    if let Some((mut candidate, capabilities)) = cooperative::cooperate(f, math, demand, needs.target) {
        to_scalars(&mut candidate);
        if is_on_subgroups(&candidate) {
            needs.used.extend(capabilities);
            *f = candidate;
            return;
        }
    }
    to_scalars(f);
}

fn own_lane(b: &mut Builder) -> Value {
    let thread = b.input(Input::ThreadIndex);
    b.and(thread, u64::from(WARP_SIZE - 1))
}

/// Shows words to the whole warp. Gives the token for [`Warp::Peek`].
fn meet(b: &mut Builder, words: &[Value]) -> Value {
    let everyone = b.word(u64::MAX);
    b.warp(Warp::Meet(Lanes::Aligned), &[&[everyone], words].concat())
}
