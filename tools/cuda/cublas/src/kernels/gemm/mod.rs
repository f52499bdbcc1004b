//! `C = alpha A B + beta C`. A block makes one tile of C, from slices of A and B that pass through shared memory.

mod kernel;
mod output;
mod plan;
mod scalar_sums;
mod staging;
mod tensor_sums;
mod variant;

pub use plan::Gemm;
pub use variant::Method;
