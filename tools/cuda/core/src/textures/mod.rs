//! Arrays, texture and surface objects, and the deprecated references.
//!
//! An array is linear memory without padding, and a texture is a descriptor that kernels read. Every kind of texture
//! comes about in the same steps: `texels` finds the memory and its shape, `view` narrows that, and `sampling` says
//! how it is read.

pub mod array;
mod binding;
mod format;
pub mod hooks;
pub mod lifetime;
pub mod limits;
pub mod object;
pub mod reference;
mod sampling;
mod texels;
mod view;
