//! The benchmark's kernels and their twins in GLSL, which `ptxvk-compilers` uses too.

pub mod cublas;
pub mod table;
pub mod twins;
pub mod workloads;

/// An error is only ever shown.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
