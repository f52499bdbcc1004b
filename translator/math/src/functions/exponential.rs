//! Exponentials. With x = k ln 2 + r and |r| ≤ ln 2 / 2, e^x is 2^k e^r.

use super::*;

/// e^x is far out of range beyond this, either way.
pub(crate) const EXP_LIMIT: Float = 0.75 * (BIAS + PRECISION + 8) as Float;

pub(crate) fn exp_near_zero(r: Float) -> Float {
    polynomial(r, EXP).mul_add(r, 1.0).mul_add(r, 1.0)
}

pub fn exp(x: Float) -> Float {
    let x = x.clamp(-EXP_LIMIT, EXP_LIMIT);
    let (k, exponent) = nearest(x * LOG2_E.high);
    let r = k.mul_add(-LN_2_PARTS[1], k.mul_add(-LN_2_PARTS[0], x));
    scale(exp_near_zero(r), exponent)
}

/// e^r - 1 and k, with about five bits to spare.
fn expm1_reduced(x: Pair) -> (Pair, i32) {
    let x = if x.high.abs() > EXP_LIMIT { pair(EXP_LIMIT.copysign(x.high)) } else { x };
    let (k, exponent) = nearest(x.high * LOG2_E.high);
    let r = sum(k.mul_add(-LN_2_PARTS[0], x.high), k.mul_add(-LN_2_PARTS[1], x.low));

    let square = product(r.high, r.high);
    let leading = ordered_sum(r.high, 0.5 * square.high);
    let errors = r.low.mul_add(1.0 + leading.high, square.low.mul_add(0.5, leading.low));
    let rest = (square.high * r.high).mul_add(polynomial(r.high, EXPM1), errors);
    (ordered_sum(leading.high, rest), exponent)
}

/// e^r and k, likewise.
pub(crate) fn exp_reduced(x: Pair) -> (Pair, i32) {
    let (excess, exponent) = expm1_reduced(x);
    let leading = ordered_sum(1.0, excess.high);
    (Pair { high: leading.high, low: leading.low + excess.low }, exponent)
}

pub(crate) fn exp_of_pair(x: Pair) -> Float {
    let (significand, exponent) = exp_reduced(x);
    scale(significand.rounded(), exponent)
}

/// factor · e^x, which may be in range though e^x is not.
pub(crate) fn times_exp(factor: Pair, x: Pair) -> Float {
    let (significand, exponent) = exp_reduced(x);
    scale((significand * factor).rounded(), exponent)
}

pub fn exp10(x: Float) -> Float {
    exp_of_pair(LN_10 * x)
}

/// 2^k (e^r - 1 + 1 - 2^-k)
pub fn expm1(x: Float) -> Float {
    // The result is -1 from here down.
    let bounded = if x < -40.0 { -40.0 } else { x };
    let (excess, exponent) = expm1_reduced(pair(bounded));
    let unit = power_of_two(-exponent.clamp(-BIAS, BIAS - 1));
    let result = scale((excess + sum(1.0, -unit)).high, exponent);
    if x.abs() < TINY * TINY { x } else { result }
}
