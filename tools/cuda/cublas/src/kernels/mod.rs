//! The kernels, and the launches that solve a problem with them. Nothing here calls the driver, or checks an argument.
//!
//! The order of a sum follows from the problem alone, so that exact arithmetic gives the same bits on every device.

pub mod elementwise;
pub mod gemm;
pub mod gemv;
pub mod launch;
pub mod measure;
pub mod operand;
pub mod probe;
pub mod reduction;
pub mod scalar;
pub mod trsm;

mod fold;
mod wmma;
