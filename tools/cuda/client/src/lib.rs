//! What the libraries over the CUDA driver API share: the driver's functions, the context to work in, and messages.
//!
//! They reach `libcuda.so.1` through its public C interface alone. So all state is the driver's, a program may mix the
//! APIs, and none of them holds a translator.

pub mod context;
pub mod driver;

mod argument;
mod loading;
mod message;

pub use argument::{Argument, ask};
pub use loading::NO_DRIVER;
pub use message::say_once;

/// The result of a call to the driver, which has told the user the reason for a failure.
pub type Result<T = (), E = abi::Status> = std::result::Result<T, E>;
