//! The instructions that depend on nothing but their sources and the carry flag. This knows no thread and no memory.

mod approx;
mod bits;
pub mod combine;
mod convert;
pub mod float;
mod integer;
mod mixed;
pub mod narrow;
pub mod narrow_sum;
mod sparsity;
pub mod tensor;
mod video;

use ptxvk_ptx::{Instruction, Op};
use smallvec::smallvec;

use crate::words::{Values, join};

/// The results of an instruction, if it is one of those.
pub fn compute(instruction: &Instruction, sources: &[u64], carry: &mut bool) -> Option<Values> {
    let ty = || instruction.sources[0].ty;
    Some(match instruction.op {
        Op::Integer(op) => smallvec![integer::compute(op, instruction, sources, carry)],
        Op::Bits(op) => bits::compute(op, ty(), sources),
        Op::Float(op, mode) => smallvec![float::compute(op, mode, ty(), sources)],
        Op::Mixed(op, mode) => smallvec![mixed::compute(op, mode, instruction, sources)],
        Op::Test(class) => smallvec![float::test(class, ty(), sources[0]).into()],
        Op::Compare { relations, flush, combine } => {
            float::set(relations, flush, combine, instruction, sources)
        }
        Op::Select => select(sources[2] != 0, sources),
        Op::SelectBySign { flush } => {
            let order = float::order(instruction.sources[2].ty, flush, sources[2], 0);
            select(order.is_some_and(|order| order.is_ge()), sources)
        }
        Op::Convert(conversion) => {
            smallvec![convert::compute(conversion, instruction.results[0].ty, ty(), sources)]
        }
        Op::Pack { bits, signed } => smallvec![convert::pack(bits, signed, sources)],
        Op::Video(video) => smallvec![video::compute(&video, instruction, sources)],
        Op::Sparsity(sparsity) => sparsity::compute(sparsity, sources),
        Op::Move => regroup(instruction, sources),

        Op::ToGeneric(_) | Op::FromGeneric(_) | Op::IsSpace(_) => return None,
        Op::Load(_) | Op::Store(_) | Op::Atomic(..) | Op::Copy { .. } | Op::Mbarrier(..) => return None,
        Op::Fence { .. } | Op::Barrier { .. } | Op::Warp { .. } | Op::Matrix(_) => return None,
        Op::Clear(_) | Op::Async(_) | Op::Cluster(_) | Op::Warpgroup(_) | Op::TensorMemory(_) => return None,
        Op::Texture(_) | Op::Surface(_) | Op::Query(_) => return None,
        Op::Branch(_) | Op::BranchIndexed { .. } | Op::Call(_) | Op::CallIndirect => return None,
        Op::Allocate { .. } | Op::StackSave | Op::StackRestore => return None,
        Op::Return | Op::Exit | Op::Trap | Op::Hint => return None,
    })
}

/// `selp` and `slct`
fn select(takes_first: bool, sources: &[u64]) -> Values {
    smallvec![if takes_first { sources[0] } else { sources[1] }]
}

/// `mov`, which may pack several sources into each result, or unpack each source into several results.
fn regroup(instruction: &Instruction, sources: &[u64]) -> Values {
    let count = instruction.results.len();
    if sources.len() > count {
        let bits = instruction.sources[0].ty.bits();
        return sources
            .chunks(sources.len() / count)
            .map(|pieces| join(pieces.iter().copied(), bits))
            .collect();
    }
    let bits = instruction.results[0].ty.bits();
    let pieces = (count / sources.len()) as u32;
    sources.iter().flat_map(|&whole| (0..pieces).map(move |index| whole >> (index * bits))).collect()
}
