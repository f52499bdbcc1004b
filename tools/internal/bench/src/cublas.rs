//! The kernel that cuBLAS launches for a workload's product.

use std::sync::Arc;

use ptxvk_cublas::SquareProduct;
use ptxvk_runtime::Shape;
use ptxvk_runtime::translator::{Module, Options};

use crate::Result;
use crate::workloads::{Factors, Problem};

/// A kernel with its launch.
pub struct Chosen {
    /// It holds only the kernel.
    pub module: Arc<Module>,
    /// Of the kernel.
    pub name: String,
    /// The launch.
    pub shape: Shape,
    /// A narrower parameter takes the low bits.
    pub arguments: Vec<u64>,
}

/// As the library does, this takes `wmma` only if that becomes cooperative matrices. The addresses are the twin's.
pub fn choose(factors: Factors, problem: &Problem, [a, b, c]: [u64; 3], options: &Options) -> Result<Chosen> {
    let product = SquareProduct {
        side: problem.scalars[0],
        has_halves: factors == Factors::Halves,
        alpha: problem.scalars.get(1).map_or(1.0, |&bits| f32::from_bits(bits)),
        // The twins' matrices lie by rows, so cuBLAS sees their transposes.
        addresses: [b, a, c],
    };
    let write = |has_matrix_units| -> Result<Chosen> {
        let launch = product.launch(has_matrix_units);
        Ok(Chosen {
            module: Arc::new(Module::parse(&launch.name, &launch.ptx)?),
            shape: Shape::new(launch.grid, [launch.threads, 1, 1]),
            name: launch.name,
            arguments: launch.arguments,
        })
    };
    let tensor = write(true)?;
    let description = tensor.module.translate(&tensor.name, options)?.description;
    if description.uses_cooperative_matrices() { Ok(tensor) } else { write(false) }
}
