//! The `.approx` instructions of f32, as NVIDIA's special function unit computes them.
//!
//! Operands and results are bit patterns, and any NaN comes back as `0x7fffffff`. Each function reduces its
//! operand to a position in a table, interpolates there, and truncates. The unit knows no subnormals, so the
//! forms without `.ftz` scale their way around them with ordinary arithmetic.
//!
//! The seven functions that have results in `tests/approx` give exactly those. The `.ftz` forms and the
//! divisions follow from them by rule, and [`tanh`] only keeps the bound of the PTX manual.

use std::sync::LazyLock;

use ptxvk_shaders::tables::Function;

/// An instruction's result for an operand, with or without `.ftz`.
pub type Model = fn(u32, bool) -> u32;

/// The instructions that have known results, by opcode.
pub const FUNCTIONS: [(&str, Model); 7] =
    [("rcp", rcp), ("sqrt", sqrt), ("rsqrt", rsqrt), ("ex2", ex2), ("lg2", lg2), ("sin", sin), ("cos", cos)];

const NAN: u32 = 0x7fff_ffff;
const FRACTION: u32 = (1 << 23) - 1;

/// The interpolator's value has this many fraction bits.
const POINT: i32 = 40;

/// `rcp.approx`
pub fn rcp(x: u32, ftz: bool) -> u32 {
    let x = operand(x, ftz);
    let scale = if ftz { 1.0 } else { scale_into_range(x) };
    bits(reciprocal(x * scale) * scale)
}

/// `sqrt.approx`
pub fn sqrt(x: u32, ftz: bool) -> u32 {
    let x = operand(x, ftz);
    bits(if x.is_subnormal() { root(x * two_to(24)) * two_to(-12) } else { root(x) })
}

/// `rsqrt.approx`
pub fn rsqrt(x: u32, ftz: bool) -> u32 {
    let x = operand(x, ftz);
    bits(if x.is_subnormal() { reciprocal_root(x * two_to(24)) * two_to(12) } else { reciprocal_root(x) })
}

/// `ex2.approx`
pub fn ex2(x: u32, ftz: bool) -> u32 {
    let x = operand(x, ftz);
    if x < -126.0 && !ftz {
        let root = exponential(x / 2.0);
        return bits(root * root);
    }
    bits(exponential(x))
}

/// `lg2.approx`
pub fn lg2(x: u32, ftz: bool) -> u32 {
    let x = operand(x, ftz);
    bits(if x.is_subnormal() { logarithm(x * two_to(24)) - 24.0 } else { logarithm(x) })
}

/// `sin.approx`
pub fn sin(x: u32, ftz: bool) -> u32 {
    let x = operand(x, ftz);
    bits(sine(x.abs(), 0) * x.signum())
}

/// `cos.approx`
pub fn cos(x: u32, ftz: bool) -> u32 {
    bits(sine(operand(x, ftz).abs(), 1))
}

/// `div.approx`. Past 2^126, the divisor's reciprocal is flushed to zero.
pub fn div_approx(a: u32, b: u32, ftz: bool) -> u32 {
    let (a, b) = (operand(a, ftz), operand(b, ftz));
    let scale = scale_into_range(b).max(1.0);
    bits(product(a * scale, reciprocal(b * scale), ftz))
}

/// `div.full`
pub fn div_full(a: u32, b: u32, ftz: bool) -> u32 {
    let (a, b) = (operand(a, ftz), operand(b, ftz));
    let scale = scale_into_range(b);
    bits(product(a * scale, reciprocal(b * scale), ftz))
}

/// `tanh.approx`, as 1 - 2 / (e^2x + 1). These are not NVIDIA's bits.
pub fn tanh(x: u32) -> u32 {
    let x = f32::from_bits(x);
    // Near zero the difference cancels, and x itself is closer.
    if x.abs() < two_to(-7) || x.is_nan() {
        return bits(x);
    }
    let share = reciprocal(exponential(x.abs() * (2.0 * std::f32::consts::LOG2_E)) + 1.0);
    bits((1.0 - 2.0 * share).copysign(x))
}

// The unit's own functions. No operand is subnormal, except where that cannot be told from zero.

fn reciprocal(x: f32) -> f32 {
    if !x.is_normal() {
        return 1.0 / x;
    }
    let (exponent, fraction) = split(x);
    truncate(interpolate(Function::Reciprocal, fraction << 1), -POINT - exponent).copysign(x)
}

fn root(x: f32) -> f32 {
    if !x.is_normal() || x < 0.0 {
        return x.sqrt();
    }
    let (fours, position) = split_by_four(x);
    truncate(interpolate(Function::Sqrt, position), fours - POINT)
}

fn reciprocal_root(x: f32) -> f32 {
    if !x.is_normal() || x < 0.0 {
        return 1.0 / x.sqrt();
    }
    match split_by_four(x) {
        (fours, 0) => two_to(-fours),
        (fours, position) => truncate(interpolate(Function::ReciprocalSqrt, position), -fours - POINT),
    }
}

fn exponential(x: f32) -> f32 {
    if x.is_nan() {
        return x;
    }
    let size = (x.abs().min(200.0) * two_to(23)) as i32;
    // A negative operand is complemented, which is one short of negating it, unless it is whole.
    let fixed = match (x < 0.0, size as u32 & FRACTION) {
        (false, _) => size,
        (true, 0) => -size,
        (true, _) => !size,
    };
    truncate(interpolate(Function::Exp2, fixed as u32 & FRACTION), (fixed >> 23) - POINT)
}

fn logarithm(x: f32) -> f32 {
    if !x.is_normal() || x < 0.0 || x == 1.0 {
        return x.log2();
    }
    let (exponent, fraction) = split(x);
    // Only 36 fraction bits reach the result.
    let sum = (i64::from(exponent) << 36) + (interpolate(Function::Log2, fraction) >> (POINT - 36));
    if sum < 0 { -truncate(!sum, -36) } else { truncate(sum, -36) }
}

/// The sine of an angle that is not negative, moved on by some quadrants.
fn sine(radians: f32, quadrants: u32) -> f32 {
    /// 1/2π
    const TURNS_PER_RADIAN: f32 = 0.159_154_94;

    if !radians.is_finite() {
        return f32::NAN;
    }
    // The product is exact in f64, so clearing the bits that f32 lacks rounds it toward zero.
    let exact = f64::from(radians) * f64::from(TURNS_PER_RADIAN);
    let turns = f64::from_bits(exact.to_bits() >> 29 << 29);
    let angle = (turns.fract() * f64::from(1 << 25)) as u32;
    let quadrant = ((angle >> 23) + quadrants) % 4;
    let position = if quadrant % 2 == 1 { !angle } else { angle } & FRACTION;
    let size = truncate(interpolate(Function::Sine, position), -POINT);
    if quadrant >= 2 { -size } else { size }
}

fn interpolate(function: Function, position: u32) -> i64 {
    static SQUARES: LazyLock<Vec<u16>> = LazyLock::new(|| (0..1 << 17).map(inexact_square).collect());

    let table = function.table();
    let k = position % (1 << 17);
    let row = table.rows[position as usize >> 17];
    (i64::from(row.constant) << 13)
        + i64::from(table.bias)
        + i64::from(row.linear) * i64::from(k)
        + i64::from(row.quadratic) * i64::from(SQUARES[k as usize])
}

/// k² / 2^19, from a squarer that leaves out each product of two bits that weighs less than 2^19.
fn inexact_square(k: u32) -> u16 {
    let set_bits = |from| (from..17).filter(move |bit| k >> bit & 1 == 1);
    // The product of two different bits occurs twice, and is counted once at double the weight.
    let weights = set_bits(0).flat_map(|i: u32| set_bits(i).map(move |j| i + j + u32::from(i != j)));
    weights.filter(|&weight| weight >= 19).map(|weight| 1 << (weight - 19)).sum()
}

/// `value` · 2^`power`, cut to 24 bits. What would be subnormal is zero.
fn truncate(value: i64, power: i32) -> f32 {
    let Some(top) = value.checked_ilog2() else { return 0.0 };
    match top as i32 + power {
        ..-126 => 0.0,
        128.. => f32::INFINITY,
        exponent => {
            f32::from_bits(two_to(exponent).to_bits() | (value << (62 - top) >> 39) as u32 & FRACTION)
        }
    }
}

/// The exponent and the fraction of a normal number.
fn split(x: f32) -> (i32, u32) {
    ((x.abs().to_bits() >> 23) as i32 - 127, x.to_bits() & FRACTION)
}

/// How many factors of 4 a normal number has, and the position of the rest within [1, 4).
fn split_by_four(x: f32) -> (i32, u32) {
    let (exponent, fraction) = split(x);
    (exponent.div_euclid(2), (exponent.rem_euclid(2) as u32) << 23 | fraction)
}

/// A factor that makes both `x` and its reciprocal normal.
fn scale_into_range(x: f32) -> f32 {
    if x.is_subnormal() {
        two_to(24)
    } else if x.abs() > two_to(126) {
        0.25
    } else {
        1.0
    }
}

/// With `.ftz`, a product vanishes if it is tiny after rounding to 24 bits with an unbounded exponent.
fn product(a: f32, b: f32, ftz: bool) -> f32 {
    let raised = (f64::from(a) * f64::from(b) * f64::from(two_to(64))) as f32;
    if ftz && raised.abs() < two_to(64 - 126) { 0.0_f32.copysign(raised) } else { a * b }
}

fn two_to(exponent: i32) -> f32 {
    f32::from_bits(((exponent + 127) as u32) << 23)
}

fn operand(x: u32, ftz: bool) -> f32 {
    let x = f32::from_bits(x);
    if ftz && x.is_subnormal() { 0.0_f32.copysign(x) } else { x }
}

fn bits(x: f32) -> u32 {
    if x.is_nan() { NAN } else { x.to_bits() }
}
