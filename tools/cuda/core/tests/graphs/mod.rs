//! Graphs, executables and capture.

mod capture;
mod executables;
pub mod helpers;
mod memory;
mod structure;
mod updates;
mod user_objects;
