//! Sums and products in the directed roundings: the device rounds to nearest, and the sign of its error tells whether to
//! move by a last place. The error is exact unless something underflows or overflows, and those cases are hard.

use super::arithmetic::Attempt;
use super::{Floats, any};
use crate::ir::FloatOp::{Add, Fma, Multiply, Negate, Subtract};
use crate::ir::{Builder, Float, FloatBits, Value};
use crate::ptx::{Format, Rounding};

impl Floats<'_, '_> {
    pub(super) fn corrected(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Attempt {
        let format = float.format;
        // From here on, a term has no bits below the least normal number, and from twice as far a product has none.
        let precision = u64::from(format.fraction_bits() + 1);
        let [least_term, least_product] =
            [1, 2].map(|times| (times * precision + 2) * format.smallest_normal());
        let (factors, terms) = args.split_at(if matches!(float.op, Add | Subtract) { 0 } else { 2 });
        let mut is_hard = any(b, terms, |b, term| format.is_below_but_nonzero(b, term, least_term));

        let (nearest, error) = if factors.is_empty() {
            let addend = if float.op == Add { terms[1] } else { self.negated(b, format, terms[1]) };
            self.two_sum(b, format, terms[0], addend)
        } else {
            let product = self.plain(b, Multiply, format, factors);
            let has_zero = any(b, factors, |b, factor| format.is_zero(b, factor));
            let (is_small, is_nonzero) =
                (self.is_smaller(b, format, product, least_product), b.not(has_zero));
            let underflows = b.and(is_small, is_nonzero);
            is_hard = b.or(is_hard, underflows);
            if !float.flush && !self.keeps_subnormals(format) {
                let has_subnormal = any(b, factors, |b, factor| format.is_subnormal(b, factor));
                is_hard = b.or(is_hard, has_subnormal);
            }
            match float.sticky {
                // Its factors were bf16, so their product is exact.
                true => self.two_sum(b, format, product, terms[0]),
                false => self.product_with_error(b, format, args, product),
            }
        };

        let is_finite = self.is_smaller(b, format, error, format.infinity());
        let overflows = b.not(is_finite);
        is_hard = b.or(is_hard, overflows);
        if float.rounding == Rounding::Down && !terms.is_empty() {
            // Terms that cancel give -0 in this rounding alone.
            let is_zero = b.eq(nearest, 0);
            is_hard = b.or(is_hard, is_zero);
        }
        Attempt { result: round_by_error(b, float, nearest, error), is_hard }
    }

    /// A rounded sum and its exact error (Knuth).
    pub(super) fn two_sum(&mut self, b: &mut Builder, format: Format, x: Value, y: Value) -> (Value, Value) {
        let sum = self.plain(b, Add, format, &[x, y]);
        let y_part = self.plain(b, Subtract, format, &[sum, x]);
        let x_part = self.plain(b, Subtract, format, &[sum, y_part]);
        let errors = [[x, x_part], [y, y_part]].map(|terms| self.plain(b, Subtract, format, &terms));
        (sum, self.plain(b, Add, format, &errors))
    }

    /// The result of a `mul` or an `fma`, and a number with the sign of its error (Boldo and Muller, "Exact and
    /// Approximated Error of the FMA", 2011).
    fn product_with_error(
        &mut self,
        b: &mut Builder,
        format: Format,
        args: &[Value],
        product: Value,
    ) -> (Value, Value) {
        let minus_product = self.negated(b, format, product);
        let product_error = self.plain(b, Fma, format, &[args[0], args[1], minus_product]);
        let Some(&addend) = args.get(2) else { return (product, product_error) };

        let nearest = self.plain(b, Fma, format, args);
        let (rest, rest_error) = self.two_sum(b, format, addend, product_error);
        let (total, total_error) = self.two_sum(b, format, product, rest);
        let difference = self.plain(b, Subtract, format, &[total, nearest]);
        let most = self.plain(b, Add, format, &[difference, total_error]);
        (nearest, self.plain(b, Add, format, &[most, rest_error]))
    }

    pub(super) fn negated(&mut self, b: &mut Builder, format: Format, x: Value) -> Value {
        self.sign(b, Float::new(Negate, format), x)
    }
}

/// From the nearest number, and one with the sign of what it lacks.
pub fn round_by_error(b: &mut Builder, float: Float, nearest: Value, error: Value) -> Value {
    let format = float.format;
    let signs = b.xor(nearest, error);
    let was_rounded_away = b.shr(signs, u64::from(format.bits() - 1));
    let truncated = b.sub(nearest, was_rounded_away);
    let rounded = round_truncated(b, float, truncated);
    let is_exact = format.is_zero(b, error);
    b.select(is_exact, nearest, rounded)
}

/// From an inexact result that was rounded toward zero.
pub fn round_truncated(b: &mut Builder, float: Float, truncated: Value) -> Value {
    let is_negative = b.shr(truncated, u64::from(float.format.bits() - 1));
    let step = match float.rounding {
        Rounding::Down => is_negative,
        Rounding::Up => b.xor(is_negative, 1),
        Rounding::Zero | Rounding::Nearest => return b.or(truncated, u64::from(float.sticky)),
    };
    b.add(truncated, step)
}
