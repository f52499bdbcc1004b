//! Sets of accesses to shared memory, of a bounded size so that the analysis stays linear.

use crate::ir::{Cooperative, Memory, Op, Value};

/// Past this many accesses of one kind, a set stands for every access of that kind.
const MOST_LISTED: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Load,
    Store,
    Atomic,
}

impl Kind {
    pub const ALL: [Kind; 3] = [Kind::Load, Kind::Store, Kind::Atomic];

    /// None for anything but the program's own accesses to shared memory.
    pub fn of(op: Op) -> Option<Kind> {
        op.access().filter(|access| access.memory == Memory::Shared && !access.is_own)?;
        Some(match op {
            Op::Load(_) | Op::Cooperative(Cooperative::Load { .. }) => Kind::Load,
            Op::Store(_) | Op::Cooperative(Cooperative::Store { .. }) => Kind::Store,
            // Any other access is taken to read and write.
            _ => Kind::Atomic,
        })
    }

    pub fn conflicts_with(self, other: Kind) -> bool {
        (self, other) != (Kind::Load, Kind::Load)
    }
}

#[derive(Clone)]
pub enum Members {
    /// In order.
    Listed(Vec<Value>),
    Any,
}

impl Default for Members {
    fn default() -> Members {
        Members::Listed(Vec::new())
    }
}

impl Members {
    pub fn is_empty(&self) -> bool {
        matches!(self, Members::Listed(accesses) if accesses.is_empty())
    }

    fn extend(&mut self, other: &Members) -> bool {
        let Members::Listed(own) = self else { return false };
        let Members::Listed(others) = other else {
            *self = Members::Any;
            return true;
        };
        let count = own.len();
        for access in others {
            if let Err(place) = own.binary_search(access) {
                own.insert(place, *access);
            }
        }
        let has_grown = own.len() > count;
        if own.len() > MOST_LISTED {
            *self = Members::Any;
        }
        has_grown
    }
}

#[derive(Clone, Default)]
pub struct AccessSet([Members; Kind::ALL.len()]);

impl AccessSet {
    pub fn of(kind: Kind, access: Value) -> AccessSet {
        let mut set = AccessSet::default();
        set.0[kind as usize] = Members::Listed(vec![access]);
        set
    }

    pub fn members(&self, kind: Kind) -> &Members {
        &self.0[kind as usize]
    }

    /// Tells whether it has grown.
    pub fn extend(&mut self, other: &AccessSet) -> bool {
        let mut has_grown = false;
        for (own, others) in self.0.iter_mut().zip(&other.0) {
            has_grown |= own.extend(others);
        }
        has_grown
    }
}
