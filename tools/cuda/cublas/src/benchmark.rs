//! The kernel of a product, for the benchmark, which runs it and counts it without the driver.

use crate::kernels::gemm::{Gemm, Method};
use crate::kernels::launch::Kernel;
use crate::kernels::operand::{Batch, Matrix};
use crate::kernels::scalar::Scalar;
use crate::ptx::Type;

/// `C = alpha A B`, for square matrices of which none is transposed. C is of f32.
#[derive(Clone, Copy)]
pub struct SquareProduct {
    /// Of each matrix.
    pub side: u32,
    /// Whether A and B are of f16, and not of f32.
    pub has_halves: bool,
    /// It is on the host.
    pub alpha: f32,
    /// Of A, B and C.
    pub addresses: [u64; 3],
}

/// A launch, as the library gives it to the driver.
pub struct WrittenLaunch {
    /// The module.
    pub ptx: String,
    /// Its kernel.
    pub name: String,
    /// In blocks.
    pub grid: [u32; 3],
    /// In a block.
    pub threads: u32,
    /// A narrower parameter takes the low bits.
    pub arguments: Vec<u64>,
}

impl SquareProduct {
    /// What the library launches on a device with or without matrix units for f16.
    pub fn launch(self, has_matrix_units: bool) -> WrittenLaunch {
        let SquareProduct { side, has_halves, alpha, addresses: [a, b, c] } = self;
        let factor = if has_halves { Type::F16 } else { Type::F32 };
        let matrix = |ty: Type, address| Matrix {
            ty,
            batch: Batch::single(address),
            pitch: (side * ty.bytes()).into(),
            is_transposed: false,
        };
        let product = Gemm {
            m: side,
            n: side,
            k: side,
            count: 1,
            alpha: Scalar::of_bits(Type::F32, alpha.to_bits().into()),
            a: matrix(factor, a),
            b: matrix(factor, b),
            beta: Scalar::zero(Type::F32),
            c: matrix(Type::F32, c),
        };
        let method =
            if has_matrix_units && product.suits_tensors() { Method::Tensor } else { Method::Scalar };
        let launch = product.launches(method).next().expect("a batch of one takes a launch");
        let kernel = launch.kernel;
        WrittenLaunch {
            ptx: kernel.ptx(),
            name: kernel.name(),
            grid: launch.grid,
            threads: kernel.threads(),
            arguments: launch.arguments,
        }
    }
}
