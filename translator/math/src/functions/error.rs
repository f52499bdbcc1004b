//! The error function, its complements and their inverses.

use super::*;

pub fn erf(x: Float) -> Float {
    let size = if x.abs() > ERF_LIMIT { ERF_LIMIT } else { x.abs() };
    let near_zero = size.mul_add(polynomial(size * size, ERF), size);
    let near_one = 1.0 - exp(polynomial(size - 1.0, LOG_ERFC));
    (if size < 1.0 { near_zero } else { near_one }).copysign(x)
}

/// e^(x²) erfc x, for a finite x that is not negative. It falls as 1/x does, and so as t = 4 / (x + 4).
fn scaled_complement(x: Pair) -> Pair {
    let t = pair(4.0) / (x + 4.0);
    t * piecewise(t, ERFCX)
}

/// weight · erfc x, where the weight is a power of two and x is finite.
fn complement(x: Pair, weight: Float) -> Float {
    let tail = times_exp(scaled_complement(x.abs()).scaled(weight), -(x * x));
    if x.high < 0.0 { 2.0 * weight - tail } else { tail }
}

pub fn erfc(x: Float) -> Float {
    complement(pair(x.clamp(-EXP_LIMIT, EXP_LIMIT)), 1.0)
}

pub fn normcdf(x: Float) -> Float {
    complement(FRAC_1_SQRT_2 * -x.clamp(-EXP_LIMIT, EXP_LIMIT), 0.5)
}

pub fn erfcx(x: Float) -> Float {
    let x = if x < -EXP_LIMIT { -EXP_LIMIT } else { x };
    let of_size = scaled_complement(pair(x.abs())).rounded();
    let result = if x < 0.0 { 2.0 * exp_of_pair(product(x, x)) - of_size } else { of_size };
    if x == INFINITY { 0.0 } else { result }
}

/// factor · erfinv y, given 1 - y and 1 + y. Near y = ±1 those hold what y itself has lost.
///
/// The quotient erfinv(y) / y is smooth in w = -ln(1 - y²), and further out in √w (Giles, 2010).
fn inverse(factor: Pair, y: Pair, below_one: Pair, above_minus_one: Pair) -> Float {
    let gap = below_one * above_minus_one;
    let w = -log_of_pair(gap, 0);
    let variable = if w.high < 4.0 { w } else { w.sqrt().scaled(2.0) };
    let inside = (piecewise(variable, ERFINV) * factor * y).rounded();
    let outside = if gap.high == 0.0 { INFINITY } else { NAN };
    (if gap.high > 0.0 { inside } else { outside }).copysign(y.high)
}

pub fn erfinv(y: Float) -> Float {
    inverse(pair(1.0), pair(y), sum(1.0, -y), sum(1.0, y))
}

pub fn erfcinv(tail: Float) -> Float {
    inverse(pair(1.0), sum(1.0, -tail), pair(tail), sum(2.0, -tail))
}

pub fn normcdfinv(probability: Float) -> Float {
    let twice = 2.0 * probability;
    inverse(FRAC_1_SQRT_2.scaled(2.0), sum(twice, -1.0), sum(2.0, -twice), pair(twice))
}
