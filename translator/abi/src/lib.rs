//! What a host and a translated kernel agree on: the kernel's description, the target that it is made for, and the
//! layout of faults, printed text, the heap, textures and tensor maps in memory.
//!
//! It knows nothing of PTX text, SPIR-V or any device.

mod bindings;
pub mod cluster;
mod data;
pub mod description;
pub mod fault;
pub mod heap;
pub mod limits;
pub mod printing;
mod target;
pub mod tensor_map;
pub mod texture;

pub use target::{Capability, Feature, Math, MatrixProduct, MatrixSums, Target, Workaround};
