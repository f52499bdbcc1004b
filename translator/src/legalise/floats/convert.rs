//! Conversions between floats, and to and from integers.

use ptxvk_shaders::Routine;

use super::{F32, F64, Floats, call_routine, number};
use crate::Workaround;
use crate::ir::{Builder, Float, FloatBits, FloatOp, Type, Value, low_bits};
use crate::ptx::{Format, Rounding};

impl Floats<'_, '_> {
    pub(super) fn convert(&mut self, b: &mut Builder, float: Float, from: Format, x: Value) -> Value {
        let to = float.format;
        // The hardware does not flush an f32 on its way to a narrower format.
        let x = if float.flush && from == F32 && to.bits() >= 32 { self.flush(b, from, x) } else { x };
        if from == to {
            return match to {
                F64 => self.pass_payload(b, F64, x, &[x]),
                _ if self.is_fast => x,
                _ => self.canonicalise(b, float, x),
            };
        }
        let float = Float { flush: float.flush && to == F32, ..float };
        if let Some(result) = self.convert_half(b, float, from, x) {
            return result;
        }
        let in_software = |b: &mut Builder| {
            let source = super::format_code(b, from);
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
        let (is_nan, nan) = (self.is_nan(b, from, x), converted_nan(b, from, x));
        let result = b.select(is_nan, nan, result);
        let is_right = match narrows {
            true => !float.flush && self.keeps_subnormals(F32),
            false => self.is_no_subnormal(b.f, x) || self.keeps_subnormals(F32),
        };
        if is_right {
            return result;
        }
        let (is_tiny, is_nonzero) = (F32.is_tiny(b, if narrows { result } else { x }), from.is_nonzero(b, x));
        let underflows = b.and(is_tiny, is_nonzero);
        b.unless(underflows, result, in_software)
    }

    /// The device's rounding to a whole number, but for the sign of a zero.
    fn round_on_device(&mut self, b: &mut Builder, float: Float, mut x: Value) -> Option<Value> {
        let format = float.format;
        // In f64, lavapipe 26 gets some cases wrong at a vector width of 512.
        if !self.is_native(format) || (format == F64 && self.has_fault(Workaround::WideMasks)) {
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
            let sign = b.and(x, format.sign_bit());
            rounded = b.or(rounded, sign);
        }
        self.pass_payload(b, format, rounded, &[x])
    }

    /// Drivers that emulate 64-bit integers may round twice.
    pub(super) fn of_integer(&mut self, b: &mut Builder, float: Float, signed: bool, x: Value) -> Value {
        let is_word = b.f.ty(x) == Type::I32;
        if is_word && float.format == Format::F16 && float.rounding == Rounding::Nearest {
            // An integer that f32 has to round is infinite in f16.
            let single = self.of_integer(b, Float { format: F32, ..float }, signed, x);
            return self.convert(b, Float::new(FloatOp::Convert { from: F32 }, Format::F16), F32, single);
        }
        let is_exact = is_word && float.format == F64;
        if (is_exact || (float.rounding == Rounding::Nearest && (is_word || self.is_fast)))
            && self.is_native(float.format)
        {
            return self.native(b, float, &[x]);
        }
        let (wide, signed) = (b.resize(x, Type::I64, signed), b.boolean(signed));
        call_routine(b, Routine::FromInteger, Float { flush: false, ..float }, &[wide], &[signed])
    }

    pub(super) fn integer_of(
        &mut self,
        b: &mut Builder,
        float: Float,
        signed: bool,
        bits: u32,
        x: Value,
    ) -> Value {
        let (format, ty) = (float.format, float.result_type());
        let x = self.operand(b, format, float.flush && format == F32, x);
        let whole = match float.rounding {
            _ if bits > 32 => None,
            Rounding::Zero => self.is_native(format).then_some(x),
            _ => self.round_on_device(b, float, x),
        };
        // Vulkan makes a conversion out of range undefined behaviour.
        let result = match whole {
            Some(whole) if format == F32 && self.keeps_special_values_everywhere(F32) => {
                return self.clamp_and_convert(b, float, signed, bits, whole);
            }
            Some(whole) => {
                let value_bits = bits - u32::from(signed);
                let (size, too_large) = (
                    if signed { format.magnitude(b, whole) } else { whole },
                    format.power_of_two(value_bits as i32),
                );
                let fits = b.below(size, too_large);
                let safe = b.bits_if(fits, b.f.ty(whole), whole);
                let converted = self.native(b, float, &[safe]);
                if !signed && format == F32 {
                    // What is negative or not a number has become zero, as it should.
                    let excess = b.sub(whole, too_large);
                    let overflows = b.below(excess, format.infinity() + 1 - too_large);
                    return b.select(overflows, low_bits(bits), converted);
                }
                let (is_positive, least) = (
                    b.below(whole, format.sign_bit()),
                    b.word(if signed { !low_bits(value_bits) } else { 0 }),
                );
                let limit = b.select(is_positive, low_bits(value_bits), least);
                b.select(fits, converted, limit)
            }
            None => {
                let range = [b.boolean(signed), b.word(bits.into())];
                call_routine(b, Routine::ToInteger, float, &[x], &range)
            }
        };
        let top_bit = if signed { !low_bits(bits - 1) } else { 1 << (bits - 1) };
        let is_nan = self.is_nan(b, format, x);
        b.select(is_nan, if format == F64 || ty == Type::I64 { top_bit } else { 0 }, result)
    }

    /// From f32 to at most 32 bits, on a device whose `NMax` turns a NaN into the lower limit.
    fn clamp_and_convert(
        &mut self,
        b: &mut Builder,
        float: Float,
        signed: bool,
        bits: u32,
        x: Value,
    ) -> Value {
        let value_bits = bits - u32::from(signed);
        let too_large = F32.power_of_two(value_bits as i32);
        let lowest = number(b, F32, if signed { -f64::from(value_bits).exp2() } else { 0.0 });
        let highest = b.word(too_large - 1);
        let raised = self.plain(b, FloatOp::Maximum, F32, &[x, lowest]);
        let clamped = self.plain(b, FloatOp::Minimum, F32, &[raised, highest]);
        let mut result = self.native(b, float, &[clamped]);
        if value_bits > F32.fraction_bits() {
            // The greatest integer is no f32.
            let overflows = b.less(highest, raised);
            result = b.select(overflows, low_bits(value_bits), result);
        }
        if signed {
            let is_nan = self.is_nan(b, F32, x);
            result = b.select(is_nan, 0, result);
        }
        result
    }
}

/// Between f32 and f64, a NaN keeps its sign and the top of its payload, and becomes quiet.
fn converted_nan(b: &mut Builder, from: Format, x: Value) -> Value {
    let extra_bits = u64::from(F64.fraction_bits() - F32.fraction_bits());
    let (to, sign, payload) = if from == F32 {
        let wide = b.widen(x);
        (F64, b.shl(wide, 32), b.shl(wide, extra_bits))
    } else {
        let payload = b.shr(x, extra_bits);
        (F32, b.high_word(x), b.low_word(payload))
    };
    let (sign, payload) = (b.and(sign, to.sign_bit()), b.and(payload, to.smallest_normal() - 1));
    let signed = b.or(sign, payload);
    b.or(signed, to.infinity() | to.smallest_normal() >> 1)
}
