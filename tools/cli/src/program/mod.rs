//! Prebuilt CUDA programs for Linux: what they need, and the libraries that we have for them.

pub mod elf;
pub mod libraries;
pub mod linked;
