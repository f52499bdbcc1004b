//! What PTX computes, in plain Rust, to judge translated kernels by.
//!
//! The [`Interpreter`] is written to be read against the PTX manual, whose section each file names. With the
//! translator it shares three things, and Cargo sees that it is no more:
//!
//! - `ptxvk-ptx`: the parser, and the choice of what is contracted;
//! - `ptxvk-abi`: the limits, the kinds of fault, texture descriptors, tensor maps and the formatting of `printf`;
//! - the tables of the approximate functions.

// Numbers
mod arithmetic;
pub mod real;
pub mod sfu;
mod words;

// State
mod allocation;
mod bindings;
mod context;
mod encoded;
mod error;
mod fragment;
mod heap;
mod launch;
mod location;
mod meeting;
mod memory;
mod order;
mod program;
mod reach;
mod tensor_cells;
mod tensor_form;
mod texture;
mod thread;

// Instructions that touch that state
mod access;
mod asynchronous;
mod atomic;
mod barrier;
mod bulk;
mod cluster;
mod control;
mod descriptor;
mod execute;
mod image;
mod matrix;
mod mbarrier;
mod services;
mod signalling;
mod tensor_memory;
mod tensor_product;
mod warp;
mod warpgroup;

// Running
mod block;
mod interpreter;

// Tools
pub mod check;
pub mod forms;
pub mod replay;

pub use error::Error;
pub use heap::Heap;
pub use interpreter::Interpreter;
pub use launch::Shape;
pub use memory::{Import, Memory};
pub use program::Program;
pub use ptxvk_ptx as ptx;
