//! From what a program calls an image to functions that can be launched.

mod file;
pub mod function;
pub mod image;
pub mod library;
pub mod link;
pub mod module;
pub mod packed;
pub mod source;
