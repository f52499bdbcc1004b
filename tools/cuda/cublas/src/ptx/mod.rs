//! Writes PTX from Rust that reads like the kernel itself.
//!
//! An operation on a [`Value`] appends an instruction to its [`Writer`]. So Rust's own `if` and `for` specialise and
//! unroll, while [`Writer::when`] and [`Writer::repeat`] become the kernel's branches and loops.

mod memory;
mod types;
mod value;
mod writer;

pub use types::Type;
pub use value::{Value, braces};
pub use writer::{Axis, Parameter, Writer};
