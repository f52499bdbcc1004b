//! cuBLAS, over the driver API. `docs/cublas.md` describes it.
//!
//! `calls` checks a program's arguments, `kernels` chooses and writes a kernel with the help of `ptx`, and `loading`
//! hands that to the driver.

mod calls;
mod declare;
mod kernels;
mod listing;
mod loading;
mod ptx;
mod session;
mod status;
mod types;

#[doc(hidden)]
pub use {abi::Out, calls::library::Version};

pub use listing::{Export, calls, manual};
