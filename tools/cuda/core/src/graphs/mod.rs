//! Graphs and capture.

pub mod hooks;
