//! Bessel functions of integer order. Equations are numbered as in NIST's Digital Library of Mathematical Functions.

use super::*;

/// Hankel's expansions serve from here up. Their error is small beside the amplitude, but not beside a zero's neighbours.
const FAR: Float = 8.0;

/// Below this, Y is computed from its singular terms (10.8.1).
const NEAR: Float = 0.5;

/// J and Y of order 0 or 1, by 10.17.3 and 10.17.4.
fn far_out(order: i32, x: Float) -> (Float, Float) {
    let reciprocal = 1.0 / x;
    let square = reciprocal * reciprocal;
    let p = polynomial(square, if order == 0 { HANKEL_P0 } else { HANKEL_P1 });
    let q = polynomial(square, if order == 0 { HANKEL_Q0 } else { HANKEL_Q1 }) * reciprocal;

    // √2 times the sine and the cosine of x - π/4, or of x - 3π/4.
    let (s, c) = of_radians(x);
    let (sine, cosine) = if order == 0 { (s - c, s + c) } else { (-(s + c), s - c) };
    let amplitude = FRAC_1_SQRT_PI.high / x.sqrt();
    let j = amplitude * p.mul_add(cosine, -q * sine);
    let y = amplitude * p.mul_add(sine, q * cosine);
    if x == INFINITY { (0.0, 0.0) } else { (j, y) }
}

pub fn j0(x: Float) -> Float {
    if x.abs() < FAR { piecewise(pair(x.abs()), J0).high } else { far_out(0, x.abs()).0 }
}

pub fn j1(x: Float) -> Float {
    let of_size = if x.abs() < FAR { piecewise(pair(x.abs()), J1).high } else { far_out(1, x.abs()).0 };
    negate_if(has_sign(x), of_size)
}

pub fn y0(x: Float) -> Float {
    if x < NEAR {
        log(x).mul_add(polynomial(x * x, Y0_BY_LOG), polynomial(x * x, Y0_REGULAR))
    } else if x < FAR {
        piecewise(pair(x), Y0).high
    } else {
        far_out(0, x).1
    }
}

pub fn y1(x: Float) -> Float {
    if x < NEAR {
        let rest = x * log(x).mul_add(polynomial(x * x, Y1_BY_LOG), polynomial(x * x, Y1_REGULAR));
        let result = x.mul_add(rest, -FRAC_2_PI.low) - FRAC_2_PI.high;
        if x == 0.0 { -INFINITY } else { result / x }
    } else if x < FAR {
        piecewise(pair(x), Y1).high
    } else {
        far_out(1, x).1
    }
}

/// Climbs from orders 0 and 1 by 10.6.1. That is stable for Y, and for J while the order is below x.
fn upward(order: i32, x: Float, of_order_0: Float, of_order_1: Float) -> Float {
    // Where x is so large, and at infinity, each order only adds a quarter turn to the phase (10.7.8).
    let is_periodic = x * (TINY * TINY) > order as Float * order as Float;
    let order = if is_periodic { order & 3 } else { order };

    let mut previous = of_order_0;
    let mut current = of_order_1;
    let mut reached = 1;
    while reached < order && current.abs() < INFINITY {
        let next = (2.0 * reached as Float / x).mul_add(current, -previous);
        previous = current;
        current = next;
        reached += 1;
    }
    if order == 0 { of_order_0 } else { current }
}

/// J of an order above x, and above 1. The continued fraction 10.10.1 gives each J(k) / J(k - 1).
fn downward(order: i32, x: Float, of_order_0: Float, of_order_1: Float) -> Float {
    // So far above the order, a wrong first ratio no longer shows.
    let margin = 10 + 3 * (order as Float).sqrt() as u32;
    let mut k = order as u32 + margin;
    let mut ratio: Float = 0.0;
    let mut over_order_1: Float = 1.0;
    while k > 1 {
        let denominator = ratio.mul_add(-x, 2.0 * k as Float);
        // At a zero of J(k - 1), this ratio is huge and the next is tiny. Their product must still be a number.
        ratio = x / if denominator == 0.0 { TINY * TINY } else { denominator };
        if k <= order as u32 {
            over_order_1 *= ratio;
        }
        k -= 1;
    }
    // J0 and J1 are never both near a zero.
    let by_order_0 = of_order_0 * x / ratio.mul_add(-x, 2.0);
    over_order_1 * if of_order_0.abs() > of_order_1.abs() { by_order_0 } else { of_order_1 }
}

pub fn jn(order: i32, x: Float) -> Float {
    let size = x.abs();
    let of_order_0 = j0(size);
    let of_order_1 = j1(size);
    // By 10.14.4, |J| is then below 2^-order.
    let underflows = order > BIAS + PRECISION && 3.0 * size < order as Float;
    let of_size = if underflows {
        0.0
    } else if order > 1 && size < order as Float {
        downward(order, size, of_order_0, of_order_1)
    } else {
        upward(order, size, of_order_0, of_order_1)
    };
    let result = negate_if(order & 1 != 0 && has_sign(x), of_size);
    if order < 0 { NAN } else { result }
}

pub fn yn(order: i32, x: Float) -> Float {
    let result = upward(order, x, y0(x), y1(x));
    if order < 0 { NAN } else { result }
}

/// I of order 0 or 1 at |x|. It grows as e^x / √x does, and so as e^x √t with t = 4 / (x + 4).
fn modified(order: i32, x: Float) -> Float {
    let size = x.clamp(-EXP_LIMIT, EXP_LIMIT).abs();
    let t = pair(4.0) / sum(size, 4.0);
    let smooth = if order == 0 { piecewise(t, I0) } else { piecewise(t, I1) * t * size };
    times_exp(smooth * t.sqrt(), pair(size))
}

pub fn cyl_bessel_i0(x: Float) -> Float {
    modified(0, x)
}

pub fn cyl_bessel_i1(x: Float) -> Float {
    let result = modified(1, x).copysign(x);
    if x.abs() < TINY { 0.5 * x } else { result }
}
