//! Graphs and capture.

mod adding;
mod capture;
mod executables;
mod getters;
mod lists;
mod reading;
pub mod refused;
mod resources;
mod setters;
mod structure;

/// The calls of each file that implements some.
pub const FILES: &[crate::declare::Symbols] = &[
    adding::CALLS,
    capture::CALLS,
    executables::CALLS,
    getters::CALLS,
    resources::CALLS,
    setters::CALLS,
    structure::CALLS,
];
