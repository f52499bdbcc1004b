//! Graphs, executables and capture.

mod capture;
mod executables;
mod helpers;
mod memory;
mod structure;
mod updates;
mod user_objects;
