//! Atomics that a device lacks, as loops around a compare-exchange, and float sums that it may get subtly wrong.

use super::field::Field;
use crate::ir::{Access, Atomic, Builder, Float, FloatBits, FloatOp, Memory, Type, Value};
use crate::ptx::Format;

/// Makes any atomic by a compare-exchange loop. Returns what the field held.
pub fn in_loop(b: &mut Builder, op: Atomic, access: Access, field: &Field, values: &[Value]) -> Value {
    field.update(b, |b, old| new_value(b, op, access, old, values))
}

/// What an atomic stores where it has found `old`.
fn new_value(b: &mut Builder, op: Atomic, access: Access, old: Value, values: &[Value]) -> Value {
    let operand = values[0];
    match op {
        Atomic::Integer(op) => b.binary(op, old, operand),
        Atomic::Exchange => operand,
        Atomic::CompareExchange => {
            let is_expected = b.eq(old, operand);
            b.select(is_expected, values[1], old)
        }
        Atomic::Increment => {
            let is_below = b.below(old, operand);
            let next = b.add(old, 1);
            b.bits_if(is_below, Type::I32, next)
        }
        // Zero wraps to the largest number, so one test serves for both cases.
        Atomic::Decrement => {
            let previous = b.sub(old, 1);
            b.umin(previous, operand)
        }
        Atomic::AddKeepingSubnormals => b.float(Float::new(FloatOp::Add, Format::F32), &[old, operand]),
        Atomic::Float(op, Format::F16) if access.bytes == 4 => {
            b.float(Float { packed: true, ..Float::new(op, Format::F16) }, &[old, operand])
        }
        Atomic::Float(op, format) => {
            // `atom.add.f32` flushes subnormals in global memory, and keeps them in shared memory.
            let flush = format == Format::F32 && access.memory == Memory::Global;
            let access_bits = 8 * u64::from(access.bytes);
            let mut lanes = Vec::new();
            for position in (0..access_bits).step_by(format.bits() as usize) {
                let args = [old, operand].map(|packed| b.field(packed, position, format.bits(), false));
                lanes.push(b.float(Float { flush, ..Float::new(op, format) }, &args));
            }
            b.pack(&lanes, format.bits())
        }
    }
}

/// PTX's sum, from a device's that rounds to nearest but is free with subnormals and with the payloads of NaNs.
///
/// The device adds any finite operand that is too large for a subnormal to matter. That gives a NaN only if it found
/// one. The loop takes the other operands, and puts such a NaN right.
pub fn exact_sum(
    b: &mut Builder,
    op: Atomic,
    format: Format,
    access: Access,
    field: &Field,
    operand: Value,
) -> Value {
    let add = Atomic::Float(FloatOp::Add, format);
    let device_adds = absorbs_subnormals(b, format, operand);
    let nothing = b.constant(access.ty(), 0);
    let found = b.unless(device_adds, nothing, |b| b.atomic(add, access, field.address, &[operand]));

    let loop_adds = b.not(device_adds);
    let found_nan = format.is_nan(b, found);
    let needs_loop = b.or(loop_adds, found_nan);
    b.unless(needs_loop, found, |b| {
        let replaced = field.update(b, |b, current| {
            let old = b.select(device_adds, found, current);
            let sum = new_value(b, op, access, old, &[operand]);
            // Another thread may have stored a number over the device's NaN.
            let is_still_nan = format.is_nan(b, current);
            let must_store = b.or(loop_adds, is_still_nan);
            b.select(must_store, sum, current)
        });
        b.select(device_adds, found, replaced)
    })
}

/// Whether a number is finite, and its last place at least eight times the smallest normal number. Then adding a
/// subnormal leaves it as it is, and no sum with it is subnormal.
fn absorbs_subnormals(b: &mut Builder, format: Format, value: Value) -> Value {
    let least = u64::from(format.fraction_bits() + 4) * format.smallest_normal();
    let magnitude = format.magnitude(b, value);
    // What is below the range wraps around, so one comparison tests both ends.
    let excess = b.sub(magnitude, least);
    b.below(excess, format.infinity() - least)
}
