//! Integer operations whose best form depends on the target, or on operands that only simplification shows.
//!
//! Afterwards there is no [`Op::Ternary`], no dot product that the target lacks, and no unsigned division of 64 bits by a
//! variable.

use super::divide::divide;
use super::permute::permute;
use crate::ir::{Binary, Builder, Function, Op, Ternary, Type, Unary, Value, rewrite};
use crate::target::Needs;
use crate::{Capability, Emulation};

pub fn integers(f: &mut Function, needs: &mut Needs) {
    rewrite(f, |b, value| {
        let result = match (b.f.op(value), b.f.args(value)) {
            (Op::Ternary(Ternary::Permute), &[low, high, selectors]) => permute(b, [low, high], selectors),
            (Op::Ternary(Ternary::Funnel { left }), &[low, high, amount]) => {
                funnel(b, left, [low, high], amount)
            }
            (Op::Binary(Binary::Dot { left_signed, right_signed }), &[x, y])
                if !needs.take(&[Capability::DotProduct]) =>
            {
                needs.emulations.insert(Emulation::DotProducts);
                sum_of_products(b, [x, y], [left_signed, right_signed])
            }
            // Drivers divide by a constant with one product.
            (Op::Binary(op @ (Binary::Divide { signed: false } | Binary::Remainder)), &[x, y])
                if b.f.ty(y) == Type::I64 && b.f.as_constant(y).is_none() =>
            {
                let division = divide(b, x, y);
                if op == Binary::Remainder { division.remainder } else { division.quotient }
            }
            (Op::Binary(Binary::Multiply), &[x, y]) => signed_wide_product(b, x, y)?,
            _ => return None,
        };
        Some(vec![result])
    });
}

/// `shf`: as two shifts of words where neither can be by 32, which is undefined, and else as one of 64 bits.
fn funnel(b: &mut Builder, left: bool, [low, high]: [Value; 2], amount: Value) -> Value {
    let complement = match b.f.as_constant(amount) {
        Some(0) => return if left { high } else { low },
        Some(32) => return if left { low } else { high },
        Some(amount) => b.word(32 - amount),
        // In a rotation by nothing, both halves are the word itself.
        None if low == high && b.possible_bits(amount) < 32 => {
            // Drivers know a rotation by this form, which has the amount as it was before it wrapped.
            let unwrapped = match b.with_constant(amount) {
                Some((Binary::And, unwrapped, 31)) => unwrapped,
                _ => amount,
            };
            let width = b.word(32);
            let complement = b.sub(width, unwrapped);
            b.and(complement, 31)
        }
        None => {
            let both = b.pack(&[low, high], 32);
            let shifted = if left { b.shl(both, amount) } else { b.shr(both, amount) };
            return if left { b.high_word(shifted) } else { b.low_word(shifted) };
        }
    };
    let (down, up) = if left { (complement, amount) } else { (amount, complement) };
    let low = b.shr(low, down);
    let high = b.shl(high, up);
    b.or(low, high)
}

/// [`Binary::Dot`], a byte at a time.
fn sum_of_products(b: &mut Builder, words: [Value; 2], signed: [bool; 2]) -> Value {
    let mut total = b.word(0);
    for position in [0_u64, 8, 16, 24] {
        let x = b.field(words[0], position, 8, signed[0]);
        let y = b.field(words[1], position, 8, signed[1]);
        let product = b.mul(x, y);
        total = b.add(total, product);
    }
    total
}

/// Drivers see that a product of zero-extended words takes two multiplications, but spend four on sign-extended ones.
fn signed_wide_product(b: &mut Builder, x: Value, y: Value) -> Option<Value> {
    let is_extended = |value| b.f.op(value) == Op::Unary(Unary::SignExtend);
    let fits_word = |value| {
        let is_small = b.f.as_constant(value).is_some_and(|bits| i32::try_from(bits as i64).is_ok());
        is_extended(value) || is_small
    };
    if b.f.ty(x) != Type::I64 || !fits_word(x) || !fits_word(y) {
        return None;
    }
    let x = b.low_word(x);
    let y = b.low_word(y);
    let low = b.mul(x, y);
    let high = b.binary(Binary::MultiplyHigh { signed: true }, x, y);
    Some(b.pack(&[low, high], 32))
}
