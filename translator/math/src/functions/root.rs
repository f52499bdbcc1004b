//! Roots and Euclidean norms. Each scales its operands to near 1, and corrects an estimate by its exact residual.

use super::*;

/// 1 / √x, for a positive x whose root's square is in range.
fn reciprocal_root_of_pair(x: Pair) -> Float {
    let estimate = 1.0 / x.high.sqrt();
    let nearly_one = x * estimate * estimate;
    let residual = (1.0 - nearly_one.high) - nearly_one.low;
    estimate.mul_add(residual * residual.mul_add(0.375, 0.5), estimate)
}

pub(crate) fn reciprocal_root(x: Float) -> Float {
    let (significand, exponent) = split(x);
    let radicand = significand * power_of_two(exponent & 1);
    let ordinary = reciprocal_root_of_pair(pair(radicand)) * power_of_two(-(exponent >> 1));
    let limit = if x == 0.0 { INFINITY.copysign(x) } else { 0.0 };
    let result = if is_finite_and_nonzero(x) { ordinary } else { limit };
    if x >= 0.0 { result } else { NAN }
}

/// m in [1, 8) and k such that |x| = 8^k m, and m^-⅓ to more than half the precision.
fn reduce_by_eight(x: Float) -> (Float, i32, Float) {
    // This makes every exponent positive, so that the division rounds down.
    const OFFSET: i32 = 400;

    let (significand, exponent) = split(x);
    let raised = (exponent + 3 * OFFSET) as u32;
    let remainder = raised % 3;
    let m = significand * power_of_two(remainder as i32);
    let mut estimate = polynomial(significand, RCBRT) * RCBRT_OF_POWERS[remainder as usize];
    if WIDTH == 64 {
        let residual = (m * estimate * estimate).mul_add(-estimate, 1.0);
        estimate = estimate.mul_add(residual * ONE_THIRD.high, estimate);
    }
    (m, (raised / 3) as i32 - OFFSET, estimate)
}

pub fn cbrt(x: Float) -> Float {
    let (m, exponent, reciprocal) = reduce_by_eight(x);
    let estimate = m * reciprocal * reciprocal;
    let cube = product(estimate, estimate) * estimate;
    let residual = (m - cube.high) - cube.low;
    let root = residual.mul_add(reciprocal * reciprocal * ONE_THIRD.high, estimate);
    let ordinary = (root * power_of_two(exponent)).copysign(x);
    if is_finite_and_nonzero(x) { ordinary } else { x }
}

pub fn rcbrt(x: Float) -> Float {
    let (m, exponent, estimate) = reduce_by_eight(x);
    let nearly_one = product(estimate, estimate) * estimate * m;
    let residual = (1.0 - nearly_one.high) - nearly_one.low;
    let ordinary = estimate.mul_add(residual * ONE_THIRD.high, estimate) * power_of_two(-exponent);
    let limit = if x == 0.0 { INFINITY } else { 0.0 };
    let result = if is_finite_and_nonzero(x) { ordinary } else { limit };
    if x.is_nan() { x } else { result.copysign(x) }
}

/// A sum of squares, as `scaled` / `factor`².
struct Squares {
    scaled: Pair,
    factor: Float,
    /// An infinity makes a norm infinite even beside a NaN.
    is_infinite: bool,
}

/// A power of two that brings a number near 1, and whose reciprocal is normal too.
fn factor_for(largest: Float) -> Float {
    let exponent = (largest.to_bits() >> FRACTION_BITS) as i32 - BIAS;
    power_of_two(-exponent.clamp(2 - BIAS, BIAS - 2))
}

fn squares(coordinates: &[Float]) -> Squares {
    let mut largest = coordinates[0].abs();
    for &coordinate in &coordinates[1..] {
        largest = largest.max(coordinate.abs());
    }
    let factor = factor_for(largest);
    let mut scaled = product(coordinates[0] * factor, coordinates[0] * factor);
    for &coordinate in &coordinates[1..] {
        scaled = scaled + product(coordinate * factor, coordinate * factor);
    }
    Squares { scaled, factor, is_infinite: largest == INFINITY }
}

/// The same for a count that is not known until the kernel runs, so that its loops cannot be unrolled.
fn squares_in_memory(count: i32, coordinates: &[Float]) -> Squares {
    let mut largest: Float = 0.0;
    let mut index = 0;
    while index < count {
        largest = largest.max(coordinates[index as usize].abs());
        index += 1;
    }
    let factor = factor_for(largest);
    let mut scaled = pair(0.0);
    let mut index = 0;
    while index < count {
        let coordinate = coordinates[index as usize] * factor;
        scaled = scaled + product(coordinate, coordinate);
        index += 1;
    }
    Squares { scaled, factor, is_infinite: largest == INFINITY }
}

fn length(squares: Squares) -> Float {
    let reciprocal = Float::from_bits(2 * power_of_two(0).to_bits() - squares.factor.to_bits());
    let result = squares.scaled.high.sqrt() * reciprocal;
    if squares.is_infinite { INFINITY } else { result }
}

fn reciprocal_length(squares: Squares) -> Float {
    let ordinary = reciprocal_root_of_pair(squares.scaled) * squares.factor;
    let result = if squares.scaled.high == 0.0 { INFINITY } else { ordinary };
    if squares.is_infinite { 0.0 } else { result }
}

pub fn hypot(x: Float, y: Float) -> Float {
    length(squares(&[x, y]))
}

pub fn norm3d(x: Float, y: Float, z: Float) -> Float {
    length(squares(&[x, y, z]))
}

pub fn norm4d(x: Float, y: Float, z: Float, w: Float) -> Float {
    length(squares(&[x, y, z, w]))
}

pub fn norm(count: i32, coordinates: &[Float]) -> Float {
    length(squares_in_memory(count, coordinates))
}

pub fn rhypot(x: Float, y: Float) -> Float {
    reciprocal_length(squares(&[x, y]))
}

pub fn rnorm3d(x: Float, y: Float, z: Float) -> Float {
    reciprocal_length(squares(&[x, y, z]))
}

pub fn rnorm4d(x: Float, y: Float, z: Float, w: Float) -> Float {
    reciprocal_length(squares(&[x, y, z, w]))
}

pub fn rnorm(count: i32, coordinates: &[Float]) -> Float {
    reciprocal_length(squares_in_memory(count, coordinates))
}
