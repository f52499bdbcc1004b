//! Arrays, textures and surfaces.

pub mod array;
pub mod format;
pub mod resource;
pub mod sampling;
