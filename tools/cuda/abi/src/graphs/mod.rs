//! Graphs and capture.
