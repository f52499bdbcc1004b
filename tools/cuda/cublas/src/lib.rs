//! cuBLAS, over the driver API. `docs/cublas.md` describes it.
//!
//! `calls` checks a program's arguments, `kernels` chooses and writes a kernel with the help of `ptx`, and `loading`
//! hands that to the driver.

mod benchmark;
mod calls;
mod declare;
mod kernels;
mod listing;
mod loading;
mod multiplying;
mod own_memory;
mod ptx;
mod reducing;
mod session;
mod status;
mod types;

pub use abi::Out;
pub use benchmark::{SquareProduct, WrittenLaunch};
pub use calls::library::Version;
pub use listing::{Export, calls, manual};
