//! The gamma function and its logarithm, both from a logarithm of twice the precision.

use super::*;

/// Stirling's series serves from here up.
const LARGE: Float = 8.0;

/// ln |x|
fn precise_log_of_pair(x: Pair) -> Pair {
    precise_log(x.high) + x.low / x.high
}

/// factor · (ln |argument| - offset) + rest. Both ways to ln Γ have this form, so they share a logarithm.
struct Formula {
    factor: Pair,
    argument: Pair,
    offset: Float,
    rest: Pair,
}

/// (x - ½) (ln x - 1) + (ln 2π - 1) / 2 + 1/12x - …
fn stirling(x: Float) -> Formula {
    let reciprocal = 1.0 / x;
    let rest = STIRLING_CONSTANT + reciprocal * polynomial(reciprocal * reciprocal, STIRLING);
    Formula { factor: ordered_sum(x, -0.5), argument: pair(x), offset: 1.0, rest }
}

/// Steps from Γ(2 + z), with |z| ≤ ½, by Γ(x + 1) = x Γ(x).
fn by_recurrence(x: Float) -> Formula {
    let whole = x.round_ties_even();
    let z = x - whole;
    let mut upward = pair(1.0);
    for step in 2..LARGE as i32 {
        let factor = if whole > step as Float { z + step as Float } else { 1.0 };
        upward = upward * factor;
    }
    let from_zero = ordered_sum(1.0, x) * x;
    let downward = if whole == 0.0 { from_zero } else { pair(x) };
    let (sign, argument) = if whole < 2.0 { (-1.0, downward) } else { (1.0, upward) };
    Formula { factor: pair(sign), argument, offset: 0.0, rest: piecewise(pair(z), LOG_GAMMA) }
}

/// ln |Γ(x)|, which is NaN or infinite where it overflows. x must not be a pole.
fn log_gamma(x: Float) -> Pair {
    let is_reflected = x < -0.5;
    let direct = negate_if(is_reflected, x);
    let formula = if direct < LARGE { by_recurrence(direct) } else { stirling(direct) };
    let result = formula.factor * (precise_log_of_pair(formula.argument) - formula.offset) + formula.rest;
    if is_reflected {
        // Γ(x) Γ(-x) = -π / (x sin πx)
        let (sine, _) = sine_and_cosine(reduce_half_turns(x));
        LN_PI - precise_log_of_pair(sine * x) - result
    } else {
        result
    }
}

pub fn lgamma(x: Float) -> Float {
    let ordinary = log_gamma(x).high;
    let is_unbounded = ordinary.is_nan() || (x <= 0.0 && is_integer(x));
    let result = if is_unbounded { INFINITY } else { ordinary };
    if x.is_nan() { x } else { result }
}

pub fn tgamma(x: Float) -> Float {
    let bounded = if x > EXP_LIMIT { EXP_LIMIT } else { x };
    let ordinary = negate_if(x < 0.0 && is_odd(x.floor()), exp_of_pair(log_gamma(bounded)));
    let at_pole = if x == 0.0 { INFINITY.copysign(x) } else { NAN };
    let result = if x <= 0.0 && is_integer(x) { at_pole } else { ordinary };
    if x.is_nan() { x } else { result }
}
