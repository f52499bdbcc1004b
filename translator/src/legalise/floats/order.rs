//! Signs, comparisons, minima, maxima and saturation: what rounds nothing.
//!
//! Each is the device's instruction where that respects NaNs, signed zeros and subnormals, and else integer code.

use super::{F16, F32, Legaliser, any, constant_magnitude, number};
use crate::ir::{Builder, Float, FloatBits, FloatOp, Value};
use crate::ptx::{Format, Relations};

impl Legaliser<'_, '_> {
    fn orders_natively(&mut self, format: Format) -> bool {
        (self.is_native(format) || (format == F16 && self.has_halves())) && self.keeps_special_values(format)
    }

    /// Whether `NMin` and `NMax` will do. Exact arithmetic needs them to skip NaNs.
    fn has_min_and_max(&mut self, float: Float) -> bool {
        let format = float.format;
        self.orders_natively(format)
            && (self.is_fast || self.keeps_special_values_everywhere(format))
            && (float.flush || self.keeps_subnormals(format))
    }

    pub(super) fn abs_or_negate(&mut self, b: &mut Builder, float: Float, x: Value) -> Value {
        let format = float.format;
        let x = if float.flush { self.flush(b, format, x) } else { x };
        let signs = float.shape().in_each_lane(format.sign_bit());
        let is_negation = float.op == FloatOp::Negate;
        let result = if is_negation { b.xor(x, signs) } else { b.and(x, !signs) };

        // The device's own instruction need not keep a NaN's payload, so only arithmetic may read its result instead.
        let has_modifier = b.f.as_constant(x).is_none()
            && self.orders_natively(format)
            && !self.folds(format)
            && (is_negation || self.is_fast || self.keeps_special_values_everywhere(format));
        // If the integer instructions have folded away, the result is a value that may be older than this block.
        let is_new = b.f.blocks[b.block].code.last() == Some(&result) && result != x;
        if has_modifier && is_new {
            let modified = self.native(b, float, &[x]);
            self.with_modifiers.insert(result, modified);
        }
        result
    }

    /// A NaN loses to any number, and -0 is less than +0.
    pub(super) fn min_or_max(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Value {
        let format = float.format;
        let args = self.operands(b, float, args);
        let x = args[0];
        let y = args[1];
        let is_native = self.has_min_and_max(float);
        if is_native && self.is_fast {
            return self.native(b, float, &args);
        }
        if float.packed {
            return self.by_lane(b, float, &args);
        }
        if is_native {
            let result = self.native(b, float, &args);
            let result = self.order_zeros(b, float, [x, y], result);
            return self.pass_payload(b, format, result, &[y]);
        }
        // Flipping the other bits of negative numbers orders all floats as signed integers.
        let [x_key, y_key] = [x, y].map(|value| {
            let extended = b.extend_from(value, format.bits(), true);
            let sign = b.sar(extended, u64::from(b.f.ty(value).bits() - 1));
            let flip = b.and(sign, format.magnitude_mask());
            b.xor(extended, flip)
        });
        let x_wins = if float.op == FloatOp::Minimum { b.less(x_key, y_key) } else { b.less(y_key, x_key) };
        let x_is_nan = format.is_nan(b, x);
        let y_is_nan = format.is_nan(b, y);
        let prefers_x = b.or(x_wins, y_is_nan);
        let chosen = b.select(prefers_x, x, y);
        let result = b.select(x_is_nan, y, chosen);
        if format.bits() == 16 && !self.is_fast {
            self.canonicalise(b, float, result)
        } else {
            self.pass_payload(b, format, result, &[y])
        }
    }

    /// Of two zeros, `NMin` and `NMax` may give either.
    fn order_zeros(&mut self, b: &mut Builder, float: Float, args: [Value; 2], result: Value) -> Value {
        let is_nonzero =
            |arg| constant_magnitude(b.f, float.format, arg).is_some_and(|magnitude| magnitude != 0);
        if args.into_iter().any(is_nonzero) {
            return result;
        }
        // Equal numbers differ in their signs at most.
        let [x, y] = args;
        let of_equals = if float.op == FloatOp::Minimum { b.or(x, y) } else { b.and(x, y) };
        let equal = Relations { less: false, equal: true, greater: false, unordered: false };
        let are_equal = self.native_op(b, FloatOp::Compare(equal), float.format, &args);
        b.select(are_equal, of_equals, result)
    }

    /// Clamps to [+0, 1], and takes a NaN to +0.
    pub(super) fn saturate(&mut self, b: &mut Builder, float: Float, x: Value) -> Value {
        let format = float.format;
        let x = self.operand(b, format, float.flush, x);
        if format == F32 && self.has_min_and_max(float) && self.keeps_special_values_everywhere(F32) {
            let [zero, one] = [0.0, 1.0].map(|bound| number(b, F32, bound));
            let positive = self.native_op(b, FloatOp::Maximum, F32, &[x, zero]);
            let clamped = self.native_op(b, FloatOp::Minimum, F32, &[positive, one]);
            // `NMax` may have chosen -0.
            return self.abs_or_negate(b, Float::new(FloatOp::Absolute, F32), clamped);
        }
        // As unsigned integers, NaNs and negative numbers lie above infinity.
        let is_outside = b.above(x, format.infinity());
        let clamped = b.umin(x, format.power_of_two(0));
        b.select(is_outside, 0, clamped)
    }

    pub(super) fn compare(
        &mut self,
        b: &mut Builder,
        float: Float,
        relations: Relations,
        args: &[Value],
    ) -> Value {
        let format = float.format;
        let is_large = |&arg: &Value| {
            constant_magnitude(b.f, format, arg)
                .is_some_and(|magnitude| magnitude >= format.smallest_normal())
        };
        // No flush of the other operand changes how it compares with a number that is at least normal.
        let ignores_flushes = args.iter().any(is_large);
        let float = Float { flush: float.flush && !ignores_flushes, loose: false, ..float };
        let args = self.operands(b, float, args);
        let has_no_subnormal =
            float.flush || (format == F32 && args.iter().all(|&arg| self.is_never_subnormal(b.f, arg)));
        // `num` and `nan` ask only whether the operands are ordered.
        let tests_order = relations.less != relations.equal || relations.equal != relations.greater;
        if tests_order
            && self.orders_natively(format)
            && (ignores_flushes || has_no_subnormal || self.keeps_subnormals(format))
        {
            return self.native(b, float, &args);
        }
        // In two's complement floats compare as integers do, and the two zeros are equal.
        let [x, y] = [args[0], args[1]].map(|value| {
            let magnitude = format.magnitude(b, value);
            let is_positive = b.below(value, format.sign_bit());
            let negated = b.negate(magnitude);
            b.select(is_positive, magnitude, negated)
        });
        let ordered = b.relate(relations, true, x, y);
        let is_unordered = any(b, &args, |b, arg| self.is_nan(b, format, arg));
        b.select(is_unordered, u64::from(relations.unordered), ordered)
    }
}
