//! Differential fuzzing. A seed names a valid, deterministic kernel that ends, and how it is translated.

mod bits;
mod clusters;
mod copies;
mod flow;
mod generator;
mod library;
mod lockstep;
mod memory;
mod messages;
mod program;
mod threads;
mod trees;
mod trial;

pub use trial::Trial;
