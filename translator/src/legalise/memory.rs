//! Turns every access into ones that the target has.
//!
//! Shared, local and control memory are arrays of *cells*. Afterwards an access to them is of one cell, and
//! its first argument is the cell's index. A cell is a word, except that shared memory with 64-bit atomics
//! has cells of 64 bits, and one that is only accessed four words at a time has cells of four. What is narrower
//! than a cell, or than what the target can access in global memory, is cut out of the whole or merged into it;
//! other threads may be writing its neighbours.

use super::offsets::with_offset_last;
use crate::Capability;
use crate::analysis::Cfg;
use crate::ir::{
    Access, Atomic, Binary, Builder, Edge, Exit, Float, Function, Memory, Op, Type, Value, low_bits, rewrite,
};
use crate::ptx::{Format, Order, Scope};
use crate::target::Needs;

struct Legaliser<'a, 't> {
    needs: &'a mut Needs<'t>,
    shared_cell: u8,
    /// The memories in which a store is merged into a larger unit by atomics.
    merged_into: Vec<Memory>,
}

/// Where a narrow access lies in the unit that holds it.
struct Field {
    unit: Access,
    address: Value,
    shift: Value,
    bits: u32,
}

/// Returns the size of a cell of shared memory.
pub fn memory(f: &mut Function, needs: &mut Needs) -> u8 {
    let order = Cfg::new(f).order;
    let accesses: Vec<_> =
        f.code_of(&order).filter_map(|value| Some((f.op(value), f.op(value).access()?))).collect();
    let mut shared = accesses.iter().filter(|(_, access)| access.memory == Memory::Shared);
    let mut shared_cell = if shared.all(|(_, access)| access.count == 4) { 16 } else { 4 };
    for &(_, access) in accesses.iter().filter(|(_, access)| access.bytes == 8 && access.order.is_strong()) {
        let capability = match access.memory {
            Memory::Shared => Capability::SharedAtomics64,
            Memory::Global => Capability::GlobalAtomics64,
            _ => continue,
        };
        // A volatile access makes do without.
        if needs.take(&[capability]) || access.order != Order::Volatile {
            needs.used.insert(capability);
            shared_cell = if access.memory == Memory::Shared { 8 } else { shared_cell };
        }
    }
    let mut legaliser = Legaliser { needs, shared_cell, merged_into: Vec::new() };
    for memory in [Memory::Global, Memory::Shared] {
        let mut writes =
            accesses.iter().filter(|(op, access)| access.memory == memory && !matches!(op, Op::Load(_)));
        if writes.any(|&(_, access)| legaliser.unit(access) > access.bytes) {
            legaliser.merged_into.push(memory);
        }
    }

    rewrite(f, |b, value| {
        let (op, mut access) = (b.f.op(value), b.f.op(value).access()?);
        let mut args = b.f.values[value].args.clone();
        args[0] = with_offset_last(b, args[0]);
        match access.memory {
            Memory::Local => access.order = Order::Weak,
            Memory::Shared => access.scope = Scope::Block,
            _ => {}
        }
        Some(match op {
            Op::Load(_) => legaliser.load(b, access, args[0]),
            Op::Atomic(atomic, _) => vec![legaliser.atomic(b, atomic, access, args[0], &args[1..])],
            _ => {
                legaliser.store(b, access, args[0], &args[1..]);
                Vec::new()
            }
        })
    });
    shared_cell
}

impl Legaliser<'_, '_> {
    fn is_vector_cell(&self, access: Access) -> bool {
        access.memory == Memory::Shared && self.shared_cell == 16
    }

    /// The size of the accesses that this one is made of.
    fn unit(&mut self, access: Access) -> u8 {
        match (access.memory, access.bytes) {
            (Memory::Global, 1) if !access.order.is_strong() && self.needs.take(&[Capability::Storage8]) => 1,
            (Memory::Global, 2) if !access.order.is_strong() && self.needs.take(&[Capability::Storage16]) => {
                2
            }
            (Memory::Global, bytes) => bytes.max(4),
            (Memory::Shared, _) => {
                self.shared_cell / if self.is_vector_cell(access) { access.count } else { 1 }
            }
            _ => 4,
        }
    }

    /// The words of an access that must be made one word at a time.
    fn parts(
        &self,
        b: &mut Builder,
        access: Access,
        unit: u8,
        address: Value,
    ) -> Option<Vec<(Access, Value)>> {
        let must_split = access.bytes > unit
            || (access.count > 1 && access.memory != Memory::Global && !self.is_vector_cell(access));
        let words = u64::from(access.bytes * access.count / 4);
        must_split.then(|| {
            (0..words)
                .map(|index| (Access { bytes: 4, count: 1, ..access }, b.add(address, 4 * index)))
                .collect()
        })
    }

    fn load(&mut self, b: &mut Builder, access: Access, address: Value) -> Vec<Value> {
        let unit = self.unit(access);
        if let Some(parts) = self.parts(b, access, unit, address) {
            let words: Vec<_> =
                parts.into_iter().flat_map(|(word, address)| self.load(b, word, address)).collect();
            return if access.count > 1 { words } else { vec![b.pack(&words, 32)] };
        }
        if unit == access.bytes {
            let place = place(b, access, address);
            let loaded = b.load(access, place);
            return b.scalars(loaded);
        }
        let mut field = Field::new(b, access, unit, address);
        // A plain load would race with the atomics that write its neighbours.
        if access.order == Order::Weak && self.merged_into.contains(&access.memory) {
            field.unit.order = Order::Relaxed;
        }
        let whole = b.load(field.unit, field.address);
        vec![field.cut(b, whole)]
    }

    fn store(&mut self, b: &mut Builder, access: Access, address: Value, values: &[Value]) {
        let unit = self.unit(access);
        if let Some(parts) = self.parts(b, access, unit, address) {
            let words = if access.count > 1 {
                values.to_vec()
            } else {
                vec![b.low_word(values[0]), b.high_word(values[0])]
            };
            return parts
                .into_iter()
                .zip(words)
                .for_each(|((word, at), value)| self.store(b, word, at, &[value]));
        }
        if unit == access.bytes {
            let place = place(b, access, address);
            b.store(access, place, values);
            return;
        }
        let field = Field::new(b, access, unit, address);
        if access.memory == Memory::Local {
            let old = b.load(field.unit, field.address);
            let new = field.merge(b, old, values[0]);
            b.store(field.unit, field.address, &[new]);
        } else if access.order.is_strong() {
            field.update(b, |_, _| values[0]);
        } else {
            // Threads that store the same value at once do not disturb each other.
            let (ty, relaxed) = (field.unit.ty(), Access { order: Order::Relaxed, ..field.unit });
            for (op, others) in [(Binary::And, u64::MAX), (Binary::Or, 0)] {
                let others = b.constant(ty, others);
                let operand = field.merge(b, others, values[0]);
                b.atomic(Atomic::Integer(op), relaxed, field.address, &[operand]);
            }
        }
    }

    fn atomic(
        &mut self,
        b: &mut Builder,
        op: Atomic,
        access: Access,
        address: Value,
        values: &[Value],
    ) -> Value {
        let unit = self.unit(access);
        let is_native = matches!(op, Atomic::Integer(_) | Atomic::Exchange | Atomic::CompareExchange);
        if is_native && unit == access.bytes {
            let place = place(b, access, address);
            return b.atomic(op, access, place, values);
        }
        let operand = values[0];
        Field::new(b, access, unit, address).update(b, |b, old| match op {
            Atomic::Integer(op) => b.binary(op, old, operand),
            Atomic::Exchange => operand,
            Atomic::CompareExchange => {
                let is_expected = b.eq(old, operand);
                b.select(is_expected, values[1], old)
            }
            Atomic::Increment => {
                let (is_below, next) = (b.below(old, operand), b.add(old, 1));
                b.bits_if(is_below, Type::I32, next)
            }
            // Zero wraps to the largest number, so one test serves for both cases.
            Atomic::Decrement => {
                let previous = b.sub(old, 1);
                b.umin(previous, operand)
            }
            Atomic::Float(op, format) => {
                let flush = format == Format::F32 && access.memory == Memory::Global;
                let lane = |position: u32| {
                    let args = [old, operand]
                        .map(|packed| b.field(packed, u64::from(position), format.bits(), false));
                    b.float(Float { flush, ..Float::new(op, format) }, &args)
                };
                let lanes: Vec<_> =
                    (0..8 * u32::from(access.bytes)).step_by(format.bits() as usize).map(lane).collect();
                b.pack(&lanes, format.bits())
            }
        })
    }
}

/// The address of a unit in global memory, or its index in an array.
fn place(b: &mut Builder, unit: Access, address: Value) -> Value {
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
    fn new(b: &mut Builder, access: Access, unit_bytes: u8, address: Value) -> Field {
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

    fn cut(&self, b: &mut Builder, whole: Value) -> Value {
        b.field(whole, self.shift, self.bits, false)
    }

    fn merge(&self, b: &mut Builder, whole: Value, value: Value) -> Value {
        let (ones, value) =
            (b.constant(self.unit.ty(), low_bits(self.bits)), b.resize(value, self.unit.ty(), false));
        let value = b.and(value, ones);
        let (mask, placed) = (b.shl(ones, self.shift), b.shl(value, self.shift));
        let others = b.not(mask);
        let kept = b.and(whole, others);
        b.or(kept, placed)
    }

    /// Replaces the field by `change` of it, atomically, and returns what it was.
    fn update(&self, b: &mut Builder, change: impl FnOnce(&mut Builder, Value) -> Value) -> Value {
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
