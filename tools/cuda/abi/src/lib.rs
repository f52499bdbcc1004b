//! The binary interface of CUDA's driver API, written from its public documentation: types, codes and flags.
//!
//! It holds no rule and no state. A type's comment gives its name in C.

// A name here is CUDA's own, and means what its manual says.
#![allow(missing_docs)]

pub mod context;
pub mod device;
pub mod graphs;
pub mod launch;
pub mod lookup;
pub mod memory;
pub mod module;
pub mod stream;
pub mod tensor_map;
pub mod textures;

mod handle;
mod mistake;
mod named;
mod pointer;
mod status;

pub use handle::Handle;
pub use mistake::Mistake;
pub use named::{Known, Named, Raw};
pub use pointer::{In, Out};
pub use status::Status;

/// The release of CUDA whose interface this is, as `cuDriverGetVersion` gives it.
pub const VERSION: i32 = 12090;
