//! The operations of `atom`, `red` and `redux`.
//!
//! The manual's section is "Parallel Synchronization and Communication Instructions".

use ptxvk_ptx::{AtomicOp, FloatMode, FloatOp, Space, Type};

use super::float;
use crate::words::number;

/// What replaces `old`.
pub fn combine(op: AtomicOp, ty: Type, space: Space, old: u64, operands: &[u64]) -> u64 {
    let operand = operands[0];
    let value = |bits| number(bits, ty.bits(), ty.is_signed());
    let is_float = ty.format().is_some();
    let flush = op == AtomicOp::Add && ty == Type::F32 && space == Space::Global;
    let on_floats = |op| float::compute(op, FloatMode { flush, ..FloatMode::default() }, ty, &[old, operand]);
    match op {
        AtomicOp::Add if is_float => on_floats(FloatOp::Add),
        AtomicOp::AddKeepingSubnormals => on_floats(FloatOp::Add),
        AtomicOp::Minimum if is_float => on_floats(FloatOp::Minimum),
        AtomicOp::Maximum if is_float => on_floats(FloatOp::Maximum),
        AtomicOp::Add => old.wrapping_add(operand),
        AtomicOp::Minimum => value(old).min(value(operand)) as u64,
        AtomicOp::Maximum => value(old).max(value(operand)) as u64,
        AtomicOp::Increment if old >= operand => 0,
        AtomicOp::Increment => old + 1,
        AtomicOp::Decrement if old == 0 || old > operand => operand,
        AtomicOp::Decrement => old - 1,
        AtomicOp::And => old & operand,
        AtomicOp::Or => old | operand,
        AtomicOp::Xor => old ^ operand,
        AtomicOp::Exchange => operand,
        AtomicOp::CompareExchange if old == operand => operands[1],
        AtomicOp::CompareExchange => old,
    }
}
