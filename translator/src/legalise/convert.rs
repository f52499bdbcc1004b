//! Conversions between floats, and to and from integers.

use ptxvk_shaders::Routine;

use super::float::{Floats, call_routine};
use crate::ir::{Builder, Float, FloatOp, Type, Value, low_bits};
use crate::ptx::{Format, Rounding};

impl Floats<'_, '_> {
    pub fn convert(&mut self, b: &mut Builder, float: Float, from: Format, x: Value) -> Value {
        let to = float.format;
        // The hardware does not flush an f32 on its way to a narrower format.
        let x =
            if float.flush && from == Format::F32 && to.bits() >= 32 { self.flush(b, from, x) } else { x };
        if from == to {
            return self.fix_nan(b, to, x, &[x]);
        }
        let float = Float { flush: float.flush && to == Format::F32, ..float };
        if let Some(result) = self.convert_half(b, float, from, x) {
            return result;
        }
        let in_software = |b: &mut Builder| {
            let source = from.code(b);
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
        let mut is_hard = from.is_nan(b, x);
        if float.flush || !self.keeps_subnormals(Format::F32) {
            let (is_tiny, is_nonzero) =
                (Format::F32.is_tiny(b, if narrows { result } else { x }), from.is_nonzero(b, x));
            let underflows = b.and(is_tiny, is_nonzero);
            is_hard = b.or(is_hard, underflows);
        }
        b.unless(is_hard, result, in_software)
    }

    /// Whether the device's rounding to a whole number will do. Only the directed ones can tell a subnormal
    /// from zero. In f64, lavapipe 26 gets some cases wrong at a vector width of 512.
    fn rounds_on_device(&mut self, float: Float) -> bool {
        let is_directed = matches!(float.rounding, Rounding::Down | Rounding::Up);
        float.format == Format::F32
            && self.is_native(Format::F32)
            && (!is_directed || float.flush || self.keeps_subnormals(Format::F32))
    }

    pub fn integral(&mut self, b: &mut Builder, float: Float, x: Value) -> Value {
        let x = self.operand(b, float.format, float.flush, x);
        if !self.rounds_on_device(float) {
            return call_routine(b, Routine::RoundToIntegral, float, &[x], &[]);
        }
        // Vulkan does not promise the sign of a zero result.
        let (rounded, sign) = (self.native(b, float, &[x]), b.and(x, float.format.sign_bit()));
        let result = b.or(rounded, sign);
        self.fix_nan(b, float.format, result, &[x])
    }

    /// Drivers that emulate 64-bit integers may round twice.
    pub fn of_integer(&mut self, b: &mut Builder, float: Float, signed: bool, x: Value) -> Value {
        let is_word = b.f.ty(x) == Type::I32;
        let is_exact = is_word && float.format == Format::F64;
        if (is_exact || (float.rounding == Rounding::Nearest && (is_word || self.is_fast)))
            && self.is_native(float.format)
        {
            return self.native(b, float, &[x]);
        }
        let (wide, signed) = (b.resize(x, Type::I64, signed), b.boolean(signed));
        call_routine(b, Routine::FromInteger, Float { flush: false, ..float }, &[wide], &[signed])
    }

    pub fn integer_of(&mut self, b: &mut Builder, float: Float, signed: bool, bits: u32, x: Value) -> Value {
        let (format, ty) = (float.format, float.result_type());
        let x = self.operand(b, format, float.flush && format == Format::F32, x);
        let whole = match float.rounding {
            _ if bits > 32 => None,
            Rounding::Zero => self.is_native(format).then_some(x),
            _ => self
                .rounds_on_device(float)
                .then(|| self.native(b, Float { op: FloatOp::Integral, ..float }, &[x])),
        };
        let result = match whole {
            // Vulkan makes a conversion out of range undefined behaviour.
            Some(whole) => {
                let value_bits = bits - u32::from(signed);
                let (size, too_large) = (
                    if signed { format.magnitude(b, whole) } else { whole },
                    format.power_of_two(value_bits as i32),
                );
                let fits = b.below(size, too_large);
                let safe = b.bits_if(fits, b.f.ty(whole), whole);
                let converted = self.native(b, float, &[safe]);
                if !signed && format == Format::F32 {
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
        let is_nan = format.is_nan(b, x);
        b.select(is_nan, if format == Format::F64 || ty == Type::I64 { top_bit } else { 0 }, result)
    }
}
