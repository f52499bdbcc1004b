//! f16 and bf16 by way of f32, where that is much shorter than the general routines.

use super::float::Floats;
use crate::ir::{Builder, Float, FloatOp, Value};
use crate::ptx::{Format, Rounding};

const F16: Format = Format::F16;
const F32: Format = Format::F32;
/// The fraction bits that an f16 lacks, and the difference of the exponents' biases in an f32's place.
const LACKING: u64 = 13;
const REBIAS: u64 = (127 - 15) << 23;

impl Floats<'_, '_> {
    pub fn convert_half(&mut self, b: &mut Builder, float: Float, from: Format, x: Value) -> Option<Value> {
        let is_nearest = float.rounding == Rounding::Nearest;
        let result = match (from, float.format) {
            (Format::F16, Format::F32) if self.is_fast => return Some(self.native(b, float, &[x])),
            (Format::F16, Format::F32) if self.is_native(F32) => self.widen_f16(b, x),
            (Format::F32, Format::F16) if is_nearest && self.is_native(F32) => self.round_to_f16(b, x),
            (Format::F32, Format::Bf16) if is_nearest => round_off(b, x, 16),
            _ => return None,
        };
        let is_nan = from.is_nan(b, x);
        Some(b.select(is_nan, float.format.sign_bit() - 1, result))
    }

    /// An f32 has more than twice the precision, so rounding a sum or a product twice does no harm.
    pub fn through_single(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Option<Value> {
        let is_exact = match (float.format, float.op) {
            (Format::F16, op) => op != FloatOp::Fma,
            (Format::Bf16, op) => matches!(op, FloatOp::Add | FloatOp::Subtract),
            _ => return None,
        };
        if !(is_exact || self.is_fast)
            || float.flush
            || float.rounding != Rounding::Nearest
            || !self.is_native(F32)
        {
            return None;
        }
        let single = Float { format: F32, ..float };
        let result = if float.format == F16 {
            // No f16, and nothing that is made of two, is subnormal as an f32.
            let args: Vec<_> = args
                .iter()
                .map(|&arg| self.convert(b, Float::new(FloatOp::Convert { from: F16 }, F32), F16, arg))
                .collect();
            self.native(b, single, &args)
        } else {
            let args: Vec<_> = args.iter().map(|&arg| b.shl(arg, 16)).collect();
            self.operation(b, single, &args)
        };
        self.convert_half(b, float, F32, result)
    }

    fn widen_f16(&mut self, b: &mut Builder, x: Value) -> Value {
        let (magnitude, sign) = (F16.magnitude(b, x), b.and(x, F16.sign_bit()));
        let (placed, sign) = (b.shl(magnitude, LACKING), b.shl(sign, 16));
        let (normal, unit) = (b.add(placed, REBIAS), b.word(F32.power_of_two(-24)));
        let units = self.native(b, Float::new(FloatOp::FromInteger { signed: true }, F32), &[magnitude]);
        let small = b.emit(
            crate::ir::Op::Native(Float::new(FloatOp::Multiply, F32)),
            crate::ir::Type::I32,
            &[units, unit],
        );
        let (is_small, is_finite) =
            (b.below(magnitude, F16.smallest_normal()), b.below(magnitude, F16.infinity()));
        let (finite, infinity) = (b.select(is_small, small, normal), b.word(F32.infinity()));
        let size = b.select(is_finite, finite, infinity);
        b.or(size, sign)
    }

    fn round_to_f16(&mut self, b: &mut Builder, x: Value) -> Value {
        let (magnitude, raised) = (F32.magnitude(b, x), b.shr(x, 16));
        let (rebiased, half) = (b.sub(magnitude, REBIAS), b.word(F32.power_of_two(-1)));
        let normal = round_off(b, rebiased, LACKING);
        // The last place of one half is that of a subnormal f16.
        let sum = self.native(b, Float::new(FloatOp::Add, F32), &[magnitude, half]);
        let (small, is_small) = (b.sub(sum, half), b.below(magnitude, F32.power_of_two(-14)));
        let (bounded, sign) = (b.umin(normal, F16.infinity()), b.and(raised, F16.sign_bit()));
        let size = b.select(is_small, small, bounded);
        b.or(size, sign)
    }
}

/// Drops the low bits, rounding to the nearest and to even.
fn round_off(b: &mut Builder, x: Value, bits: u64) -> Value {
    let (odd, raised) = (b.shr(x, bits), b.add(x, (1 << (bits - 1)) - 1));
    let odd = b.and(odd, 1);
    let rounded = b.add(raised, odd);
    b.shr(rounded, bits)
}
