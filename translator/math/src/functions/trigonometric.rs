//! Sines, cosines and tangents.

use super::*;

/// The sine and the cosine of an angle of at most about π/4.
fn near_zero(angle: Pair) -> (Pair, Pair) {
    let r = angle.high;
    let square = r * r;
    let sine_rest = (r * square).mul_add(polynomial(square, SIN), angle.low * square.mul_add(-0.5, 1.0));
    let cosine_rest = square.mul_add(polynomial(square, COS), -r * angle.low);
    (ordered_sum(r, sine_rest), ordered_sum(1.0, cosine_rest))
}

pub(crate) fn sine_and_cosine(angle: Angle) -> (Pair, Pair) {
    let (sine, cosine) = near_zero(angle.rest);
    let (sine, cosine) = if angle.quadrant & 1 != 0 { (cosine, -sine) } else { (sine, cosine) };
    if angle.quadrant & 2 != 0 { (-sine, -cosine) } else { (sine, cosine) }
}

pub(crate) fn of_radians(x: Float) -> (Float, Float) {
    let (sine, cosine) = sine_and_cosine(reduce_radians(x));
    (if x.abs() < TINY { x } else { sine.high }, cosine.high)
}

/// A sine of zero has the sign of x, and a cosine of zero has none.
fn of_half_turns(x: Float) -> (Float, Float) {
    let (sine, cosine) = sine_and_cosine(reduce_half_turns(x));
    (if sine.high == 0.0 { x * 0.0 } else { sine.high }, if cosine.high == 0.0 { 0.0 } else { cosine.high })
}

pub fn sin(x: Float) -> Float {
    of_radians(x).0
}

pub fn cos(x: Float) -> Float {
    of_radians(x).1
}

pub fn sincos(x: Float, sine: &mut Float, cosine: &mut Float) {
    let both = of_radians(x);
    *sine = both.0;
    *cosine = both.1;
}

pub fn tan(x: Float) -> Float {
    let (sine, cosine) = sine_and_cosine(reduce_radians(x));
    let result = (sine / cosine).rounded();
    if x.abs() < TINY { x } else { result }
}

pub fn sinpi(x: Float) -> Float {
    of_half_turns(x).0
}

pub fn cospi(x: Float) -> Float {
    of_half_turns(x).1
}

pub fn sincospi(x: Float, sine: &mut Float, cosine: &mut Float) {
    let both = of_half_turns(x);
    *sine = both.0;
    *cosine = both.1;
}
