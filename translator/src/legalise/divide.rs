//! Unsigned division of 64 bits. No GPU has it, and Mesa's compilers write out a step for each of its bits.
//!
//! Here a reciprocal of 32 bits that is never too large gives a part of the quotient, and what remains is divided again.

use crate::ir::{Binary, Builder, Type, Unary, Value};

const HIGH_PRODUCT: Binary = Binary::MultiplyHigh { signed: false };

/// A round leaves at most 1 and 2^-27 of the quotient, so after three less than 2 is left.
const ROUNDS: usize = 3;

pub struct Division {
    pub quotient: Value,
    pub remainder: Value,
}

/// The divisor is not zero.
pub fn divide(b: &mut Builder, dividend: Value, divisor: Value) -> Division {
    let position = top_bit(b, divisor);
    let leading_zeros = b.xor(position, 63);
    let normalised = b.shl(divisor, leading_zeros);
    let leading = b.high_word(normalised);
    // As a fraction of 2^(32 + position), it is just below the divisor's.
    let reciprocal = reciprocal(b, leading);

    let mut quotient = b.constant(Type::I64, 0);
    let mut remainder = dividend;
    for _ in 0..ROUNDS {
        let scaled = upper_product(b, remainder, reciprocal);
        let part = b.shr(scaled, position);
        let taken = b.mul(part, divisor);
        quotient = b.add(quotient, part);
        remainder = b.sub(remainder, taken);
    }

    let is_done = b.below(remainder, divisor);
    let next_quotient = b.add(quotient, 1);
    let next_remainder = b.sub(remainder, divisor);
    Division {
        quotient: b.select(is_done, quotient, next_quotient),
        remainder: b.select(is_done, remainder, next_remainder),
    }
}

/// [`Unary::TopBit`] for 64 bits.
fn top_bit(b: &mut Builder, value: Value) -> Value {
    let low = b.low_word(value);
    let high = b.high_word(value);
    let is_wide = b.ne(high, 0);
    let word = b.select(is_wide, high, low);
    let in_word = b.unary(Unary::TopBit, word);
    let word_start = b.bits_if(is_wide, Type::I32, 32);
    b.add(in_word, word_start)
}

/// At most 2^63 / (word + 1), and less by under 2^-27 of that. The word's top bit is set.
fn reciprocal(b: &mut Builder, word: Value) -> Value {
    // From the upper half alone, with every rounding against it. That is right to 14 bits.
    let upper_half = b.shr(word, 16);
    let all_ones = b.word(u64::MAX);
    let raised = b.add(upper_half, 1);
    let rough = b.binary(Binary::Divide { signed: false }, all_ones, raised);
    let lowered = b.sub(rough, 1);
    let estimate = b.shl(lowered, 15);

    // A step of Newton's method. The product would be 2^31, and is taken 2 larger for its rounding and for `word + 1`.
    let product = b.binary(HIGH_PRODUCT, estimate, word);
    let whole = b.word((1 << 31) - 2);
    let shortfall = b.sub(whole, product);
    let fraction = b.shl(shortfall, 1);
    let correction = b.binary(HIGH_PRODUCT, estimate, fraction);
    b.add(estimate, correction)
}

/// The upper 64 of the 96 bits of `value * word`.
fn upper_product(b: &mut Builder, value: Value, word: Value) -> Value {
    let low = b.low_word(value);
    let high = b.high_word(value);
    let of_low = b.binary(HIGH_PRODUCT, low, word);
    let [of_low, high, word] = [of_low, high, word].map(|narrow| b.widen(narrow));
    let of_high = b.mul(high, word);
    b.add(of_high, of_low)
}
