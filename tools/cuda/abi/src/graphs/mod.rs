//! Graphs and stream capture.

pub mod capture;
pub mod executable;
pub mod graph;
pub mod node;
