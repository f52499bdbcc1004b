//! Arrays, textures and surfaces.

mod arrays;
mod kit;
mod objects;
mod references;
mod views;
