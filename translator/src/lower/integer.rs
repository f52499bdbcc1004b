//! Integer arithmetic. Sources narrower than 32 bits arrive extended.
//!
//! PTX manual: 9.7.1, "Integer Arithmetic Instructions", and 9.7.2, "Extended-Precision Integer Arithmetic Instructions".

use std::ops::RangeInclusive;

use ptxvk_shaders::Routine;

use super::bits;
use super::lanes::by_lane;
use crate::ir::{Binary, Builder, Type, Value, Variable, low_bits};
use crate::ptx::{self, Instruction, IntegerOp, Overflow, Product};

pub fn lower(
    b: &mut Builder,
    op: IntegerOp,
    instruction: &Instruction,
    sources: &[Value],
    carry: Variable,
) -> Value {
    by_lane(b, instruction.sources[0].ty, sources, |b, lane| scalar(b, op, instruction, lane, carry))
}

fn scalar(
    b: &mut Builder,
    op: IntegerOp,
    instruction: &Instruction,
    sources: &[Value],
    carry: Variable,
) -> Value {
    let ty = instruction.sources[0].ty.lane();
    let signed = ty.is_signed();
    let factor_signs = || [0, 1].map(|index| instruction.sources[index].ty.is_signed());
    let x = sources[0];
    match op {
        IntegerOp::Add(Overflow { saturate: true, .. }) => saturated_lane(b, Binary::Add, ty, x, sources[1]),
        IntegerOp::Subtract(Overflow { saturate: true, .. }) => {
            saturated_lane(b, Binary::Subtract, ty, x, sources[1])
        }
        IntegerOp::Add(overflow) => sum(b, Binary::Add, x, sources[1], overflow, carry),
        IntegerOp::Subtract(overflow) => sum(b, Binary::Subtract, x, sources[1], overflow, carry),
        IntegerOp::Multiply(part) => product(b, part, ty, x, sources[1]),
        IntegerOp::MultiplyAdd(part, overflow) => {
            let product = product(b, part, ty, x, sources[1]);
            sum(b, Binary::Add, product, sources[2], overflow, carry)
        }
        IntegerOp::AbsoluteDifference => {
            let high = b.binary(Binary::Maximum { signed }, x, sources[1]);
            let low = b.binary(Binary::Minimum { signed }, x, sources[1]);
            let difference = b.sub(high, low);
            b.add(difference, sources[2])
        }
        IntegerOp::Divide => divide(b, Binary::Divide { signed: false }, signed, x, sources[1]),
        IntegerOp::Remainder => divide(b, Binary::Remainder, signed, x, sources[1]),
        IntegerOp::Minimum { relu } => min_or_max(b, Binary::Minimum { signed }, relu, x, sources[1]),
        IntegerOp::Maximum { relu } => min_or_max(b, Binary::Maximum { signed }, relu, x, sources[1]),
        IntegerOp::CarrylessMultiplyAdd { high } => {
            let product =
                if high { carryless_high(b, x, sources[1]) } else { carryless_low(b, x, sources[1]) };
            b.xor(product, sources[2])
        }
        IntegerOp::Dot4 => {
            let products = b.dot4(x, sources[1], factor_signs());
            b.add(products, sources[2])
        }
        IntegerOp::Dot2 { high } => dot2(b, sources, factor_signs(), if high { 16 } else { 0 }),
        IntegerOp::Absolute => absolute(b, x),
        IntegerOp::Negate => b.negate(x),
    }
}

/// Only signed types have `.relu`.
fn min_or_max(b: &mut Builder, op: Binary, relu: bool, x: Value, y: Value) -> Value {
    let result = b.binary(op, x, y);
    if relu { b.binary(Binary::Maximum { signed: true }, result, 0) } else { result }
}

/// A sum or a difference, which may saturate, or read and write the carry flag.
fn sum(b: &mut Builder, op: Binary, x: Value, y: Value, overflow: Overflow, carry: Variable) -> Value {
    if overflow.saturate {
        return saturated_sum(b, op, x, y);
    }
    let wraps = |b: &mut Builder, left, right, result| {
        if op == Binary::Add { b.below(result, left) } else { b.below(left, right) }
    };
    let partial = b.binary(op, x, y);
    if overflow == Overflow::default() {
        return partial;
    }
    // The hardware subtracts by adding the complement, so the flag is set where there is no borrow.
    let invert_borrow = |b: &mut Builder, bit| if op == Binary::Subtract { b.not(bit) } else { bit };
    let carried = if overflow.carry_in {
        let flag = b.get(carry);
        invert_borrow(b, flag)
    } else {
        b.boolean(false)
    };
    let one = b.bits_if(carried, b.f.ty(x), 1);
    let result = b.binary(op, partial, one);
    if overflow.carry_out {
        let partial_wraps = wraps(b, x, y, partial);
        let carry_wraps = wraps(b, partial, one, result);
        let either = b.or(partial_wraps, carry_wraps);
        let flag = invert_borrow(b, either);
        b.set(carry, flag);
    }
    result
}

/// `add.sat` and `sub.sat`. Of unsigned words there is only the sum.
fn saturated_lane(b: &mut Builder, op: Binary, ty: ptx::Type, x: Value, y: Value) -> Value {
    match ty {
        ptx::Type::S32 => saturated_sum(b, op, x, y),
        ptx::Type::U32 => {
            let room = b.not(y);
            let fitting = b.umin(x, room);
            b.add(fitting, y)
        }
        _ => {
            let exact = b.binary(op, x, y);
            clamp_to(b, exact, ty.bits(), ty.is_signed())
        }
    }
}

/// Of signed words.
fn saturated_sum(b: &mut Builder, op: Binary, x: Value, y: Value) -> Value {
    let wrapped = b.binary(op, x, y);
    let signs = overflow_signs(b, op, x, y, wrapped);
    let overflows = b.less(signs, 0);
    let sign = b.sar(x, 31);
    let limit = b.xor(sign, i32::MAX as u64);
    b.select(overflows, limit, wrapped)
}

/// Sets the sign bit where a signed sum or difference has overflowed, which it does on the side of `x`.
pub fn overflow_signs(b: &mut Builder, op: Binary, x: Value, y: Value, wrapped: Value) -> Value {
    let sign_changed = b.xor(wrapped, x);
    // Given that, this has the sign bit where the terms point the same way.
    let can_overflow = if op == Binary::Add { b.xor(wrapped, y) } else { b.xor(x, y) };
    b.and(sign_changed, can_overflow)
}

fn range_of(ty: ptx::Type) -> RangeInclusive<i128> {
    let count = 1_i128 << ty.bits();
    if ty.is_signed() { -count / 2..=count / 2 - 1 } else { 0..=count - 1 }
}

/// Clamps a value of type `from` to the range of `to`, in the type that holds that.
pub fn saturate(b: &mut Builder, mut value: Value, from: ptx::Type, to: ptx::Type) -> Value {
    let signed = from.is_signed();
    let possible = range_of(from);
    let allowed = range_of(to);
    if allowed.start() > possible.start() {
        value = b.binary(Binary::Maximum { signed }, value, *allowed.start() as u64);
    }
    if allowed.end() < possible.end() {
        value = b.binary(Binary::Minimum { signed }, value, *allowed.end() as u64);
    }
    b.resize(value, Type::holding(to.bits()), signed)
}

/// Clamps a signed value to the range of an integer of fewer bits than its own.
pub fn clamp_to(b: &mut Builder, value: Value, bits: u32, signed: bool) -> Value {
    let most = low_bits(bits - u32::from(signed));
    let raised = b.binary(Binary::Maximum { signed: true }, value, if signed { !most } else { 0 });
    b.binary(Binary::Minimum { signed: true }, raised, most)
}

fn product(b: &mut Builder, part: Product, ty: ptx::Type, x: Value, y: Value) -> Value {
    let signed = ty.is_signed();
    match (part, ty.bits()) {
        (Product::Low, _) | (Product::Wide, 16) => b.mul(x, y),
        (Product::Wide, _) => {
            let x = b.resize(x, Type::I64, signed);
            let y = b.resize(y, Type::I64, signed);
            b.mul(x, y)
        }
        (Product::High, 16) => {
            let whole = b.mul(x, y);
            b.shr(whole, 16)
        }
        (Product::High, 32) => b.binary(Binary::MultiplyHigh { signed }, x, y),
        (Product::High, _) => {
            let mut high = b.call(Routine::MultiplyHigh, Type::I64, &[x, y]);
            if !signed {
                return high;
            }
            // Read as unsigned, a negative factor is 2^64 too large, which adds the other to the high half.
            for (factor, other) in [(x, y), (y, x)] {
                let is_negative = b.less(factor, 0);
                let excess = b.bits_if(is_negative, Type::I64, other);
                high = b.sub(high, excess);
            }
            high
        }
        (Product::Low24 | Product::High24, _) => {
            let x = b.extend_from(x, 24, signed);
            let y = b.extend_from(y, 24, signed);
            if part == Product::Low24 {
                return b.mul(x, y);
            }
            let whole = product(b, Product::Wide, ty, x, y);
            b.field(whole, 16, 32, false)
        }
    }
}

/// The low 64 bits of a product without carries.
///
/// Each factor is split into four, with three zeros after every bit. A column of an ordinary product of two such has
/// at most 15 terms, but for one whose carry is lost anyway, so its carries stay in those gaps.
fn carryless_low(b: &mut Builder, x: Value, y: Value) -> Value {
    const EVERY_FOURTH: u64 = 0x1111_1111_1111_1111;
    let [xs, ys] = [x, y].map(|factor| [0, 1, 2, 3].map(|phase| b.and(factor, EVERY_FOURTH << phase)));
    let mut product = b.constant(Type::I64, 0);
    for phase in 0..4 {
        let mut columns = b.constant(Type::I64, 0);
        for (index, &part) in xs.iter().enumerate() {
            let term = b.mul(part, ys[(4 + phase - index) % 4]);
            columns = b.xor(columns, term);
        }
        let kept = b.and(columns, EVERY_FOURTH << phase);
        product = b.or(product, kept);
    }
    product
}

/// Without carries, reversing the factors reverses the 127 bits of their product.
fn carryless_high(b: &mut Builder, x: Value, y: Value) -> Value {
    let [x, y] = [x, y].map(|factor| bits::reverse(b, factor));
    let reversed = carryless_low(b, x, y);
    let from_bit_63 = bits::reverse(b, reversed);
    b.shr(from_bit_63, 1)
}

/// PTX leaves division by zero open, and Vulkan makes it undefined behaviour. Here it gives all ones.
fn divide(b: &mut Builder, op: Binary, signed: bool, x: Value, y: Value) -> Value {
    // A positive constant needs no guard.
    let is_positive = b.f.as_constant(y).is_some_and(|y| (1..=i32::MAX as u64).contains(&y));
    if signed && op != Binary::Remainder && is_positive {
        return b.binary(Binary::Divide { signed }, x, y);
    }
    let result = if signed { divide_magnitudes(b, op, x, y) } else { divide_by_nonzero(b, op, x, y) };
    let is_zero = b.eq(y, 0);
    b.select(is_zero, u64::MAX, result)
}

fn divide_by_nonzero(b: &mut Builder, op: Binary, x: Value, y: Value) -> Value {
    let divisor = b.binary(Binary::Maximum { signed: false }, y, 1);
    b.binary(op, x, divisor)
}

/// GPUs divide signed numbers this way themselves. Vulkan's own instructions would need more guards: dividing by -1
/// may overflow, and `OpSRem` is poison for negative operands.
fn divide_magnitudes(b: &mut Builder, op: Binary, x: Value, y: Value) -> Value {
    let dividend = absolute(b, x);
    let divisor = absolute(b, y);
    let magnitude = divide_by_nonzero(b, op, dividend, divisor);
    let sign = if op == Binary::Remainder { x } else { b.xor(x, y) };
    let is_negative = b.less(sign, 0);
    let negated = b.negate(magnitude);
    b.select(is_negative, negated, magnitude)
}

fn absolute(b: &mut Builder, x: Value) -> Value {
    let negated = b.negate(x);
    b.binary(Binary::Maximum { signed: true }, x, negated)
}

/// Sums the products of the first source's halves and two bytes of the second, from `first_byte_at` up.
fn dot2(b: &mut Builder, sources: &[Value], signed: [bool; 2], first_byte_at: u64) -> Value {
    let mut total = sources[2];
    for index in [0_u64, 1] {
        let x = b.field(sources[0], 16 * index, 16, signed[0]);
        let y = b.field(sources[1], first_byte_at + 8 * index, 8, signed[1]);
        let product = b.mul(x, y);
        total = b.add(total, product);
    }
    total
}
