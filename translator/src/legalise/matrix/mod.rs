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

use crate::Math;
use crate::ir::{ALL_LANES, Builder, Function, Input, Lanes, Value, Warp};
use crate::passes::simplify;
use crate::ptx::WARP_SIZE;
pub use cooperative::{cooperate, stage_matrices};

/// Tidies the code around the operations, for both ways of removing them.
pub fn prepare_matrices(f: &mut Function) {
    transfers::settle_syncs(f);
    transfers::share_equal_loads(f);
    halves::pass_whole_words(f);
    simplify::remove_dead_code(f);
}

/// Turns into scalars the operations that [`cooperate`] has not taken.
pub fn expand_matrices(f: &mut Function, math: Math, subgroup_size: Option<u32>) {
    batches::expand_products(f, math, subgroup_size);
    transfers::expand_transfers(f);
}

fn own_lane(b: &mut Builder) -> Value {
    let thread = b.input(Input::ThreadIndex);
    b.and(thread, u64::from(WARP_SIZE - 1))
}

/// Shows words to the whole warp. Gives the token for [`Warp::Peek`].
fn meet(b: &mut Builder, words: &[Value]) -> Value {
    let everyone = b.word(ALL_LANES);
    b.warp(Warp::Meet(Lanes::Aligned), &[&[everyone], words].concat())
}
