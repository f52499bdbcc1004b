//! Arrays, textures and surfaces.

pub mod format;

mod arrays;
mod objects;

pub const DECLARATIONS: &[crate::declare::Symbols] = &[arrays::CALLS, arrays::FORWARDED, objects::CALLS];
