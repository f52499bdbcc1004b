//! Moves what a scheduled thread carries between segments from registers to its local memory.
//!
//! A loop over slots can index that, as it cannot registers. A GPU would spill the registers of so many threads anyway.

use rustc_hash::FxHashMap;

use crate::ir::{Access, Function, Memory, Op, Type, rewrite};
use crate::ptx::Order;

pub fn move_registers_to_local_memory(f: &mut Function) {
    let mut offsets = FxHashMap::default();
    rewrite(f, |b, value| {
        let (register, saved) = match b.f.op(value) {
            Op::Save(register) => (register, Some(b.f.args(value)[0])),
            Op::Restore(register) => (register, None),
            _ => return None,
        };
        let ty = b.f.ty(saved.unwrap_or(value));
        let bytes = match ty {
            Type::Bool | Type::I32 => 4,
            Type::I64 => 8,
            Type::Void | Type::Words(_) | Type::Matrix(_) => {
                unreachable!("a scheduled thread carries only scalars")
            }
        };
        let offset = *offsets.entry(register).or_insert_with(|| reserve(b.f, bytes));
        let address = b.word(offset.into());
        let access = Access::new(Memory::Local, bytes, Order::Weak);
        let Some(saved) = saved else {
            let bits = b.load(access, address);
            return Some(vec![if ty == Type::Bool { b.ne(bits, 0) } else { bits }]);
        };
        let bits = if ty == Type::Bool { b.bits_if(saved, Type::I32, 1) } else { saved };
        b.store(access, address, &[bits]);
        Some(Vec::new())
    });
}

fn reserve(f: &mut Function, bytes: u8) -> u32 {
    let offset = f.local_bytes.next_multiple_of(bytes.into());
    f.local_bytes = offset + u32::from(bytes);
    offset
}
