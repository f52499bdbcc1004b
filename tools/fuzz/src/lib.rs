//! Differential fuzzing. A seed names a valid, race-free kernel that ends, a thread form and a profile.

mod flow;
mod generator;
mod memory;
mod program;
mod threads;
mod trial;

pub use trial::Trial;
