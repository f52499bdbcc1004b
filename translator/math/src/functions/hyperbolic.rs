//! Hyperbolic functions and their inverses, from their definitions. Pairs absorb the cancellation near zero.

use super::*;

/// (e^|x| + sign · e^-|x|) / 2
fn half_sum_of_exponentials(x: Float, sign: Float) -> Float {
    let (significand, exponent) = exp_reduced(pair(x.abs()));
    let weight = sign * power_of_two(-2 * exponent.clamp(0, PRECISION));
    scale((significand + pair(weight) / significand).high, exponent.wrapping_sub(1))
}

pub fn sinh(x: Float) -> Float {
    let result = half_sum_of_exponentials(x, -1.0).copysign(x);
    if x.abs() < TINY { x } else { result }
}

pub fn cosh(x: Float) -> Float {
    half_sum_of_exponentials(x, 1.0)
}

pub fn tanh(x: Float) -> Float {
    // The result is 1 from here up.
    let size = if x.abs() > 20.0 { 20.0 } else { x.abs() };
    let square = size * size;
    let near_zero = (size * square).mul_add(polynomial(square, TANH), size);
    let near_one = (1.0 / (exp(size + size) + 1.0)).mul_add(-2.0, 1.0);
    (if size < 1.0 { near_zero } else { near_one }).copysign(x)
}

/// ln(x + √(x² + one)), for a positive radicand.
fn log_of_sum_with_root(x: Float, one: Float) -> Float {
    let argument = (product(x, x) + one).sqrt() + x;
    let (argument, doublings) = if x > 1.0 / TINY { (pair(x), 1) } else { (argument, 0) };
    let result = log_of_pair(argument, doublings).high;
    if x < INFINITY { result } else { x }
}

pub fn asinh(x: Float) -> Float {
    let result = log_of_sum_with_root(x.abs(), 1.0).copysign(x);
    if x.abs() < TINY { x } else { result }
}

pub fn acosh(x: Float) -> Float {
    let result = log_of_sum_with_root(x, -1.0);
    let unless_above_one = if x == 1.0 { 0.0 } else { NAN };
    if x > 1.0 { result } else { unless_above_one }
}

pub fn atanh(x: Float) -> Float {
    let size = x.abs();
    let quotient = ordered_sum(1.0, size) / ordered_sum(1.0, -size);
    let inside = 0.5 * log_of_pair(quotient, 0).high;
    let outside = if size == 1.0 { INFINITY } else { NAN };
    let result = if size < 1.0 { inside } else { outside };
    if size < TINY { x } else { result.copysign(x) }
}
