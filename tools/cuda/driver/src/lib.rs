//! The CUDA driver API on Vulkan, written from its public documentation.
//!
//! This is only the C face: it turns arguments into values, and results into codes. The objects and their rules are in
//! `ptxvk-cuda-core`. A file holds a group of calls, each declared once with its version and its per-thread twin.

#![allow(non_snake_case, clippy::too_many_arguments)]

mod call;
mod contexts;
mod declare;
mod devices;
mod events;
mod export_tables;
mod functions;
mod graphs;
mod groups;
mod jit;
mod launch;
mod libraries;
mod linking;
mod lookup;
pub mod manual;
mod memory;
mod modules;
mod prelude;
mod process;
mod refused;
mod staged;
mod streams;
mod tensor_maps;
mod textures;
