//! f16 and bf16 (PTX manual, "Half Precision Floating-Point Instructions"): natively, or else by way of f32, which is
//! much shorter than the general routines.

use super::directed::{round_by_error, round_truncated};
use super::{F16, F32, Floats};
use crate::ir::{Builder, Float, FloatBits, FloatOp, Function, Op, Type, Value, rewrite};
use crate::ptx::{Format, Rounding};

/// The fraction bits that an f16 lacks, and the difference of the exponents' biases in an f32's place.
const LACKING: u64 = 13;
const REBIAS: u64 = (127 - 15) << 23;

/// For factors that were 16 bits wide.
const FMA_TO_ODD: Float = Float { rounding: Rounding::Zero, sticky: true, ..Float::new(FloatOp::Fma, F32) };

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
        if is_plain && float.format == F16 && self.is_native(F32) {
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

    /// An f32 has more than twice the precision, so rounding a sum or a product twice does no harm. An `fma` is rounded
    /// to odd first (Boldo and Melquiond, "Emulation of FMA and correctly rounded sums", 2008).
    ///
    /// No f16, and nothing that is made of two, is subnormal as an f32.
    fn through_single(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Value {
        let widen = Float::new(FloatOp::Convert { from: F16 }, F32);
        let args = Vec::from_iter(args.iter().map(|&arg| self.operation(b, widen, &[arg])));
        let result = if float.op == FloatOp::Fma && !self.is_fast {
            let product = self.plain(b, FloatOp::Multiply, F32, &args[..2]);
            let (sum, error) = self.two_sum(b, F32, product, args[2]);
            let odd = round_by_error(b, FMA_TO_ODD, sum, error);
            let is_finite = self.is_smaller(b, F32, sum, F32.infinity());
            b.select(is_finite, odd, sum)
        } else {
            self.native(b, Float { format: F32, ..float }, &args)
        };
        self.operation(b, Float::new(FloatOp::Convert { from: F32 }, F16), &[result])
    }

    /// The same for bf16. It has the range of f32, so its operations become steps that can share their slow paths.
    pub(super) fn widen_bf16_arithmetic(&mut self, f: &mut Function) {
        use FloatOp::*;
        rewrite(f, |b, value| {
            let Op::Float(
                float @ Float {
                    op: Add | Subtract | Multiply | Fma,
                    format: Format::Bf16,
                    rounding: Rounding::Nearest,
                    flush: false,
                    ..
                },
            ) = b.f.op(value)
            else {
                return None;
            };
            let args = Vec::from_iter(b.f.values[value].args.clone().into_iter().map(|arg| b.shl(arg, 16)));
            // Before sm_90, sums and products are written as an `fma` with such a constant.
            let has_size =
                |arg, size| b.f.as_constant(arg).is_some_and(|bits| bits & !F32.sign_bit() == size);
            let is_general = float.op == Fma
                && !args.iter().any(|&arg| has_size(arg, 0))
                && !args[..2].iter().any(|&arg| has_size(arg, F32.power_of_two(0)));
            let single =
                if is_general && !self.is_fast { FMA_TO_ODD } else { Float { format: F32, ..float } };
            let result = b.float(single, &args);
            Some(vec![b.float(Float::new(Convert { from: F32 }, Format::Bf16), &[result])])
        });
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
            (F32, F16 | Format::Bf16) if !is_nearest && self.is_native(F32) => {
                self.exactly(|this| this.narrow_directed(b, float, x))
            }
            _ => return None,
        };
        let is_nan = self.is_nan(b, from, x);
        Some(b.select(is_nan, float.format.sign_bit() - 1, result))
    }

    /// Widening the nearest number again shows which way it was rounded.
    fn narrow_directed(&mut self, b: &mut Builder, float: Float, x: Value) -> Value {
        let nearest = self.operation(b, Float::new(float.op, float.format), &[x]);
        let widened = self.operation(b, Float::new(FloatOp::Convert { from: float.format }, F32), &[nearest]);
        let (was_rounded_away, inward) = (b.above(widened, x), b.sub(nearest, 1));
        let truncated = b.select(was_rounded_away, inward, nearest);
        let (is_exact, rounded) = (b.eq(widened, x), round_truncated(b, float, truncated));
        b.select(is_exact, nearest, rounded)
    }

    fn widen_f16(&mut self, b: &mut Builder, x: Value) -> Value {
        let magnitude = F16.magnitude(b, x);
        let placed = b.shl(magnitude, LACKING);
        let normal = b.add(placed, REBIAS);

        // A subnormal counts units of 2^-24.
        let units = self.native(b, Float::new(FloatOp::FromInteger { signed: true }, F32), &[magnitude]);
        let unit = b.word(F32.power_of_two(-24));
        let subnormal = b.emit(Op::Native(Float::new(FloatOp::Multiply, F32)), Type::I32, &[units, unit]);

        let is_subnormal = b.below(magnitude, F16.smallest_normal());
        let finite = b.select(is_subnormal, subnormal, normal);
        let is_unbounded = b.above(magnitude, F16.infinity() - 1);
        let size = b.select(is_unbounded, F32.infinity(), finite);
        let sign = b.and(x, F16.sign_bit());
        let sign = b.shl(sign, 16);
        b.or(size, sign)
    }

    fn round_to_f16(&mut self, b: &mut Builder, x: Value) -> Value {
        let magnitude = F32.magnitude(b, x);
        let rebiased = b.sub(magnitude, REBIAS);
        let rounded = round_off(b, rebiased, LACKING);
        let normal = b.umin(rounded, F16.infinity());

        // The last place of one half is that of a subnormal f16.
        let half = b.word(F32.power_of_two(-1));
        let sum = self.native(b, Float::new(FloatOp::Add, F32), &[magnitude, half]);
        let subnormal = b.sub(sum, half);

        let is_subnormal = b.below(magnitude, F32.power_of_two(-14));
        let size = b.select(is_subnormal, subnormal, normal);
        let upper_half = b.shr(x, 16);
        let sign = b.and(upper_half, F16.sign_bit());
        b.or(size, sign)
    }
}

/// Drops the low bits, rounding to the nearest and to even.
fn round_off(b: &mut Builder, x: Value, bits: u64) -> Value {
    let is_odd = b.field(x, bits, 1, false);
    let raised = b.add(x, (1 << (bits - 1)) - 1);
    let rounded = b.add(raised, is_odd);
    b.shr(rounded, bits)
}
