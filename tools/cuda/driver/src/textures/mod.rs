//! Arrays, textures and surfaces.

mod array;
mod object;
mod reference;
pub mod refused;

/// The calls of each file that implements some.
pub const FILES: &[crate::declare::Symbols] = &[array::CALLS, object::CALLS, reference::CALLS];
