//! Passes that leave only what the target can do.

mod approx;
mod convert;
mod float;
mod memory;
mod parameters;
mod workarounds;

pub use float::floats;
pub use memory::memory;
pub use parameters::{push_constants, read_parameters};
pub use workarounds::work_around_drivers;
