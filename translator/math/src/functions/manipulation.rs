//! Exact functions of a float's parts.

use super::*;

pub fn ldexp(x: Float, exponent: i32) -> Float {
    // Any number leaves the range from here on.
    const LIMIT: i32 = BIAS + PRECISION + 1;

    let (significand, own) = split(x);
    let total = (own + exponent.clamp(-2 * LIMIT, 2 * LIMIT)).clamp(-LIMIT, LIMIT);
    let result = scale(significand, total).copysign(x);
    if is_finite_and_nonzero(x) { result } else { x }
}

pub fn scalbn(x: Float, exponent: i32) -> Float {
    ldexp(x, exponent)
}

pub fn frexp(x: Float, exponent: &mut i32) -> Float {
    let (significand, own) = split(x);
    let parts = if is_finite_and_nonzero(x) { ((0.5 * significand).copysign(x), own + 1) } else { (x, 0) };
    *exponent = parts.1;
    parts.0
}

pub fn ilogb(x: Float) -> i32 {
    let (_, exponent) = split(x);
    let special = if x.abs() == INFINITY { i32::MAX } else { i32::MIN };
    if is_finite_and_nonzero(x) { exponent } else { special }
}

pub fn logb(x: Float) -> Float {
    let (_, exponent) = split(x);
    let special = if x == 0.0 { -INFINITY } else { x.abs() };
    if is_finite_and_nonzero(x) { exponent as Float } else { special }
}

pub fn modf(x: Float, whole: &mut Float) -> Float {
    *whole = x.trunc();
    (if x.abs() == INFINITY { 0.0 } else { x - x.trunc() }).copysign(x)
}

/// Halves round away from zero.
pub fn round(x: Float) -> Float {
    // With ½ itself, the sum for the number just below ½ would round up to 1.
    let nearly_half = 0.5 - power_of_two(-PRECISION - 1);
    (x + nearly_half.copysign(x)).trunc()
}

pub fn llround(x: Float) -> i64 {
    let whole = round(x) as i64;
    // That is what `llrint` gives, but not what Rust does.
    if x.is_nan() { i64::MIN } else { whole }
}

pub fn fdim(x: Float, y: Float) -> Float {
    if x <= y { 0.0 } else { x - y }
}

pub fn nextafter(x: Float, toward: Float) -> Float {
    let grows = (toward > x) == (x > 0.0);
    let neighbour = if grows { x.to_bits().wrapping_add(1) } else { x.to_bits().wrapping_sub(1) };
    let next = Float::from_bits(if x == 0.0 { (toward.to_bits() & SIGN) | 1 } else { neighbour });
    let result = if x == toward { toward } else { next };
    if x.is_nan() || toward.is_nan() { NAN } else { result }
}
