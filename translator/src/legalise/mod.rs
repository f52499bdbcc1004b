//! Passes that leave only what the target can do.
//!
//! Each takes IR whose operations mean what PTX says, and rewrites those of one kind to ones that Vulkan has. A pass that
//! relies on a capability notes it in [`crate::target::Needs`], and so the module comes to require it.
//!
//! Where a match gives operations their meaning, it names them all. Where it only looks for a pattern, it passes over
//! the rest: whatever no pass removes comes to the match in [`crate::spirv`], which is exhaustive.

mod atomics;
mod bindings;
mod divide;
mod faults;
mod field;
mod floats;
mod integer;
mod joins;
mod matrix;
mod memory;
mod offsets;
mod pairs;
mod parameters;
mod permute;
mod spill;
mod workarounds;

pub use bindings::{bind_memory, name_buffers};
pub use faults::report_faults;
pub use floats::floats;
pub use integer::integers;
pub use joins::join_words;
pub use matrix::{cooperate, expand_matrices, prepare_matrices, stage_matrices};
pub use memory::memory;
pub use pairs::split_into_pairs;
pub use parameters::{push_constants, read_parameters};
pub use spill::{Demand, spill};
pub use workarounds::{hide_operands, survives_false_fences, work_around_drivers};
