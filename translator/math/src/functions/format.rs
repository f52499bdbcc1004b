//! The fields of a float.

use super::*;

pub(crate) const PRECISION: i32 = FRACTION_BITS + 1;
pub(crate) const EXPONENT_BITS: i32 = WIDTH - PRECISION;
pub(crate) const BIAS: i32 = (1 << (EXPONENT_BITS - 1)) - 1;
pub(crate) const SIGN: Bits = 1 << (WIDTH - 1);
pub(crate) const FRACTION: Bits = (1 << FRACTION_BITS) - 1;

pub(crate) const INFINITY: Float = Float::INFINITY;
pub(crate) const NAN: Float = Float::NAN;

/// Below this, a square is lost beside 1.
pub(crate) const TINY: Float = power_of_two(-(PRECISION / 2 + 1));

/// The result must be normal.
pub(crate) const fn power_of_two(exponent: i32) -> Float {
    Float::from_bits((exponent.wrapping_add(BIAS) as Bits) << FRACTION_BITS)
}

/// x · 2^exponent, for up to twice the range of exponents. If x is near 1, this rounds once.
pub(crate) fn scale(x: Float, exponent: i32) -> Float {
    let half = exponent >> 1;
    x * power_of_two(half) * power_of_two(exponent - half)
}

/// The nearest integer in both types, for |x| below 2^22.
pub(crate) fn nearest(x: Float) -> (Float, i32) {
    // Its last place is 1.
    let shifter = 1.5 * power_of_two(FRACTION_BITS);
    let shifted = x + shifter;
    (shifted - shifter, shifted.to_bits().wrapping_sub(shifter.to_bits()) as i32)
}

/// The bits that |x| would have if the exponent field could be zero or negative, and so no number subnormal.
pub(crate) fn unbounded_bits(x: Float) -> Signed {
    let bits = x.to_bits() & !SIGN;
    let shift = (bits.leading_zeros() as i32 - EXPONENT_BITS).max(0);
    (bits << shift) as Signed - ((shift as Signed) << FRACTION_BITS)
}

/// |x| as a significand in [1, 2) and an exponent. It must be finite, and not zero.
pub(crate) fn split(x: Float) -> (Float, i32) {
    let bits = unbounded_bits(x);
    let significand = Float::from_bits((bits as Bits & FRACTION) | power_of_two(0).to_bits());
    (significand, (bits >> FRACTION_BITS) as i32 - BIAS)
}

pub(crate) fn is_finite_and_nonzero(x: Float) -> bool {
    x != 0.0 && x.abs() < INFINITY
}

pub(crate) fn has_sign(x: Float) -> bool {
    x.to_bits() & SIGN != 0
}

pub(crate) fn negate_if(condition: bool, x: Float) -> Float {
    if condition { -x } else { x }
}

/// Infinities count as even integers.
pub(crate) fn is_integer(x: Float) -> bool {
    x.trunc() == x
}

pub(crate) fn is_odd(x: Float) -> bool {
    is_integer(x) && !is_integer(0.5 * x)
}
