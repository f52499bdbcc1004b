//! Allocations, pools and copies.

mod allocation;
mod copies;
mod peers;
mod pointers;
mod pools;
pub mod refused;
mod sets;
mod values;

/// The calls of each file that implements some.
pub const FILES: &[crate::declare::Symbols] = &[
    allocation::CALLS,
    copies::CALLS,
    peers::CALLS,
    pointers::CALLS,
    pools::CALLS,
    sets::CALLS,
    values::CALLS,
];
