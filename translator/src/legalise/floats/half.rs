//! f16 and bf16: natively, or else by way of f32, which is much shorter than the general routines.
//!
//! See PTX ISA 9.3, section 9.7.4, "Half Precision Floating-Point Instructions".

use super::directed::{round_by_error, round_truncated};
use super::{F16, F32, Legaliser, constant_magnitude};
use crate::Emulation;
use crate::ir::{Builder, Float, FloatBits, FloatOp, Function, Op, Type, Value, rewrite};
use crate::ptx::{Format, Rounding};

/// The fraction bits that an f32 has beyond those of an f16.
const EXTRA_FRACTION_BITS: u64 = 23 - 10;
/// The difference of their exponents' biases, in the place of an f32's exponent.
const REBIAS: u64 = (127 - 15) << 23;
/// A bf16 is the upper half of an f32.
const BF16_SHIFT: u64 = 16;

/// For factors that were 16 bits wide.
const FMA_TO_ODD: Float = Float { rounding: Rounding::Zero, sticky: true, ..Float::new(FloatOp::Fma, F32) };

impl Legaliser<'_, '_> {
    pub(super) fn half_arithmetic(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Value {
        let is_plain = float.rounding == Rounding::Nearest && !float.flush;
        let is_native = float.format == F16
            && is_plain
            && self.has_halves()
            && (float.op != FloatOp::Fma || self.is_fast || self.fuses(F16));
        if is_native {
            return self.native(b, float, args);
        }
        self.needs.emulations.insert(Emulation::Halves);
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

    /// An operation on a pair of f16, as one on each.
    pub(super) fn by_lane(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Value {
        let lanes = [0, 16].map(|position| {
            let args: Vec<_> = args.iter().map(|&arg| b.field(arg, position, 16, false)).collect();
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
        let args: Vec<_> = args.iter().map(|&arg| self.operation(b, widen, &[arg])).collect();
        let result = if float.op == FloatOp::Fma && !self.is_fast {
            let product = self.native_op(b, FloatOp::Multiply, F32, &args[..2]);
            let rounded = self.two_sum(b, F32, product, args[2]);
            let sum = rounded.nearest;
            let odd = round_by_error(b, FMA_TO_ODD, rounded);
            let is_finite = self.has_magnitude_below(b, F32, sum, F32.infinity());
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
            let Op::Float(float) = b.f.op(value) else { return None };
            let is_sum_or_product = matches!(float.op, Add | Subtract | Multiply | Fma);
            let is_plain = float.rounding == Rounding::Nearest && !float.flush;
            if float.format != Format::Bf16 || !is_sum_or_product || !is_plain {
                return None;
            }
            self.needs.emulations.insert(Emulation::Halves);
            let narrow_args = b.f.values[value].args.clone();
            let args: Vec<_> = narrow_args.into_iter().map(|arg| b.shl(arg, BF16_SHIFT)).collect();

            // Before sm_90, sums and products are written as an `fma` with such a constant.
            let is_zero = |&arg: &Value| constant_magnitude(b.f, F32, arg) == Some(0);
            let is_one = |&arg: &Value| constant_magnitude(b.f, F32, arg) == Some(F32.power_of_two(0));
            let is_general = float.op == Fma && !args.iter().any(is_zero) && !args[..2].iter().any(is_one);
            let single =
                if is_general && !self.is_fast { FMA_TO_ODD } else { Float { format: F32, ..float } };
            let result = b.float(single, &args);
            Some(vec![b.float(Float::new(Convert { from: F32 }, Format::Bf16), &[result])])
        });
    }

    /// A conversion to or from 16 bits, unless only the general routine can do it.
    pub(super) fn convert_half(
        &mut self,
        b: &mut Builder,
        float: Float,
        from: Format,
        x: Value,
    ) -> Option<Value> {
        let is_nearest = float.rounding == Rounding::Nearest;
        let result = match (from, float.format) {
            (Format::Bf16, F32) if !float.flush => return Some(b.shl(x, BF16_SHIFT)),
            (F16, F32) if self.has_halves() || self.is_fast => return Some(self.native(b, float, &[x])),
            (F32, F16) if is_nearest && self.has_halves() => return Some(self.native(b, float, &[x])),
            (F16, F32) if self.is_native(F32) => self.widen_f16(b, x),
            (F32, F16) if is_nearest && self.is_native(F32) => self.round_to_f16(b, x),
            (F32, Format::Bf16) if is_nearest => round_off(b, x, BF16_SHIFT),
            (F32, F16 | Format::Bf16) if !is_nearest && self.is_native(F32) => {
                self.exactly(|this| this.narrow_directed(b, float, x))
            }
            _ => return None,
        };
        let is_nan = self.is_nan(b, from, x);
        Some(b.select(is_nan, float.format.canonical_nan(), result))
    }

    /// Widening the nearest number again shows which way it was rounded.
    fn narrow_directed(&mut self, b: &mut Builder, float: Float, x: Value) -> Value {
        let nearest = self.operation(b, Float::new(float.op, float.format), &[x]);
        let widened = self.operation(b, Float::new(FloatOp::Convert { from: float.format }, F32), &[nearest]);
        let was_rounded_away = b.above(widened, x);
        let inward = b.sub(nearest, 1);
        let truncated = b.select(was_rounded_away, inward, nearest);
        let is_exact = b.eq(widened, x);
        let rounded = round_truncated(b, float, truncated);
        b.select(is_exact, nearest, rounded)
    }

    /// For a device without f16. This and the next leave NaNs to the caller.
    fn widen_f16(&mut self, b: &mut Builder, x: Value) -> Value {
        let magnitude = F16.magnitude(b, x);
        let placed = b.shl(magnitude, EXTRA_FRACTION_BITS);
        let normal = b.add(placed, REBIAS);

        // A subnormal counts units of 2^-24.
        let units = self.native(b, Float::new(FloatOp::FromInteger { signed: true }, F32), &[magnitude]);
        let unit = b.word(F32.power_of_two(-24));
        let subnormal = b.emit(Op::Native(Float::new(FloatOp::Multiply, F32)), Type::I32, &[units, unit]);

        let is_subnormal = b.below(magnitude, F16.smallest_normal());
        let finite = b.select(is_subnormal, subnormal, normal);
        let is_unbounded = b.above(magnitude, F16.infinity() - 1);
        let unsigned = b.select(is_unbounded, F32.infinity(), finite);
        let sign = b.and(x, F16.sign_bit());
        let sign = b.shl(sign, 16);
        b.or(unsigned, sign)
    }

    fn round_to_f16(&mut self, b: &mut Builder, x: Value) -> Value {
        let magnitude = F32.magnitude(b, x);
        let rebiased = b.sub(magnitude, REBIAS);
        let rounded = round_off(b, rebiased, EXTRA_FRACTION_BITS);
        let normal = b.umin(rounded, F16.infinity());

        // The last place of one half is that of a subnormal f16.
        let half = b.word(F32.power_of_two(-1));
        let sum = self.native(b, Float::new(FloatOp::Add, F32), &[magnitude, half]);
        let subnormal = b.sub(sum, half);

        let is_subnormal = b.below(magnitude, F32.power_of_two(-14));
        let unsigned = b.select(is_subnormal, subnormal, normal);
        let upper_half = b.shr(x, 16);
        let sign = b.and(upper_half, F16.sign_bit());
        b.or(unsigned, sign)
    }
}

/// Drops the low bits, rounding to the nearest and to even.
fn round_off(b: &mut Builder, x: Value, bits: u64) -> Value {
    let is_odd = b.field(x, bits, 1, false);
    let raised = b.add(x, (1 << (bits - 1)) - 1);
    let rounded = b.add(raised, is_odd);
    b.shr(rounded, bits)
}
