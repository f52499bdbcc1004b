//! Which base each address is computed from, for the passes that tell memories or variables apart.

use cranelift_entity::SecondaryMap;

use super::Cfg;
use crate::ir::{Function, Op, Value};

/// What a value is made of.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Origin<Base> {
    /// Nothing has been found yet.
    #[default]
    Unseen,
    /// No base is part of it.
    Offset,
    /// That base, plus an offset.
    Inside(Base),
    Unknown,
}

impl<Base: Copy + PartialEq> Origin<Base> {
    pub fn either(self, other: Self) -> Self {
        match (self, other) {
            (Origin::Unseen, only) | (only, Origin::Unseen) => only,
            _ if self == other => self,
            _ => Origin::Unknown,
        }
    }

    pub fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Origin::Unseen, _) | (_, Origin::Unseen) => Origin::Unseen,
            (Origin::Offset, base) | (base, Origin::Offset) => base,
            _ => Origin::Unknown,
        }
    }
}

pub type Origins<Base> = SecondaryMap<Value, Origin<Base>>;

/// Starts from the hope that nothing flows around loops, and revises until that settles. An origin only ever moves
/// towards `Unknown`, in at most two steps.
///
/// `transfer` gives a value's origin from those of its arguments. It is not asked about parameters and selections.
pub fn origins<Base: Copy + PartialEq>(
    f: &Function,
    cfg: &Cfg,
    transfer: impl Fn(Value, &Origins<Base>) -> Origin<Base>,
) -> Origins<Base> {
    let mut users: SecondaryMap<Value, Vec<Value>> = SecondaryMap::new();
    for (arg, parameter) in f.passed_from(&cfg.order) {
        users[arg].push(parameter);
    }
    for value in f.code_of(&cfg.order) {
        for &arg in f.args(value) {
            users[arg].push(value);
        }
    }

    let mut origins = Origins::new();
    // Each value to look at, with the origin of the argument that has changed.
    let mut work: Vec<_> = f.values.keys().map(|value| (value, Origin::Unseen)).rev().collect();
    while let Some((value, received)) = work.pop() {
        let found = match f.op(value) {
            Op::Parameter => received,
            Op::Select => origins[f.args(value)[1]].either(origins[f.args(value)[2]]),
            _ => transfer(value, &origins),
        };
        let merged = origins[value].either(found);
        if std::mem::replace(&mut origins[value], merged) != merged {
            work.extend(users[value].iter().map(|&user| (user, merged)));
        }
    }
    origins
}
