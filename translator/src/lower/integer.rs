//! Integer arithmetic. Sources narrower than 32 bits arrive extended.

use ptxvk_shaders::Routine;

use crate::ir::{Binary, Builder, Type, Value, Variable, low_bits};
use crate::ptx::{self, Instruction, IntegerOp, Overflow, Product};

pub fn lower(
    b: &mut Builder,
    op: IntegerOp,
    ty: ptx::Type,
    instruction: &Instruction,
    sources: &[Value],
    carry: Variable,
) -> Value {
    let signed = ty.is_signed();
    let factor_signs = || [0, 1].map(|index| instruction.sources[index].ty.is_signed());
    match (op, sources) {
        (IntegerOp::Add(overflow), &[x, y]) => sum(b, Binary::Add, x, y, overflow, carry),
        (IntegerOp::Subtract(overflow), &[x, y]) => sum(b, Binary::Subtract, x, y, overflow, carry),
        (IntegerOp::Multiply(part), &[x, y]) => product(b, part, ty, x, y),
        (IntegerOp::MultiplyAdd(part, overflow), &[x, y, z]) => {
            let product = product(b, part, ty, x, y);
            sum(b, Binary::Add, product, z, overflow, carry)
        }
        (IntegerOp::AbsoluteDifference, &[x, y, z]) => {
            let (high, low) =
                (b.binary(Binary::Maximum { signed }, x, y), b.binary(Binary::Minimum { signed }, x, y));
            let difference = b.sub(high, low);
            b.add(difference, z)
        }
        (IntegerOp::Divide, &[x, y]) => divide(b, Binary::Divide { signed: false }, signed, x, y),
        (IntegerOp::Remainder, &[x, y]) => divide(b, Binary::Remainder, signed, x, y),
        (IntegerOp::Minimum { relu } | IntegerOp::Maximum { relu }, &[x, y]) => {
            let (least, most) = (Binary::Minimum { signed }, Binary::Maximum { signed });
            let extreme = b.binary(if op == (IntegerOp::Minimum { relu }) { least } else { most }, x, y);
            if relu { b.binary(most, extreme, 0) } else { extreme }
        }
        (IntegerOp::Dot4, &[x, y, z]) => {
            let products = b.dot4(x, y, factor_signs());
            b.add(products, z)
        }
        (IntegerOp::Dot2 { high }, _) => dot2(b, sources, factor_signs(), if high { 16 } else { 0 }),
        (IntegerOp::Absolute, _) => absolute(b, sources[0]),
        _ => b.negate(sources[0]),
    }
}

fn sum(b: &mut Builder, op: Binary, x: Value, y: Value, overflow: Overflow, carry: Variable) -> Value {
    if overflow.saturate {
        return saturated_sum(b, op, x, y);
    }
    let wraps = |b: &mut Builder, left, right, result| match op {
        Binary::Add => b.below(result, left),
        _ => b.below(left, right),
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
        let (first, second) = (wraps(b, x, y, partial), wraps(b, partial, one, result));
        let either = b.or(first, second);
        let flag = invert_borrow(b, either);
        b.set(carry, flag);
    }
    result
}

/// Of signed words.
fn saturated_sum(b: &mut Builder, op: Binary, x: Value, y: Value) -> Value {
    let wrapped = b.binary(op, x, y);
    let signs = overflow_signs(b, op, x, y, wrapped);
    let (overflows, sign) = (b.less(signs, 0), b.sar(x, 31));
    let limit = b.xor(sign, i32::MAX as u64);
    b.select(overflows, limit, wrapped)
}

/// Sets the sign bit where a signed sum or difference has overflowed, which it does on the side of `x`.
pub fn overflow_signs(b: &mut Builder, op: Binary, x: Value, y: Value, wrapped: Value) -> Value {
    let left_x = b.xor(wrapped, x);
    let could = if op == Binary::Add { b.xor(wrapped, y) } else { b.xor(x, y) };
    b.and(left_x, could)
}

/// Clamps a value of type `from` to the range of `to`, in the type that holds that.
pub fn saturate(b: &mut Builder, value: Value, from: ptx::Type, to: ptx::Type) -> Value {
    let range = |ty: ptx::Type| match ty.is_signed() {
        true => (-1_i128 << (ty.bits() - 1), (1_i128 << (ty.bits() - 1)) - 1),
        false => (0, (1_i128 << ty.bits()) - 1),
    };
    let (signed, (least, most)) = (from.is_signed(), range(to));
    let mut value = value;
    if least > range(from).0 {
        value = b.binary(Binary::Maximum { signed }, value, least as u64);
    }
    if most < range(from).1 {
        value = b.binary(Binary::Minimum { signed }, value, most as u64);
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
            let (x, y) = (b.resize(x, Type::I64, signed), b.resize(y, Type::I64, signed));
            b.mul(x, y)
        }
        (Product::High, 16) => {
            let whole = b.mul(x, y);
            b.shr(whole, 16)
        }
        (Product::High, 32) => b.binary(Binary::MultiplyHigh { signed }, x, y),
        (Product::High, _) => {
            let mut high = b.call(Routine::MultiplyHigh, Type::I64, &[x, y]);
            // Read as unsigned, a negative factor is 2^64 too large, which adds the other to the high half.
            for (factor, other) in [(x, y), (y, x)].into_iter().filter(|_| signed) {
                let is_negative = b.less(factor, 0);
                let excess = b.bits_if(is_negative, Type::I64, other);
                high = b.sub(high, excess);
            }
            high
        }
        (Product::Low24 | Product::High24, _) => {
            let (x, y) = (b.extend_from(x, 24, signed), b.extend_from(y, 24, signed));
            if part == Product::Low24 {
                return b.mul(x, y);
            }
            let whole = product(b, Product::Wide, ty, x, y);
            b.field(whole, 16, 32, false)
        }
    }
}

/// PTX leaves division by zero open, and Vulkan makes it undefined behaviour. Here it gives all ones.
fn divide(b: &mut Builder, op: Binary, signed: bool, x: Value, y: Value) -> Value {
    if signed
        && op != Binary::Remainder
        && b.f.as_constant(y).is_some_and(|y| (1..=i32::MAX as u64).contains(&y))
    {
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
    let (dividend, divisor) = (absolute(b, x), absolute(b, y));
    let magnitude = divide_by_nonzero(b, op, dividend, divisor);
    let sign = if op == Binary::Remainder { x } else { b.xor(x, y) };
    let (is_negative, negated) = (b.less(sign, 0), b.negate(magnitude));
    b.select(is_negative, negated, magnitude)
}

fn absolute(b: &mut Builder, x: Value) -> Value {
    let negated = b.negate(x);
    b.binary(Binary::Maximum { signed: true }, x, negated)
}

/// Sums the products of the first source's halves and two bytes of the second, from `first_byte_at` up.
fn dot2(b: &mut Builder, sources: &[Value], signed: [bool; 2], first_byte_at: u64) -> Value {
    (0..2).fold(sources[2], |total, index: u64| {
        let x = b.field(sources[0], 16 * index, 16, signed[0]);
        let y = b.field(sources[1], first_byte_at + 8 * index, 8, signed[1]);
        let product = b.mul(x, y);
        b.add(total, product)
    })
}
