//! Combines the values of a block's threads in a tree of fixed shape, so that the result is the same on every device.

use crate::ptx::Value;

/// Threads whose states are combined.
#[derive(Clone, Copy)]
pub struct Team<'w> {
    /// A power of two.
    pub size: u32,
    /// The thread's place in it.
    pub rank: Value<'w>,
    /// The threads of the block from one member to the next.
    pub spacing: u32,
}

/// Afterwards the team's first thread has all of its states. `absorb` adds a state to the thread's own.
pub fn fold<'w>(team: Team<'w>, threads: u32, state: &[Value<'w>], absorb: impl Fn(&[Value<'w>])) {
    if team.size == 1 {
        return;
    }
    let w = team.rank.writer;
    let slot = |(index, value): (usize, &Value)| {
        let bytes = value.ty.bytes();
        w.shared(&format!("partial_{index}"), threads * bytes) + w.thread() * bytes
    };
    let slots = Vec::from_iter(state.iter().enumerate().map(slot));
    let publish = || slots.iter().zip(state).for_each(|(slot, &value)| slot.store(value));
    publish();
    for half in (0..team.size.ilog2()).rev().map(|level| 1_u32 << level) {
        w.barrier();
        w.when(team.rank.lt(team.rank.like(half)), || {
            let partner = |(&slot, own): (&Value<'w>, &Value)| {
                (slot + half * team.spacing * own.ty.bytes()).load(own.ty)
            };
            absorb(&Vec::from_iter(slots.iter().zip(state).map(partner)));
            publish();
        });
    }
}
