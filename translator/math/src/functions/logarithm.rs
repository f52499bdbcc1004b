//! Logarithms. With x = 2^k (1 + f) and 1 + f between √½ and √2, ln x is k ln 2 + ln(1 + f).

use super::*;

/// f and k.
fn reduce_by_two(x: Float) -> (Float, i32) {
    let least = FRAC_1_SQRT_2.high.to_bits();
    let offset = unbounded_bits(x) - least as Signed;
    let significand = Float::from_bits((offset as Bits & FRACTION) + least);
    (significand - 1.0, (offset >> FRACTION_BITS) as i32)
}

/// k ln 2 + ln(1 + f) + `small`, with about two bits to spare.
fn log_reduced(f: Float, exponent: i32, small: Float) -> Pair {
    let k = exponent as Float;
    let leading = ordered_sum(k * LN_2_PARTS[0], f);
    let errors = k.mul_add(LN_2_PARTS[1], small) + leading.low;
    ordered_sum(leading.high, (f * f).mul_add(polynomial(f, LOG), errors))
}

fn log_of_positive(x: Float) -> Pair {
    let (f, exponent) = reduce_by_two(x);
    log_reduced(f, exponent, 0.0)
}

/// ln(2^doublings · x), for a positive x.
pub(crate) fn log_of_pair(x: Pair, doublings: i32) -> Pair {
    let (f, exponent) = reduce_by_two(x.high);
    // `low / high` needs only a few bits.
    let quotient = scale(x.low, -exponent) * f.mul_add(f - 1.0, 1.0);
    log_reduced(f, exponent + doublings, quotient)
}

/// ln |x| with eleven bits to spare, as an exponential of a multiple of it needs.
///
/// With s = f / (2 + f), ln(1 + f) is 2 (s + s³/3 + s⁵/5 + …).
pub(crate) fn precise_log(x: Float) -> Pair {
    let (f, exponent) = reduce_by_two(x);
    let s = pair(f) / ordered_sum(2.0, f);
    let square = s * s;
    let series = ONE_THIRD + square.rounded() * polynomial(square.high, PRECISE_LOG);
    LN_2 * exponent as Float + (s + s * square * series).scaled(2.0)
}

/// A logarithm of x, given what it is if x is positive and finite.
fn with_special_logs(x: Float, ordinary: Float) -> Float {
    let unless_positive = if x == 0.0 { -INFINITY } else { NAN };
    let if_positive = if x == INFINITY { x } else { ordinary };
    if x > 0.0 { if_positive } else { unless_positive }
}

pub fn log(x: Float) -> Float {
    with_special_logs(x, log_of_positive(x).high)
}

pub fn log2(x: Float) -> Float {
    with_special_logs(x, (log_of_positive(x) * LOG2_E).rounded())
}

pub fn log10(x: Float) -> Float {
    with_special_logs(x, (log_of_positive(x) * LOG10_E).rounded())
}

pub fn log1p(x: Float) -> Float {
    let argument = sum(1.0, x);
    let result = with_special_logs(argument.high, log_of_pair(argument, 0).high);
    if x.abs() < TINY * TINY { x } else { result }
}
