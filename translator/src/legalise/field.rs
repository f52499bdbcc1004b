//! Accesses that are narrower than the unit in which their memory can be reached.

use crate::ir::{Access, Atomic, Binary, Builder, Edge, Exit, Memory, Value, low_bits};
use crate::ptx::Order;

/// A constant term of an address stays apart from its index if it is less than this, either way.
const SMALL_OFFSET: u32 = 1 << 24;

/// Where a narrow access lies in the unit that holds it.
pub struct Field {
    /// The access to the whole unit.
    pub unit: Access,
    /// The unit's, as [`address_or_index`] gives it.
    pub address: Value,
    /// The position of the field's lowest bit.
    shift: Value,
    bits: u32,
}

/// The address of a unit in global memory, or its index in an array.
pub fn address_or_index(b: &mut Builder, unit: Access, address: Value) -> Value {
    if unit.memory == Memory::Global && unit.binding.is_none() {
        return address;
    }
    let size = i32::from(unit.bytes * unit.count);
    let shift = u64::from(size.ilog2());
    // Keeping a small offset apart lets accesses share an index and drivers fold the offset. The base may then be
    // negative, so the shift is arithmetic.
    if let Some((Binary::Add, base, offset)) = b.with_constant(address) {
        let offset = offset as i32;
        if offset % size == 0 && offset.unsigned_abs() < SMALL_OFFSET {
            let index = b.sar(base, shift);
            return b.add(index, (offset / size) as u64);
        }
    }
    b.sar(address, shift)
}

impl Field {
    pub fn new(b: &mut Builder, access: Access, unit_bytes: u8, address: Value) -> Field {
        let unit = Access { bytes: unit_bytes, ..access };
        // An access is aligned to its size, so only these bits of its address can differ from the unit's.
        let offset_mask = u64::from(unit_bytes - access.bytes);
        // In an array, the shift to an index drops them.
        let start = if access.memory == Memory::Global { b.and(address, !offset_mask) } else { address };
        let low = b.low_word(address);
        let byte = b.and(low, offset_mask);
        Field {
            unit,
            address: address_or_index(b, unit, start),
            shift: b.shl(byte, 3),
            bits: 8 * u32::from(access.bytes),
        }
    }

    pub fn extract(&self, b: &mut Builder, whole: Value) -> Value {
        b.field(whole, self.shift, self.bits, false)
    }

    /// The unit `whole`, with `value` in the field.
    pub fn insert(&self, b: &mut Builder, whole: Value, value: Value) -> Value {
        let ones = b.constant(self.unit.ty(), low_bits(self.bits));
        let value = b.resize(value, self.unit.ty(), false);
        let value = b.and(value, ones);
        let mask = b.shl(ones, self.shift);
        let placed = b.shl(value, self.shift);
        let others = b.not(mask);
        let kept = b.and(whole, others);
        b.or(kept, placed)
    }

    /// Replaces the field by `change` of it, atomically, and returns what it was.
    pub fn update(&self, b: &mut Builder, change: impl FnOnce(&mut Builder, Value) -> Value) -> Value {
        let first = b.load(Access { order: Order::Relaxed, ..self.unit }, self.address);
        let attempt = b.f.new_block();
        let done = b.f.new_block();
        let whole = b.f.new_parameter(attempt, self.unit.ty());
        let attempt_with = |whole| Edge { target: attempt, args: [whole][..].into() };
        b.finish(Exit::Jump(attempt_with(first)), attempt);

        let old = self.extract(b, whole);
        let new = change(b, old);
        let merged = self.insert(b, whole, new);
        let seen = b.atomic(Atomic::CompareExchange, self.unit, self.address, &[whole, merged]);
        let succeeded = b.eq(seen, whole);
        b.finish(Exit::Branch(succeeded, [done.into(), attempt_with(seen)]), done);
        old
    }
}
