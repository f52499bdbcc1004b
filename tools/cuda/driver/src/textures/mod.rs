//! Arrays, textures and surfaces.

pub mod refused;

/// The calls of each file that implements some.
pub const FILES: &[crate::declare::Symbols] = &[];
