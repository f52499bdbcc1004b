//! Sums and products in the directed roundings: the device rounds to nearest, and the sign of its error tells whether to
//! move by a last place. The error is exact unless something underflows or overflows, and those cases are hard.

use super::arithmetic::Attempt;
use super::{Legaliser, any};
use crate::ir::FloatOp::{Add, Fma, Multiply, Negate, Subtract};
use crate::ir::{Builder, Float, FloatBits, Value};
use crate::ptx::{Format, Rounding};

/// A result that is rounded to nearest.
pub struct Rounded {
    pub nearest: Value,
    /// Has the sign of what `nearest` lacks, and is zero if that is exact.
    pub error: Value,
}

impl Legaliser<'_, '_> {
    pub(super) fn corrected(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Attempt {
        let format = float.format;
        let precision = u64::from(format.fraction_bits() + 1);
        // From here on, a term has no bits below the least normal number, and from twice as far a product has none.
        let least_term = (precision + 2) * format.smallest_normal();
        let least_product = (2 * precision + 2) * format.smallest_normal();
        let is_sum = matches!(float.op, Add | Subtract);
        let (factors, terms) = args.split_at(if is_sum { 0 } else { 2 });
        let mut is_hard = any(b, terms, |b, term| format.is_below_but_nonzero(b, term, least_term));

        let rounded = if is_sum {
            let addend = if float.op == Add { terms[1] } else { self.negated(b, format, terms[1]) };
            self.two_sum(b, format, terms[0], addend)
        } else {
            let product = self.native_op(b, Multiply, format, factors);
            let has_zero = any(b, factors, |b, factor| format.is_zero(b, factor));
            let is_small = self.has_magnitude_below(b, format, product, least_product);
            let is_nonzero = b.not(has_zero);
            let underflows = b.and(is_small, is_nonzero);
            is_hard = b.or(is_hard, underflows);
            if !float.flush && !self.keeps_subnormals(format) {
                let has_subnormal = any(b, factors, |b, factor| format.is_subnormal(b, factor));
                is_hard = b.or(is_hard, has_subnormal);
            }
            if float.sticky {
                // Its factors were bf16, so their product is exact.
                self.two_sum(b, format, product, terms[0])
            } else {
                self.product_with_error(b, format, args, product)
            }
        };

        let is_finite = self.has_magnitude_below(b, format, rounded.error, format.infinity());
        let overflows = b.not(is_finite);
        is_hard = b.or(is_hard, overflows);
        if float.rounding == Rounding::Down && !terms.is_empty() {
            // Terms that cancel give -0 in this rounding alone.
            let is_zero = b.eq(rounded.nearest, 0);
            is_hard = b.or(is_hard, is_zero);
        }
        Attempt { result: round_by_error(b, float, rounded), is_hard }
    }

    /// A rounded sum and its exact error (Knuth's 2Sum).
    pub(super) fn two_sum(&mut self, b: &mut Builder, format: Format, x: Value, y: Value) -> Rounded {
        let sum = self.native_op(b, Add, format, &[x, y]);
        let y_part = self.native_op(b, Subtract, format, &[sum, x]);
        let x_part = self.native_op(b, Subtract, format, &[sum, y_part]);
        let x_error = self.native_op(b, Subtract, format, &[x, x_part]);
        let y_error = self.native_op(b, Subtract, format, &[y, y_part]);
        Rounded { nearest: sum, error: self.native_op(b, Add, format, &[x_error, y_error]) }
    }

    /// A `mul` or an `fma` (Boldo and Muller, "Exact and Approximated Error of the FMA", 2011).
    fn product_with_error(
        &mut self,
        b: &mut Builder,
        format: Format,
        args: &[Value],
        product: Value,
    ) -> Rounded {
        let minus_product = self.negated(b, format, product);
        let product_error = self.native_op(b, Fma, format, &[args[0], args[1], minus_product]);
        let Some(&addend) = args.get(2) else { return Rounded { nearest: product, error: product_error } };

        let nearest = self.native_op(b, Fma, format, args);
        let rest = self.two_sum(b, format, addend, product_error);
        let total = self.two_sum(b, format, product, rest.nearest);
        let difference = self.native_op(b, Subtract, format, &[total.nearest, nearest]);
        let most = self.native_op(b, Add, format, &[difference, total.error]);
        Rounded { nearest, error: self.native_op(b, Add, format, &[most, rest.error]) }
    }

    pub(super) fn negated(&mut self, b: &mut Builder, format: Format, x: Value) -> Value {
        self.abs_or_negate(b, Float::new(Negate, format), x)
    }
}

/// Rounds as `float` does, from a result that is rounded to nearest.
pub fn round_by_error(b: &mut Builder, float: Float, Rounded { nearest, error }: Rounded) -> Value {
    let format = float.format;
    // An error of the other sign shows that the magnitude grew. The next float toward zero has bits that are less by 1.
    let signs = b.xor(nearest, error);
    let was_rounded_away = b.shr(signs, u64::from(format.bits() - 1));
    let truncated = b.sub(nearest, was_rounded_away);
    let rounded = round_truncated(b, float, truncated);
    let is_exact = format.is_zero(b, error);
    b.select(is_exact, nearest, rounded)
}

/// The same from an inexact result that was rounded toward zero.
pub fn round_truncated(b: &mut Builder, float: Float, truncated: Value) -> Value {
    let is_negative = b.shr(truncated, u64::from(float.format.bits() - 1));
    let step = match float.rounding {
        Rounding::Down => is_negative,
        Rounding::Up => b.xor(is_negative, 1),
        Rounding::Zero | Rounding::Nearest => return b.or(truncated, u64::from(float.sticky)),
    };
    b.add(truncated, step)
}
