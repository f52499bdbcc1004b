//! Integer arithmetic, on numbers wide enough never to wrap.
//!
//! The manual's sections are "Integer Arithmetic Instructions" and "Extended-Precision Integer Arithmetic
//! Instructions".

use num_bigint::BigInt;
use ptxvk_ptx::{Instruction, IntegerOp, Overflow, Product, Type};

use super::float;
use crate::words::{low, number, saturate};

pub fn compute(op: IntegerOp, instruction: &Instruction, sources: &[u64], carry: &mut bool) -> u64 {
    match instruction.sources[0].ty {
        packed if packed.lanes() > 1 => {
            float::by_lane(packed, sources, |lane| scalar(op, instruction, lane, carry) as u64)
        }
        _ => scalar(op, instruction, sources, carry) as u64,
    }
}

fn scalar(op: IntegerOp, instruction: &Instruction, sources: &[u64], carry: &mut bool) -> i128 {
    let type_of = |index: usize| instruction.sources[index].ty.lane();
    let part = |index: usize, shift: u32, bits: u32| {
        number(sources[index] >> shift, bits, type_of(index).is_signed())
    };
    let value = |index: usize| part(index, 0, type_of(index).bits());
    let a = value(0);
    let result = instruction.results[0].ty.lane();
    let product = |wanted: Product| match wanted {
        Product::Low | Product::Wide => a.wrapping_mul(value(1)),
        Product::High => {
            i128::try_from((BigInt::from(a) * value(1)) >> type_of(0).bits()).expect("it is half as wide")
        }
        Product::Low24 => part(0, 0, 24) * part(1, 0, 24),
        Product::High24 => (part(0, 0, 24) * part(1, 0, 24)) >> 16,
    };
    match op {
        IntegerOp::Add(overflow) => sum(a, 1, value(1), result, overflow, carry),
        IntegerOp::Subtract(overflow) => sum(a, -1, value(1), result, overflow, carry),
        IntegerOp::Multiply(wanted) => product(wanted),
        IntegerOp::MultiplyAdd(wanted, overflow) => {
            let product = number(product(wanted) as u64, result.bits(), result.is_signed());
            sum(product, 1, value(2), result, overflow, carry)
        }
        IntegerOp::AbsoluteDifference => value(2) + (a - value(1)).abs(),
        // The manual leaves division by zero open.
        IntegerOp::Divide => a.checked_div(value(1)).unwrap_or(-1),
        IntegerOp::Remainder => a.checked_rem(value(1)).unwrap_or(-1),
        IntegerOp::Absolute => a.abs(),
        IntegerOp::Negate => -a,
        IntegerOp::Minimum { relu } => a.min(value(1)).max(if relu { 0 } else { i128::MIN }),
        IntegerOp::Maximum { relu } => a.max(value(1)).max(if relu { 0 } else { i128::MIN }),
        IntegerOp::CarrylessMultiplyAdd { high } => {
            let terms = (0..64).filter(|bit| a >> bit & 1 == 1).map(|bit| value(1) << bit);
            let product = terms.fold(0, |total, term| total ^ term);
            (if high { product >> 64 } else { product }) ^ value(2)
        }
        IntegerOp::Dot4 => value(2) + (0..4).map(|i| part(0, 8 * i, 8) * part(1, 8 * i, 8)).sum::<i128>(),
        IntegerOp::Dot2 { high } => {
            value(2)
                + (0..2).map(|i| part(0, 16 * i, 16) * part(1, 8 * i + 16 * u32::from(high), 8)).sum::<i128>()
        }
    }
}

/// `a + sign * b`. One unsigned adder serves both signs: it subtracts by adding the complement and a carry of one.
/// So the flag is clear after a borrow, and `subc` borrows if it is clear.
fn sum(a: i128, sign: i128, b: i128, ty: Type, overflow: Overflow, carry: &mut bool) -> i128 {
    if overflow.saturate {
        return saturate(a + sign * b, ty.bits(), ty.is_signed());
    }
    let unsigned = |value: i128| i128::from(low(value as u64, ty.bits()));
    let subtracts = sign < 0;
    let addend = if subtracts { !b } else { b };
    let carry_in = if overflow.carry_in { *carry } else { subtracts };
    let total = unsigned(a) + unsigned(addend) + i128::from(carry_in);
    if overflow.carry_out {
        *carry = total != unsigned(total);
    }
    total
}
