//! Exact remainders, by long division of the significands.

use super::*;

/// |x| mod |y|, and the low bits of the quotient. x must be finite, and y neither zero nor NaN.
fn divide(x: Float, y: Float) -> (Float, Bits) {
    let (x_significand, x_exponent) = split(x);
    let (y_significand, y_exponent) = split(y);
    let dividend = (x_significand.to_bits() & FRACTION) | (1 << FRACTION_BITS);
    let divisor = (y_significand.to_bits() & FRACTION) | (1 << FRACTION_BITS);

    let mut quotient = (dividend >= divisor) as Bits;
    let mut rest = dividend - quotient * divisor;
    let mut places = x_exponent - y_exponent;
    while places > 0 {
        // As many as fit above a significand.
        let step = places.min(EXPONENT_BITS);
        let digits = (rest << step) / divisor;
        rest = (rest << step) - digits * divisor;
        quotient = (quotient << step) | digits;
        places -= step;
    }
    let remainder = scale(rest as Float, y_exponent - FRACTION_BITS);
    if x.abs() < y.abs() { (x.abs(), 0) } else { (remainder, quotient) }
}

fn has_remainder(x: Float, y: Float) -> bool {
    x.abs() < INFINITY && y.abs() > 0.0
}

/// The remainder after the nearest quotient, and the low three bits of that with its sign.
fn divide_to_nearest(x: Float, y: Float) -> (Float, i32) {
    let (below, quotient) = divide(x, y);
    let above = y.abs() - below;
    let rounds_up = above < below || (above == below && quotient & 1 != 0);
    let (rest, bits) = if rounds_up { (-above, quotient.wrapping_add(1)) } else { (below, quotient) };
    let bits = (bits & 7) as i32;
    let signed = (negate_if(has_sign(x), rest), if has_sign(x) == has_sign(y) { bits } else { -bits });
    if has_remainder(x, y) { signed } else { (NAN, 0) }
}

pub fn fmod(x: Float, y: Float) -> Float {
    let result = divide(x, y).0.copysign(x);
    if has_remainder(x, y) { result } else { NAN }
}

pub fn remainder(x: Float, y: Float) -> Float {
    divide_to_nearest(x, y).0
}

pub fn remquo(x: Float, y: Float, quotient: &mut i32) -> Float {
    let (rest, bits) = divide_to_nearest(x, y);
    *quotient = bits;
    rest
}
