//! Removes the operations on fragments.
//!
//! A product becomes one of cooperative matrices where the target has a fitting kind, the mode of arithmetic allows it,
//! and a warp will be a subgroup. Whatever is left becomes scalars, which the lanes show each other in meetings.

mod batches;
mod cooperative;
mod halves;
mod issued;
mod layout;
mod narrow_sum;
mod product;
mod tensor_copy;
mod tensor_sum;
mod transfers;
mod warpgroup;

use crate::analysis::Cfg;
use crate::ir::{
    ALL_LANES, Builder, Function, Input, Lanes, Matrix, Op, Type, Value, Warp, low_bits, rewrite,
};
use crate::passes::simplify;
use crate::ptx::WARP_SIZE;
use crate::{Math, threads};
pub use cooperative::{cooperate, stage_matrices};

/// Tidies the code around the operations, for both ways of removing them.
pub fn prepare_matrices(f: &mut Function) {
    settle_placeholders(f);
    transfers::settle_syncs(f);
    transfers::share_equal_loads(f);
    halves::pass_whole_words(f);
    simplify::remove_dead_code(f);
}

/// Turns into scalars the operations that [`cooperate`] has not taken.
pub fn expand_matrices(f: &mut Function, math: Math, subgroup_size: Option<u32>) {
    batches::expand_products(f, math, subgroup_size);
    warpgroup::expand_chains(f, math);
    issued::expand_issued(f, math);
    transfers::expand_transfers(f);
}

/// Gives their values to [`Matrix::Locate`] and [`Matrix::IsWholeBlock`].
fn settle_placeholders(f: &mut Function) {
    if !f.contains(|op| matches!(op, Op::Matrix(Matrix::Locate(_) | Matrix::IsWholeBlock))) {
        return;
    }
    let divergence = threads::divergence_in_block(f, &Cfg::new(f));
    rewrite(f, |b, value| match b.f.op(value) {
        Op::Matrix(Matrix::Locate(_)) => Some(b.f.args(value).to_vec()),
        Op::Matrix(Matrix::IsWholeBlock) => Some(vec![b.boolean(!divergence.blocks.contains(b.block))]),
        _ => None,
    });
    simplify::simplify(f);
}

/// Runs `body` on a state and each number below `count`, in a loop that drivers leave rolled.
fn count_rolled(
    b: &mut Builder,
    count: usize,
    first: &[Value],
    body: impl FnOnce(&mut Builder, Value, &[Value]) -> Vec<Value>,
) -> Vec<Value> {
    if count == 1 {
        let zero = b.word(0);
        return body(b, zero, first);
    }
    let count = b.word(count as u64);
    b.count_to(count, first, |b, number, state| {
        b.emit(Op::KeepRolled, Type::Void, &[]);
        body(b, number, state)
    })
}

/// The values of the member that has this number.
fn select_member(b: &mut Builder, number: Value, members: &[Vec<Value>]) -> Vec<Value> {
    let mut chosen = members[0].clone();
    for (own_number, member) in (0..).zip(members).skip(1) {
        let is_current = b.eq(number, own_number);
        chosen = batches::select_each(b, is_current, member, &chosen);
    }
    chosen
}

/// Those of a word that is full of floats of this width.
fn sign_bits(width: u32) -> u64 {
    (low_bits(32) / low_bits(width)) << (width - 1)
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
