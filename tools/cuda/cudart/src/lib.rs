//! The CUDA runtime API over the driver API, written from its public documentation.
//!
//! The driver holds every object, and its handles, numbers and error codes are the runtime's. So most calls only
//! restate their arguments. What the runtime adds is the implicit context, the last error of each thread, and the
//! registry of what a compiler has embedded in the program.
//!
//! This source is built three times. With `cuda12` or `cuda13` set it is that version's library. With neither it
//! exports nothing, and tells the command and the manual which calls there are.

#![allow(non_snake_case, clippy::too_many_arguments)]

mod call;
mod codes;
mod declare;
mod devices;
mod entry_points;
mod error;
mod errors;
mod events;
mod functions;
mod graphs;
mod groups;
mod launch;
mod libraries;
mod manual;
mod memory;
mod prelude;
mod properties;
mod refused;
mod registration;
mod registry;
mod streams;
mod textures;
mod version;

pub use groups::{Export, calls};
pub use manual::manual;
pub use version::Major;
