//! Differential fuzzing. A seed names a valid, deterministic kernel that ends, a thread form and a profile.

mod flow;
mod generator;
mod lockstep;
mod memory;
mod messages;
mod program;
mod threads;
mod trial;

pub use trial::Trial;
