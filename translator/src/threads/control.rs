//! Accesses to words of control memory.

use crate::ir::{Access, Atomic, Binary, Builder, Memory, Value};
use crate::ptx::Order;

pub const WORD_BYTES: u8 = 4;

/// For a word that other threads may write at the same time.
pub fn relaxed() -> Access {
    Access::new(Memory::Control, WORD_BYTES, Order::Relaxed)
}

/// For a word whose writes a barrier parts from its reads.
pub fn plain() -> Access {
    Access::new(Memory::Control, WORD_BYTES, Order::Weak)
}

pub fn clear(b: &mut Builder, address: Value) {
    let zero = b.word(0);
    b.store(relaxed(), address, &[zero]);
}

/// Combines a word with an operand, atomically.
pub fn update(b: &mut Builder, op: Binary, address: Value, operand: Value) {
    b.atomic(Atomic::Integer(op), relaxed(), address, &[operand]);
}
