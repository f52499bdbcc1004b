//! Memory, copies and sets.

pub mod describing;

mod allocation;
mod array_copies;
mod batches;
mod copies;
mod managed;
mod ordering;
mod pools;
mod sets;

pub const DECLARATIONS: &[crate::declare::Symbols] = &[
    allocation::CALLS,
    allocation::FORWARDED,
    array_copies::CALLS,
    batches::CALLS,
    batches::FORWARDED,
    copies::CALLS,
    managed::CALLS,
    managed::FORWARDED,
    pools::CALLS,
    pools::FORWARDED,
    sets::CALLS,
];
