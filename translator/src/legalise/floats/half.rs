//! f16 and bf16 (PTX manual, "Half Precision Floating-Point Instructions"): natively, or else by way of f32, which is
//! much shorter than the general routines.

use super::{F16, F32, Floats};
use crate::ir::{Builder, Float, FloatOp, Op, Type, Value};
use crate::ptx::{Format, Rounding};

/// The fraction bits that an f16 lacks, and the difference of the exponents' biases in an f32's place.
const LACKING: u64 = 13;
const REBIAS: u64 = (127 - 15) << 23;

impl Floats<'_, '_> {
    pub(super) fn half_arithmetic(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Value {
        let is_plain = float.rounding == Rounding::Nearest && !float.flush;
        let is_native = float.format == F16
            && is_plain
            && self.has_halves()
            && (float.op != FloatOp::Fma || self.is_fast || self.fuses(F16));
        if is_native {
            return self.native(b, float, args);
        }
        if float.packed {
            return self.by_lane(b, float, args);
        }
        let args = self.operands(b, float, args);
        let has_single = float.format == F16 || float.op != FloatOp::Fma || self.is_fast;
        if is_plain && has_single && self.is_native(F32) {
            self.through_single(b, float, &args)
        } else {
            self.in_software(b, float, &args)
        }
    }

    pub(super) fn by_lane(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Value {
        let lanes = [0, 16].map(|position| {
            let args = Vec::from_iter(args.iter().map(|&arg| b.field(arg, position, 16, false)));
            self.operation(b, Float { packed: false, ..float }, &args)
        });
        b.pack(&lanes, 16)
    }

    /// An f32 has more than twice the precision, so rounding a sum or a product twice does no harm.
    fn through_single(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Value {
        let widen = Float::new(FloatOp::Convert { from: float.format }, F32);
        let args = Vec::from_iter(args.iter().map(|&arg| self.operation(b, widen, &[arg])));
        let single = Float { format: F32, ..float };
        let result = match (float.format, float.op) {
            (F16, FloatOp::Fma) if !self.is_fast => self.fma_rounded_to_odd(b, &args),
            // No f16, and nothing that is made of two, is subnormal as an f32.
            (F16, _) => self.native(b, single, &args),
            _ => self.operation(b, single, &args),
        };
        self.operation(b, Float::new(FloatOp::Convert { from: F32 }, float.format), &[result])
    }

    /// For operands that were f16, whose product is exact. A second rounding of this result does no harm (Boldo and
    /// Melquiond, 2008). Knuth's two-sum tells which way the first one went.
    fn fma_rounded_to_odd(&mut self, b: &mut Builder, args: &[Value]) -> Value {
        use FloatOp::{Add, Multiply, Subtract};
        let addend = args[2];
        let product = self.plain(b, Multiply, F32, &args[..2]);
        let sum = self.plain(b, Add, F32, &[product, addend]);
        let addend_part = self.plain(b, Subtract, F32, &[sum, product]);
        let product_part = self.plain(b, Subtract, F32, &[sum, addend_part]);
        let errors = [[product, product_part], [addend, addend_part]]
            .map(|terms| self.plain(b, Subtract, F32, &terms));
        let error = self.plain(b, Add, F32, &errors);

        let signs = b.xor(sum, error);
        let was_rounded_away = b.shr(signs, 31);
        let truncated = b.sub(sum, was_rounded_away);
        let odd = b.or(truncated, 1);
        let (is_finite, has_error) = (self.is_smaller(b, F32, sum, F32.infinity()), F32.is_nonzero(b, error));
        let is_inexact = b.and(is_finite, has_error);
        b.select(is_inexact, odd, sum)
    }

    pub(super) fn convert_half(
        &mut self,
        b: &mut Builder,
        float: Float,
        from: Format,
        x: Value,
    ) -> Option<Value> {
        let is_nearest = float.rounding == Rounding::Nearest;
        let result = match (from, float.format) {
            (Format::Bf16, F32) if !float.flush => return Some(b.shl(x, 16)),
            (F16, F32) if self.has_halves() || self.is_fast => return Some(self.native(b, float, &[x])),
            (F32, F16) if is_nearest && self.has_halves() => return Some(self.native(b, float, &[x])),
            (F16, F32) if self.is_native(F32) => self.widen_f16(b, x),
            (F32, F16) if is_nearest && self.is_native(F32) => self.round_to_f16(b, x),
            (F32, Format::Bf16) if is_nearest => round_off(b, x, 16),
            _ => return None,
        };
        let is_nan = self.is_nan(b, from, x);
        Some(b.select(is_nan, float.format.sign_bit() - 1, result))
    }

    fn widen_f16(&mut self, b: &mut Builder, x: Value) -> Value {
        let (magnitude, sign) = (F16.magnitude(b, x), b.and(x, F16.sign_bit()));
        let (placed, sign) = (b.shl(magnitude, LACKING), b.shl(sign, 16));
        let (normal, unit) = (b.add(placed, REBIAS), b.word(F32.power_of_two(-24)));
        let units = self.native(b, Float::new(FloatOp::FromInteger { signed: true }, F32), &[magnitude]);
        let small = b.emit(Op::Native(Float::new(FloatOp::Multiply, F32)), Type::I32, &[units, unit]);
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
