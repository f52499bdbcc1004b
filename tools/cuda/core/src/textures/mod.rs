//! Arrays, textures and surfaces.

pub mod hooks;
