//! Graphs and stream capture.

mod capture;
mod copy_nodes;
mod executables;
mod nodes;
mod structure;

pub const DECLARATIONS: &[crate::declare::Symbols] = &[
    capture::FORWARDED,
    copy_nodes::CALLS,
    executables::CALLS,
    executables::FORWARDED,
    nodes::CALLS,
    nodes::FORWARDED,
    structure::FORWARDED,
];
