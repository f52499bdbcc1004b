//! What a translated kernel does by other means than the device's own instructions.

use std::collections::BTreeSet;
use std::fmt;

use crate::Capability;
use crate::ptx::{self, FunctionId, MatrixOp, Op, TensorMemoryOp, WarpgroupOp};

/// Something that a kernel uses and its target lacks. It displays with what it costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Emulation {
    /// Any arithmetic of f64.
    Doubles,
    /// Any arithmetic of f32.
    Singles,
    /// Arithmetic of f16 or bf16.
    Halves,
    /// An `fma` that rounds once.
    Fma,
    /// Quotients and roots that are correctly rounded.
    Division,
    /// `.rz`, `.rm` and `.rp`
    DirectedRounding,
    /// Keeping subnormals, or flushing them as `.ftz` does.
    Subnormals,
    /// Conversions of floats.
    Conversions,
    /// `.approx`
    ApproximateFunctions,
    /// `dp4a` and its like.
    DotProducts,
    /// `mma` and its like.
    MatrixProducts,
    /// `tex`, `suld` and `sust`
    Textures,
    /// Stores of 8 and 16 bits.
    NarrowStores,
    /// Atomics other than the device's.
    Atomics,
    /// Exchanges between a warp's lanes.
    Warps,
    /// The order of a block's threads, in the scheduled form.
    Scheduling,
    /// More shared memory than the target has.
    SharedMemory,
    /// Integers of 64 bits.
    WideIntegers,
    /// Pointers of which it is not known into which storage buffer they point.
    Pointers,
    /// More threads than a workgroup may have.
    LargeBlocks,
    /// Volatile accesses of 64 bits.
    WideVolatiles,
}

impl fmt::Display for Emulation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Emulation::Doubles => "f64 in software, at about a hundred instructions each",
            Emulation::Singles => "f32 in software",
            Emulation::Halves => "f16 and bf16 by way of f32, or in software",
            Emulation::Fma => "fused fma in several instructions",
            Emulation::Division => "division and roots from an estimate, or in software",
            Emulation::DirectedRounding => "directed rounding by a correction, or in software",
            Emulation::Subnormals => "subnormals by a test beside each operation",
            Emulation::Conversions => "conversions in software",
            Emulation::ApproximateFunctions => "approximate functions in software",
            Emulation::DotProducts => "dot products a byte at a time",
            Emulation::MatrixProducts => "matrix products as scalars",
            Emulation::Textures => "textures sampled in the shader",
            Emulation::NarrowStores => "narrow accesses as words, at two atomics a store",
            Emulation::Atomics => "atomics as loops of compare-exchange",
            Emulation::Warps => "warps in shared memory, at a barrier or two an exchange",
            Emulation::Scheduling => "threads run in rounds, at a barrier or two each",
            Emulation::SharedMemory => "shared memory in global memory, at its latency",
            Emulation::WideIntegers => "64-bit integers as pairs of words",
            Emulation::WideVolatiles => {
                "volatile accesses of 64 bits as two, so a racing one may see half of a store"
            }
            Emulation::Pointers => "pointers by a choice among the bindings at each access",
            Emulation::LargeBlocks => "several threads in an invocation, which take turns",
        })
    }
}

/// Those that the instructions of these functions show, given the capabilities that their translation uses.
pub fn in_text(
    module: &ptx::Module,
    functions: &[FunctionId],
    used: &BTreeSet<Capability>,
) -> BTreeSet<Emulation> {
    let cooperates = Capability::MATRIX_PRODUCTS.iter().any(|product| used.contains(&product.capability));
    let emulation_of = |op| match op {
        Op::Texture(_) | Op::Surface(_) => Some(Emulation::Textures),
        Op::Matrix(MatrixOp::Multiply(_) | MatrixOp::MultiplyEncoded(_))
        | Op::Warpgroup(WarpgroupOp::Multiply(_))
            if !cooperates =>
        {
            Some(Emulation::MatrixProducts)
        }
        Op::TensorMemory(TensorMemoryOp::Multiply(_)) => Some(Emulation::MatrixProducts),
        _ => None,
    };
    let instructions = functions.iter().flat_map(|&id| module.functions[id].instructions());
    instructions.filter_map(|instruction| emulation_of(instruction.op)).collect()
}
