//! What dead threads may not do, and the values that they therefore lack.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::analysis::{Cfg, flows_through_registers};
use crate::ir::{Block, Function, Memory, Op, Value, Values};
use crate::ptx::Order;
use crate::threads::convergent::Convergent;

/// A dead thread would race with the living for any memory that can change. It meets other lanes only at convergent
/// operations. Other operations with an effect are not listed here, but it skips those too.
pub fn is_only_for_the_living(op: Op, convergent: Convergent) -> bool {
    match op {
        Op::Load(access) => access.order != Order::ReadOnly && access.memory != Memory::Control,
        Op::Warp(_) => !convergent.includes(op),
        _ => false,
    }
}

/// The values that follow from what only the living do in these blocks.
pub fn unknown_to_the_dead(
    f: &Function,
    cfg: &Cfg,
    blocks: &[Block],
    convergent: Convergent,
) -> EntitySet<Value> {
    let mut users: SecondaryMap<Value, Values> = SecondaryMap::new();
    for (from, to) in f.passed_from(&cfg.order).chain(flows_through_registers(f, cfg)) {
        users[from].push(to);
    }
    // The dead learn what the living do from a meeting that they attend.
    let tells_the_dead = |op: Op| convergent.includes(op) && op.lanes().is_some();
    for value in f.code_of(&cfg.order).filter(|&value| !tells_the_dead(f.op(value))) {
        for &arg in f.args(value) {
            users[arg].push(value);
        }
    }

    let mut unknown = EntitySet::new();
    let mut work: Vec<_> =
        f.code_of(blocks).filter(|&value| is_only_for_the_living(f.op(value), convergent)).collect();
    while let Some(value) = work.pop() {
        if unknown.insert(value) {
            work.extend(&users[value]);
        }
    }
    unknown
}
