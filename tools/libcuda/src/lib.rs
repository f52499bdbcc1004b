//! The CUDA driver API on Vulkan, written from its public documentation.
//!
//! [`api`] is the C face. All its calls take one lock around the [`driver::Driver`], which has one device and one
//! queue. Every stream's work runs in the order in which it was given, which keeps any rule between streams.

mod api;
mod capture;
mod driver;
mod engine;
mod error;
mod ffi;
mod image;
mod memory;
mod work;

pub use api::manual;
