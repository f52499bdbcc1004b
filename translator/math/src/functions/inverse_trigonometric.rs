//! Inverse sines, cosines and tangents. Each is a multiple of π/2, and a multiple of a small angle.

use super::*;

/// An angle as its first-order term and the rest.
type Terms = (Float, Float);

/// quadrants · π/2 + factor · angle. The products must be exact.
fn turned(quadrants: Float, factor: Float, angle: Terms) -> Float {
    let start = PI.scaled(0.5).scaled(quadrants);
    let leading = ordered_sum(start.high, factor * angle.0);
    leading.high + factor.mul_add(angle.1, leading.low + start.low)
}

/// asin |x| up to ½, and beyond that half of acos |x|, which is asin √((1 - |x|) / 2).
fn small_arcsine(x: Float) -> Terms {
    let size = x.abs();
    let square = if size > 0.5 { size.mul_add(-0.5, 0.5) } else { size * size };
    let root = square.sqrt();
    let sine = if size > 0.5 { root } else { size };
    (sine, sine * square * polynomial(square, ASIN))
}

pub fn asin(x: Float) -> Float {
    let (quadrants, factor) = if x.abs() > 0.5 { (1.0, -2.0) } else { (0.0, 1.0) };
    turned(quadrants, factor, small_arcsine(x)).copysign(x)
}

pub fn acos(x: Float) -> Float {
    let near_end = if x < 0.0 { (2.0, -2.0) } else { (0.0, 2.0) };
    let near_middle = (1.0, if x < 0.0 { 1.0 } else { -1.0 });
    let (quadrants, factor) = if x.abs() > 0.5 { near_end } else { near_middle };
    turned(quadrants, factor, small_arcsine(x))
}

/// For a tangent from 0 to 1.
fn small_arctangent(tangent: Float) -> Terms {
    let square = tangent * tangent;
    (tangent, tangent * square * polynomial(square, ATAN))
}

pub fn atan(x: Float) -> Float {
    let size = x.abs();
    let reciprocal = 1.0 / size.max(1.0);
    let (quadrants, factor, tangent) = if size > 1.0 { (1.0, -1.0, reciprocal) } else { (0.0, 1.0, size) };
    turned(quadrants, factor, small_arctangent(tangent)).copysign(x)
}

pub fn atan2(y: Float, x: Float) -> Float {
    let is_steep = y.abs() > x.abs();
    let (lesser, greater) = if is_steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    let quotient = lesser / greater;
    // Two zeros lie on the x axis, and two infinities on a diagonal.
    let if_equal = if greater == 0.0 { 0.0 } else { 1.0 };
    let tangent = if lesser == greater { if_equal } else { quotient };

    let from_x_axis = if has_sign(x) { 2.0 } else { 0.0 };
    let quadrants = if is_steep { 1.0 } else { from_x_axis };
    let factor = if is_steep == has_sign(x) { 1.0 } else { -1.0 };
    turned(quadrants, factor, small_arctangent(tangent)).copysign(y)
}
