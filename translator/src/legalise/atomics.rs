//! Atomics that a device lacks, as loops around a compare-exchange, and float sums that it may get subtly wrong.

use super::field::Field;
use crate::ir::{Access, Atomic, Builder, Float, FloatOp, Memory, Type, Value};
use crate::ptx::Format;

/// Returns what the field held.
pub fn in_loop(b: &mut Builder, op: Atomic, access: Access, field: &Field, values: &[Value]) -> Value {
    field.update(b, |b, old| new_value(b, op, access, old, values))
}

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
            let (is_below, next) = (b.below(old, operand), b.add(old, 1));
            b.bits_if(is_below, Type::I32, next)
        }
        // Zero wraps to the largest number, so one test serves for both cases.
        Atomic::Decrement => {
            let previous = b.sub(old, 1);
            b.umin(previous, operand)
        }
        Atomic::Float(op, Format::F16) if access.bytes == 4 => {
            b.float(Float { packed: true, ..Float::new(op, Format::F16) }, &[old, operand])
        }
        Atomic::Float(op, format) => {
            let flush = format == Format::F32 && access.memory == Memory::Global;
            let lane = |position: u32| {
                let args =
                    [old, operand].map(|packed| b.field(packed, u64::from(position), format.bits(), false));
                b.float(Float { flush, ..Float::new(op, format) }, &args)
            };
            let lanes: Vec<_> =
                (0..8 * u32::from(access.bytes)).step_by(format.bits() as usize).map(lane).collect();
            b.pack(&lanes, format.bits())
        }
    }
}

/// PTX's sum, from a device's that rounds to nearest but is free with subnormals and with the payloads of NaNs.
///
/// The device adds any finite operand that is too large for a subnormal to matter. That gives a NaN only if it found
/// one. The loop takes the other operands, and puts such a NaN right.
pub fn exact_sum(b: &mut Builder, format: Format, access: Access, field: &Field, operand: Value) -> Value {
    let add = Atomic::Float(FloatOp::Add, format);
    let (is_ordinary, nothing) = (outweighs_subnormals(b, format, operand), b.constant(access.ty(), 0));
    let found = b.unless(is_ordinary, nothing, |b| b.atomic(add, access, field.address, &[operand]));

    let (is_left, found_nan) = (b.not(is_ordinary), is_nan(b, format, found));
    let needs_loop = b.or(is_left, found_nan);
    b.unless(needs_loop, found, |b| {
        let replaced = field.update(b, |b, current| {
            let old = b.select(is_ordinary, found, current);
            let sum = new_value(b, add, access, old, &[operand]);
            // Another thread may have stored a number over the device's NaN.
            let is_still_nan = is_nan(b, format, current);
            let is_due = b.or(is_left, is_still_nan);
            b.select(is_due, sum, current)
        });
        b.select(is_ordinary, found, replaced)
    })
}

/// Whether a number is finite, and its last place at least eight times the smallest normal number. Then adding a
/// subnormal leaves it as it is, and no sum with it is subnormal.
fn outweighs_subnormals(b: &mut Builder, format: Format, value: Value) -> Value {
    let least = u64::from(format.fraction_bits() + 4) * format.smallest_normal();
    let size = b.and(value, !format.sign_bit());
    let excess = b.sub(size, least);
    b.below(excess, format.infinity() - least)
}

fn is_nan(b: &mut Builder, format: Format, value: Value) -> Value {
    let size = b.and(value, !format.sign_bit());
    b.above(size, format.infinity())
}
