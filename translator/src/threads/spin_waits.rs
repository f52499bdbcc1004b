//! Turns a bare wait for an mbarrier into barriers, which spares a kernel the scheduled form.
//!
//! Copies and products are made when they are issued. So if the whole block comes to one wait for the same phase, then once all
//! have come, all is done that could ever complete it. The phase is tested once at that time, and if it is not complete, the
//! threads would have spun for ever.
//!
//! Whether the whole block does come there is for the thread form to prove, as for any barrier.

use crate::analysis::Cfg;
use crate::fault::FaultKind;
use crate::ir::{Access, Block, Builder, Exit, Function, Memory, Op, Type, Value};
use crate::ptx::Order;

/// The blocks that repeat themselves and do nothing but an acquiring load of shared memory, at the same address each time.
pub fn find(f: &Function) -> Vec<Block> {
    let is_test = |op| matches!(op, Op::Load(Access { memory: Memory::Shared, order: Order::Acquire, .. }));
    let is_wait = |&block: &Block| {
        let data = &f.blocks[block];
        let Exit::Branch(_, edges) = &data.exit else { return false };
        let mut effects =
            data.code.iter().map(|&value| f.op(value)).filter(|op| !op.is_pure() || op.is_warp());
        edges.iter().filter(|edge| edge.target == block).count() == 1
            && data.parameters.is_empty()
            && effects.next().is_some_and(is_test)
            && effects.next().is_none()
    };
    Cfg::new(f).order.into_iter().filter(is_wait).collect()
}

pub fn replace_by_barriers(f: &mut Function, waits: &[Block]) {
    for &block in waits {
        let code = std::mem::take(&mut f.blocks[block].code);
        let Exit::Branch(condition, [first, second]) = f.blocks[block].exit.clone() else { continue };
        let mut b = Builder::new(f, block);
        let number = mix_of_operands(&mut b, &code);
        b.emit(Op::Barrier, Type::Void, &[number]);
        b.f.blocks[block].code.extend(code);
        // Without this one, a thread could go on and complete the next phase before another has tested this.
        b.barrier();
        let (is_stuck, onward) =
            if first.target == block { (condition, second) } else { (b.not(condition), first) };
        b.when(is_stuck, |b| b.report(FaultKind::Deadlock));
        b.f.blocks[b.block].exit = Exit::Jump(onward);
    }
}

/// A word that differs between threads if any operand of this code may. A barrier with that for its number counts as divergent,
/// as it must: a thread that waits for another phase might be the one to complete this.
fn mix_of_operands(b: &mut Builder, code: &[Value]) -> Value {
    let operands: Vec<_> =
        code.iter().flat_map(|&value| b.f.args(value)).filter(|arg| !code.contains(arg)).copied().collect();
    let mut mix = b.word(0);
    for operand in operands {
        let word = match b.f.ty(operand) {
            Type::Bool => b.bits_if(operand, Type::I32, 1),
            Type::I32 | Type::I64 => b.low_word(operand),
            Type::Words(_) => b.emit(Op::Extract(0), Type::I32, &[operand]),
            Type::Void | Type::Matrix(_) => unreachable!("arithmetic and loads take no such operand"),
        };
        mix = b.add(mix, word);
    }
    mix
}
