//! The driver's functions that the libraries use, by their symbols. An address on the host or the device is a `u64`.
//!
//! A call that takes a stream needs no `_ptsz` twin here, since it can be given `Handle::PER_THREAD_STREAM`.

// A name here is CUDA's own, and means what its manual says.
#![allow(missing_docs, non_snake_case, clippy::too_many_arguments)]

mod devices;
mod execution;
mod graphs;
mod memory;
mod textures;

pub use devices::*;
pub use execution::*;
pub use graphs::*;
pub use memory::*;
pub use textures::*;
