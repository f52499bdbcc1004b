//! Gives a shuffle the simplest source lane that serves the lanes that use its result.
//!
//! A shuffle down or up clamps its source, which takes several instructions. In a sum for the first lane, each step
//! reads what a butterfly would, so the bits stay the same. In a scan, the clamped lanes drop what they read.
//!
//! Such a lane may then read one that is not there. Exact arithmetic may test that undefined value, but either way is
//! harmless.

use rustc_hash::FxHashMap;

use super::demand::{demanded_lanes, lanes_in};
use super::rows::if_assumption_holds;
use crate::analysis::Cfg;
use crate::ir::{Binary, Builder, Function, Input, Op, Value, Warp, rewrite};
use crate::threads::lanes::LaneTables;

pub fn simplify(f: &mut Function, mut tables: LaneTables) {
    let warp_size = tables.width;
    let cfg = Cfg::new(f);
    let b = Builder::new(f, f.entry);
    let demand = demanded_lanes(&b, &cfg, &mut tables);
    let peeks = b.f.code_of(&cfg.order).filter(|&value| b.f.op(value) == Op::Warp(Warp::Peek));
    let moves: FxHashMap<_, _> = peeks
        .filter_map(|peek| Some((peek, simple_move(&b, &mut tables, b.f.args(peek)[2], demand[peek])?)))
        .collect();

    rewrite(f, |b, peek| {
        let &(op, operand) = moves.get(&peek)?;
        let thread = b.input(Input::ThreadIndex);
        let lane = b.and(thread, u64::from(warp_size - 1));
        let source = b.binary(op, lane, operand);
        let meeting = b.f.args(peek)[0];
        let word = b.f.args(peek)[1];
        let simple = b.warp(Warp::Peek, &[meeting, word, source]);
        Some(vec![if_assumption_holds(b, &tables, simple, peek)])
    });
}

/// An operation with a constant that makes a clamped source of the lane's own number, in each of these lanes.
fn simple_move(b: &Builder, tables: &mut LaneTables, source: Value, users: u32) -> Option<(Binary, u64)> {
    let warp_size = tables.width;
    if b.f.op(source) != Op::Select {
        return None;
    }
    let table = tables.of(b, source);
    let lane_bits = u64::from(warp_size - 1);
    let with_source = |lane: u32| Some((u64::from(lane), table[lane as usize].in_bits(lane_bits)?));
    let pairs: Vec<_> = lanes_in(users, warp_size).map(with_source).collect::<Option<_>>()?;
    let common = |difference: &dyn Fn(u64, u64) -> u64| {
        let mut differences = pairs.iter().map(|&(lane, source)| difference(lane, source) & lane_bits);
        differences.next().filter(|&first| differences.all(|other| other == first))
    };
    let flipped = common(&|lane, source| lane ^ source).map(|bits| (Binary::Xor, bits));
    flipped
        .or_else(|| common(&|lane, source| source.wrapping_sub(lane)).map(|distance| (Binary::Add, distance)))
}
