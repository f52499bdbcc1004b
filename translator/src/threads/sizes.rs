//! How large code may be if it is to be copied for each slot. Drivers are slow to compile large code.

use crate::Math;
use crate::ir::{Block, FloatOp, Function, Op};
use crate::ptx::Format;

/// Roughly how many instructions an operation on floats becomes when it is legalised.
const FAST_F32_WEIGHT: usize = 2;
const EXACT_F32_WEIGHT: usize = 7;
const LONG_WEIGHT: usize = 20;

#[derive(Clone, Copy)]
pub enum SizeLimit {
    /// For a kernel without warp instructions, which gains little.
    WithoutWarps,
    /// For a region of a folded block. Past this, the slots run it in a loop.
    Region,
    /// Past this, the direct form without subgroups is tried first.
    FirstChoice,
    /// Past this, packing has to be asked for.
    LastResort,
}

impl SizeLimit {
    pub fn allows(self, f: &Function, blocks: &[Block], slots: usize, math: Math) -> bool {
        let size_of = |value| if self.weighs_floats(math) { weight(f.op(value), math) } else { 1 };
        let size: usize = f.code_of(blocks).map(size_of).sum();
        size * slots <= self.most_instructions()
    }

    fn most_instructions(self) -> usize {
        match self {
            SizeLimit::WithoutWarps | SizeLimit::Region => 3_000,
            SizeLimit::FirstChoice => 20_000,
            SizeLimit::LastResort => 100_000,
        }
    }

    fn weighs_floats(self, math: Math) -> bool {
        match self {
            SizeLimit::WithoutWarps | SizeLimit::Region => true,
            SizeLimit::FirstChoice => math == Math::Exact,
            SizeLimit::LastResort => false,
        }
    }
}

fn weight(op: Op, math: Math) -> usize {
    let Op::Float(float) = op else { return 1 };
    let is_long = matches!(float.op, FloatOp::Divide | FloatOp::Sqrt | FloatOp::Approx(_));
    if is_long || float.format != Format::F32 {
        LONG_WEIGHT
    } else if math == Math::Fast {
        FAST_F32_WEIGHT
    } else {
        EXACT_F32_WEIGHT
    }
}
