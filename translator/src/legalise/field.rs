//! Accesses that are narrower than the unit in which their memory can be reached.

use crate::ir::{Access, Atomic, Binary, Builder, Edge, Exit, Memory, Value, low_bits};
use crate::ptx::Order;

/// Where a narrow access lies in the unit that holds it.
pub struct Field {
    pub unit: Access,
    pub address: Value,
    shift: Value,
    bits: u32,
}

/// The address of a unit in global memory, or its index in an array.
pub fn place(b: &mut Builder, unit: Access, address: Value) -> Value {
    if unit.memory == Memory::Global {
        return address;
    }
    let size = i32::from(unit.bytes * unit.count);
    let shift = u64::from(size.ilog2());
    match b.with_constant(address) {
        // Keeping a small offset apart lets accesses share an index and drivers fold the offset. The base
        // may then be negative.
        Some((Binary::Add, base, offset))
            if offset as i32 % size == 0 && (offset as i32).unsigned_abs() < 1 << 24 =>
        {
            let index = b.sar(base, shift);
            b.add(index, (offset as i32 / size) as u64)
        }
        _ => b.sar(address, shift),
    }
}

impl Field {
    pub fn new(b: &mut Builder, access: Access, unit_bytes: u8, address: Value) -> Field {
        let unit = Access { bytes: unit_bytes, ..access };
        let within = u64::from(unit_bytes - access.bytes);
        let (start, low) = (
            if access.memory == Memory::Global { b.and(address, !within) } else { address },
            b.low_word(address),
        );
        let byte = b.and(low, within);
        Field {
            unit,
            address: place(b, unit, start),
            shift: b.shl(byte, 3),
            bits: 8 * u32::from(access.bytes),
        }
    }

    pub fn cut(&self, b: &mut Builder, whole: Value) -> Value {
        b.field(whole, self.shift, self.bits, false)
    }

    pub fn merge(&self, b: &mut Builder, whole: Value, value: Value) -> Value {
        let (ones, value) =
            (b.constant(self.unit.ty(), low_bits(self.bits)), b.resize(value, self.unit.ty(), false));
        let value = b.and(value, ones);
        let (mask, placed) = (b.shl(ones, self.shift), b.shl(value, self.shift));
        let others = b.not(mask);
        let kept = b.and(whole, others);
        b.or(kept, placed)
    }

    /// Replaces the field by `change` of it, atomically, and returns what it was.
    pub fn update(&self, b: &mut Builder, change: impl FnOnce(&mut Builder, Value) -> Value) -> Value {
        let first = b.load(Access { order: Order::Relaxed, ..self.unit }, self.address);
        let (attempt, done) = (b.f.new_block(), b.f.new_block());
        let whole = b.f.new_parameter(attempt, self.unit.ty());
        let attempt_with = |whole| Edge { target: attempt, args: [whole][..].into() };
        b.finish(Exit::Jump(attempt_with(first)), attempt);
        let old = self.cut(b, whole);
        let new = change(b, old);
        let merged = self.merge(b, whole, new);
        let seen = b.atomic(Atomic::CompareExchange, self.unit, self.address, &[whole, merged]);
        let succeeded = b.eq(seen, whole);
        b.finish(Exit::Branch(succeeded, [done.into(), attempt_with(seen)]), done);
        old
    }
}
