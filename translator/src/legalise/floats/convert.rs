//! Conversions between floats, and to and from integers (PTX ISA 9.3, section 9.7.9.22, `cvt`).

use ptxvk_shaders::Routine;

use super::{F32, F64, Legaliser, call_routine, format_code, number};
use crate::Workaround;
use crate::ir::{Builder, Float, FloatBits, FloatOp, Type, Value, low_bits};
use crate::ptx::{Format, Rounding};

/// The integers that a conversion saturates to.
#[derive(Clone, Copy)]
pub struct IntegerRange {
    pub signed: bool,
    pub bits: u32,
}

impl IntegerRange {
    /// The bits but for a sign.
    fn value_bits(self) -> u32 {
        self.bits - u32::from(self.signed)
    }

    fn greatest(self) -> u64 {
        low_bits(self.value_bits())
    }

    /// With its sign extended.
    fn least(self) -> u64 {
        if self.signed { !self.greatest() } else { 0 }
    }

    /// The float that follows the greatest of them.
    fn too_large(self, format: Format) -> u64 {
        format.power_of_two(self.value_bits() as i32)
    }
}

impl Legaliser<'_, '_> {
    pub(super) fn convert(&mut self, b: &mut Builder, float: Float, from: Format, x: Value) -> Value {
        let to = float.format;
        // The hardware does not flush an f32 on its way to a narrower format.
        let x = if float.flush && from == F32 && to.bits() >= 32 { self.flush(b, from, x) } else { x };
        if from == to {
            // Only a NaN can change.
            return if to == F64 {
                self.pass_payload(b, F64, x, &[x])
            } else if self.is_fast {
                x
            } else {
                self.canonicalise(b, float, x)
            };
        }
        let float = Float { flush: float.flush && to == F32, ..float };
        if let Some(result) = self.convert_half(b, float, from, x) {
            return result;
        }

        let in_software = |b: &mut Builder| {
            let source = format_code(b, from);
            call_routine(b, Routine::Convert, float, &[x], &[source])
        };
        let narrows = to.bits() < from.bits();
        if (narrows && float.rounding != Rounding::Nearest) || !self.is_native(from) || !self.is_native(to) {
            return in_software(b);
        }
        let result = self.native(b, float, &[x]);
        if self.is_fast {
            return result;
        }
        let is_nan = self.is_nan(b, from, x);
        let nan = converted_nan(b, from, x);
        let result = b.select(is_nan, nan, result);
        let subnormals_are_right = if narrows {
            !float.flush && self.keeps_subnormals(F32)
        } else {
            self.is_never_subnormal(b.f, x) || self.keeps_subnormals(F32)
        };
        if subnormals_are_right {
            return result;
        }
        let single = if narrows { result } else { x };
        let is_tiny = F32.is_tiny(b, single);
        let is_nonzero = from.is_nonzero(b, x);
        let underflows = b.and(is_tiny, is_nonzero);
        b.unless(underflows, result, in_software)
    }

    /// The device's rounding to a whole number, but for the sign of a zero.
    fn round_on_device(&mut self, b: &mut Builder, float: Float, mut x: Value) -> Option<Value> {
        let format = float.format;
        let is_faulty =
            self.needs_workaround(Workaround::WholeDoubles) || self.needs_workaround(Workaround::WideMasks);
        if !self.is_native(format) || (format == F64 && is_faulty) {
            return None;
        }
        // Only these can tell a subnormal from zero, and no float control makes them. A tiny normal rounds alike.
        if matches!(float.rounding, Rounding::Down | Rounding::Up) && !float.flush && !self.is_fast {
            let is_subnormal = format.is_subnormal(b, x);
            let normal = b.or(x, format.smallest_normal());
            x = b.select(is_subnormal, normal, x);
        }
        Some(self.native(b, Float { op: FloatOp::Integral, ..float }, &[x]))
    }

    pub(super) fn integral(&mut self, b: &mut Builder, float: Float, x: Value) -> Value {
        let format = float.format;
        let x = self.operand(b, format, float.flush, x);
        let Some(mut rounded) = self.round_on_device(b, float, x) else {
            return call_routine(b, Routine::RoundToIntegral, float, &[x], &[]);
        };
        if !self.keeps_special_values_everywhere(format) {
            // A negative number that rounds to zero gives -0.
            let sign = b.and(x, format.sign_bit());
            rounded = b.or(rounded, sign);
        }
        self.pass_payload(b, format, rounded, &[x])
    }

    pub(super) fn integer_to_float(
        &mut self,
        b: &mut Builder,
        float: Float,
        signed: bool,
        x: Value,
    ) -> Value {
        let is_word = b.f.ty(x) == Type::I32;
        if is_word && float.format == Format::F16 && float.rounding == Rounding::Nearest {
            // An integer that f32 has to round is infinite in f16.
            let single = self.integer_to_float(b, Float { format: F32, ..float }, signed, x);
            return self.convert(b, Float::new(FloatOp::Convert { from: F32 }, Format::F16), F32, single);
        }
        let is_exact = is_word && float.format == F64;
        // Drivers that emulate 64-bit integers may round twice.
        let rounds_rightly =
            float.rounding == Rounding::Nearest && (is_word || (self.is_fast && !self.needs.has_pairs()));
        if (is_exact || rounds_rightly) && self.is_native(float.format) {
            let avoids_unsigned =
                self.needs_workaround(Workaround::UnsignedConversions) && float.format == F32;
            if avoids_unsigned && is_word && !signed {
                return self.unsigned_by_signed(b, float, x);
            }
            return self.native(b, float, &[x]);
        }
        let wide = b.resize(x, Type::I64, signed);
        let signed = b.boolean(signed);
        call_routine(b, Routine::FromInteger, Float { flush: false, ..float }, &[wide], &[signed])
    }

    /// A large word is halved, keeping its last bit for the rounding, and the result's exponent raised by one.
    fn unsigned_by_signed(&mut self, b: &mut Builder, float: Float, x: Value) -> Value {
        let is_large = b.shr(x, 31);
        let halved = b.shr(x, is_large);
        let lost = b.and(x, is_large);
        let small = b.or(halved, lost);
        let converted =
            self.native(b, Float { op: FloatOp::FromInteger { signed: true }, ..float }, &[small]);
        let doubling = b.shl(is_large, u64::from(F32.fraction_bits()));
        b.add(converted, doubling)
    }

    pub(super) fn float_to_integer(
        &mut self,
        b: &mut Builder,
        float: Float,
        range: IntegerRange,
        x: Value,
    ) -> Value {
        let format = float.format;
        let x = self.operand(b, format, float.flush && format == F32, x);
        // The device's conversion truncates, so any other rounding comes before it.
        let rounded = if range.bits > 32 {
            None
        } else if float.rounding == Rounding::Zero {
            self.is_native(format).then_some(x)
        } else {
            self.round_on_device(b, float, x)
        };

        // Vulkan makes a conversion out of range undefined behaviour.
        let result = match rounded {
            Some(rounded) if format == F32 && self.keeps_special_values_everywhere(F32) => {
                return self.clamp_and_convert(b, float, range, rounded);
            }
            Some(rounded) if format == F32 && !range.signed => {
                return self.test_and_convert_unsigned(b, float, range, rounded);
            }
            Some(rounded) => self.test_and_convert(b, float, range, rounded),
            None => {
                let signed = b.boolean(range.signed);
                let bits = b.word(range.bits.into());
                call_routine(b, Routine::ToInteger, float, &[x], &[signed, bits])
            }
        };

        // A NaN gives zero, but the top bit alone if either side has 64 bits.
        let top_bit = if range.signed { range.least() } else { 1 << (range.bits - 1) };
        let of_nan = if format == F64 || float.result_type() == Type::I64 { top_bit } else { 0 };
        let is_nan = self.is_nan(b, format, x);
        b.select(is_nan, of_nan, result)
    }

    /// The device's conversion of `x` if the condition holds, and else zero.
    fn convert_if(&mut self, b: &mut Builder, condition: Value, float: Float, x: Value) -> Value {
        let safe = b.bits_if(condition, b.f.ty(x), x);
        self.native(b, float, &[safe])
    }

    /// To at most 32 bits. The result for a NaN is left to the caller.
    fn test_and_convert(&mut self, b: &mut Builder, float: Float, range: IntegerRange, x: Value) -> Value {
        let format = float.format;
        // With its sign, a negative number compares above any limit.
        let size = if range.signed { format.magnitude(b, x) } else { x };
        let fits = b.below(size, range.too_large(format));
        let converted = self.convert_if(b, fits, float, x);
        let is_positive = b.below(x, format.sign_bit());
        let least = b.word(range.least());
        let limit = b.select(is_positive, range.greatest(), least);
        b.select(fits, converted, limit)
    }

    /// From f32 to at most 32 unsigned bits. What is negative or not a number becomes zero, as it should.
    fn test_and_convert_unsigned(
        &mut self,
        b: &mut Builder,
        float: Float,
        range: IntegerRange,
        x: Value,
    ) -> Value {
        let too_large = range.too_large(F32);
        let fits = b.below(x, too_large);
        let converted = self.convert_if(b, fits, float, x);
        let excess = b.sub(x, too_large);
        let overflows = b.below(excess, F32.infinity() + 1 - too_large);
        b.select(overflows, range.greatest(), converted)
    }

    /// From f32 to at most 32 bits, on a device whose `NMax` turns a NaN into the lower limit.
    fn clamp_and_convert(&mut self, b: &mut Builder, float: Float, range: IntegerRange, x: Value) -> Value {
        let lowest = number(b, F32, range.least() as i64 as f64);
        let highest = b.word(range.too_large(F32) - 1);
        let raised = self.native_op(b, FloatOp::Maximum, F32, &[x, lowest]);
        let clamped = self.native_op(b, FloatOp::Minimum, F32, &[raised, highest]);
        let mut result = self.native(b, float, &[clamped]);
        if range.value_bits() > F32.fraction_bits() {
            // The greatest integer is no f32.
            let overflows = b.less(highest, raised);
            result = b.select(overflows, range.greatest(), result);
        }
        if range.signed {
            let is_nan = self.is_nan(b, F32, x);
            result = b.select(is_nan, 0, result);
        }
        result
    }
}

/// Between f32 and f64, a NaN keeps its sign and the top of its payload, and becomes quiet.
fn converted_nan(b: &mut Builder, from: Format, x: Value) -> Value {
    let to = if from == F32 { F64 } else { F32 };
    let extra_bits = u64::from(F64.fraction_bits() - F32.fraction_bits());
    // Each is `x`, shifted so that this part of it is in place.
    let sign;
    let payload;
    if from == F32 {
        let wide = b.widen(x);
        sign = b.shl(wide, 32);
        payload = b.shl(wide, extra_bits);
    } else {
        let shifted = b.shr(x, extra_bits);
        sign = b.high_word(x);
        payload = b.low_word(shifted);
    }
    let fraction_mask = to.smallest_normal() - 1;
    let quiet_bit = to.smallest_normal() >> 1;
    let sign = b.and(sign, to.sign_bit());
    let payload = b.and(payload, fraction_mask);
    let signed = b.or(sign, payload);
    b.or(signed, to.infinity() | quiet_bit)
}
