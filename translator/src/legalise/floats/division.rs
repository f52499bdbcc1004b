//! Correctly rounded quotients and square roots, from the device's estimate and a few fused steps.
//!
//! A first result is corrected by its residual times a slope: `1 / b` for a quotient, and `1 / (√a + first)` for a root.
//! The slope is known only as well as the estimate, so the correction is made twice, with a slope that is surely too
//! small and with one that is surely too large. The true value lies between the two. If both round to one number, so
//! does it (Ziv's rounding test). That holds for any estimate within Vulkan's bounds, and fails about once in 2^18.

use super::arithmetic::Attempt;
use super::{F32, F64, Legaliser, number};
use crate::ir::FloatOp::{Approx, Convert, Divide, Fma, Multiply};
use crate::ir::{Binary, Builder, FloatBits, Value};
use crate::ptx::{ApproxOp, Format};

/// The powers of two between which Vulkan bounds an f32 estimate, and it stays normal when it is scaled.
const ESTIMATED: [i32; 2] = [-100, 125];

/// More than the relative error of a correction.
///
/// In units of 2^-24, an f32 reciprocal is off by 5 and the slope of a root by 6.5. Rounding the residual and the scaled
/// slope adds 2. In f64, one step of Newton's method has taken the estimate to 2^-42.
fn margin(format: Format) -> f64 {
    0.5_f64.powi(if format == F64 { 40 } else { 20 })
}

/// The powers of two between which a dividend and a quotient must lie. A residual that underflows is then too small to
/// change the result.
fn safe_range(format: Format) -> [i32; 2] {
    if format == F64 { [-960, 1023] } else { [-100, 127] }
}

/// Whether a magnitude is outside `2^low..2^high`, as zero and NaN are.
fn is_outside(b: &mut Builder, format: Format, x: Value, [low, high]: [i32; 2]) -> Value {
    // The top word without its sign.
    let key = |power| (format.power_of_two(power) >> (format.bits() - 32)) << 1;
    let top = if format == F64 { b.high_word(x) } else { x };
    let doubled = b.shl(top, 1);
    // What is below the range wraps around, so one comparison tests both ends.
    let offset = b.sub(doubled, key(low));
    b.above(offset, key(high) - key(low) - 1)
}

impl Legaliser<'_, '_> {
    pub(super) fn bracket_quotient(
        &mut self,
        b: &mut Builder,
        format: Format,
        x: Value,
        y: Value,
    ) -> Attempt {
        let minus_y = self.negated(b, format, y);
        let one = number(b, F32, 1.0);
        let divisor = self.as_single(b, format, y);
        let mut reciprocal = self.native_op(b, Divide, F32, &[one, divisor]);
        if format == F64 {
            // A step of Newton's method.
            let estimate = self.native_op(b, Convert { from: F32 }, F64, &[reciprocal]);
            let one = number(b, F64, 1.0);
            let error = self.native_op(b, Fma, F64, &[minus_y, estimate, one]);
            reciprocal = self.native_op(b, Fma, F64, &[error, estimate, estimate]);
        }
        let first = self.native_op(b, Multiply, format, &[x, reciprocal]);
        let residual = self.native_op(b, Fma, format, &[minus_y, first, x]);
        let corrected = self.correct(b, format, first, residual, reciprocal, 1.0);

        // Zero is too common a dividend to be hard. Its first result is right, and the correction would lose its sign.
        let is_zero = format.is_zero(b, x);
        let dividend_is_extreme = is_outside(b, format, x, safe_range(format));
        let quotient_is_extreme = is_outside(b, format, first, safe_range(format));
        let is_extreme = b.or(dividend_is_extreme, quotient_is_extreme);
        let is_nonzero = b.not(is_zero);
        let is_extreme = b.and(is_extreme, is_nonzero);
        let is_unbounded = is_outside(b, format, y, ESTIMATED);
        let is_out_of_range = b.or(is_extreme, is_unbounded);
        Attempt {
            result: b.select(is_zero, first, corrected.result),
            is_hard: b.or(is_out_of_range, corrected.is_hard),
        }
    }

    pub(super) fn bracket_root(&mut self, b: &mut Builder, format: Format, x: Value) -> Attempt {
        // The inverse root of a negative number is poison. With any finite one, a zero comes out as itself.
        let single = self.as_single(b, format, x);
        let positive = b.binary(Binary::Maximum { signed: true }, single, F32.power_of_two(ESTIMATED[0]));
        let mut inverse = self.native_op(b, Approx(ApproxOp::ReciprocalSqrt), F32, &[positive]);
        if format == F64 {
            // A step of Newton's method.
            let estimate = self.native_op(b, Convert { from: F32 }, F64, &[inverse]);
            let [minus_half, half] = [-0.5, 0.5].map(|value| number(b, F64, value));
            let root = self.native_op(b, Multiply, F64, &[x, estimate]);
            let halved = self.native_op(b, Multiply, F64, &[estimate, minus_half]);
            let error = self.native_op(b, Fma, F64, &[root, halved, half]);
            inverse = self.native_op(b, Fma, F64, &[error, estimate, estimate]);
        }
        let first = self.native_op(b, Multiply, format, &[x, inverse]);
        let minus_first = self.negated(b, format, first);
        let residual = self.native_op(b, Fma, format, &[minus_first, first, x]);
        let corrected = self.correct(b, format, first, residual, inverse, 0.5);

        // As unsigned integers, negative numbers lie above the range too.
        let [low, high] = ESTIMATED.map(|power| format.power_of_two(power));
        let offset = b.sub(x, low);
        let is_outside = b.above(offset, high - low);
        let is_nonzero = format.is_nonzero(b, x);
        let is_out_of_range = b.and(is_outside, is_nonzero);
        Attempt { result: corrected.result, is_hard: b.or(is_out_of_range, corrected.is_hard) }
    }

    /// `first + residual * estimate * scale`, which is hard if the estimate's error could change how it rounds.
    fn correct(
        &mut self,
        b: &mut Builder,
        format: Format,
        first: Value,
        residual: Value,
        estimate: Value,
        scale: f64,
    ) -> Attempt {
        let [low, high] = [1.0 - margin(format), 1.0 + margin(format)].map(|factor| {
            let factor = number(b, format, scale * factor);
            let slope = self.native_op(b, Multiply, format, &[estimate, factor]);
            self.native_op(b, Fma, format, &[residual, slope, first])
        });
        Attempt { result: low, is_hard: b.ne(low, high) }
    }

    fn as_single(&mut self, b: &mut Builder, format: Format, x: Value) -> Value {
        if format == F32 { x } else { self.native_op(b, Convert { from: format }, F32, &[x]) }
    }
}
