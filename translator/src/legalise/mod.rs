//! Passes that leave only what the target can do.

mod atomics;
mod divide;
mod faults;
mod field;
mod floats;
mod integer;
mod joins;
mod matrix;
mod memory;
mod offsets;
mod parameters;
mod permute;
mod spill;
mod workarounds;

pub use faults::report_faults;
pub use floats::floats;
pub use integer::integers;
pub use joins::join_words;
pub use matrix::{cooperate, expand_matrices, prepare_matrices, stage_matrices};
pub use memory::memory;
pub use parameters::{push_constants, read_parameters};
pub use spill::{Demand, spill};
pub use workarounds::work_around_drivers;
