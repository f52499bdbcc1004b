//! Powers, as e^(y ln |x|).

use super::*;

/// x^y, unless that is not real.
fn power(x: Float, y: Pair, is_odd: bool) -> Float {
    let size = x.abs();
    let ordinary = exp_of_pair(precise_log(size) * y);
    let limit = if (size > 1.0) == (y.high > 0.0) { INFINITY } else { 0.0 };
    let magnitude = if is_finite_and_nonzero(x) && y.high.abs() < INFINITY { ordinary } else { limit };
    let magnitude = if size == 1.0 { 1.0 } else { magnitude };
    let result = negate_if(is_odd && has_sign(x), magnitude);
    let result = if x.is_nan() || y.high.is_nan() { NAN } else { result };
    if x == 1.0 || y.high == 0.0 { 1.0 } else { result }
}

pub fn pow(x: Float, y: Float) -> Float {
    let result = power(x, pair(y), is_odd(y));
    if x < 0.0 && x > -INFINITY && !is_integer(y) { NAN } else { result }
}

pub fn powi(x: Float, n: i32) -> Float {
    // An f32 holds either part exactly.
    let y = ordered_sum((n & !0xff) as Float, (n & 0xff) as Float);
    power(x, y, n & 1 != 0)
}
