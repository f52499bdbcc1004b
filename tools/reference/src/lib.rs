//! What PTX computes, in plain Rust, to judge translated kernels by.

pub mod sfu;
