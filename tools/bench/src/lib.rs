//! The benchmark's kernels and their twins in GLSL, which `ptxvk-compilers` uses too.

pub mod shaders;
pub mod workloads;

/// All the kernels.
pub const PTX: &str = include_str!("../kernels/kernels.ptx");

/// An error is only ever shown.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
