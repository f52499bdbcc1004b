//! CUDA's rules, on the interpreter and without the C face.

mod graphs;
mod memory;
mod streams;
#[allow(dead_code)]
mod support;
mod textures;
