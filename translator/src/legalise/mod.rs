//! Passes that leave only what the target can do.

mod approx;
mod convert;
mod faults;
mod float;
mod half;
mod joins;
mod memory;
mod offsets;
mod parameters;
mod runs;
mod spill;
mod workarounds;

pub use faults::report_faults;
pub use float::floats;
pub use joins::join_words;
pub use memory::memory;
pub use parameters::{push_constants, read_parameters};
pub use spill::{Demand, spill};
pub use workarounds::work_around_drivers;
