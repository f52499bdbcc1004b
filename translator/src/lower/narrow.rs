//! Numbers of at most eight bits, to and from wider floats. No device has these, so all is done on their bits.
//!
//! PTX manual: 5.2.3, "Alternate Floating-Point Data Formats", and 5.2.4, "Fixed-point Data format".

use crate::ir::{Binary, Builder, Float, FloatBits, FloatOp, Type, Value, low_bits};
use crate::ptx::{FloatMode, Format, Narrow, Rounding, UNIT_SCALE};

const F32: Format = Format::F32;
const SIGNED_MAXIMUM: Binary = Binary::Maximum { signed: true };
/// The fraction bits of an `s2f6`.
const FIXED_POINT: u64 = 6;
/// How many random bits round a narrow number.
const RANDOM_BITS: u32 = 16;
/// The `ue8m0` that is not a number.
pub const NAN_SCALE: u64 = 0xff;

/// The fields of a float, whose *code* is its bits without the sign.
#[derive(Clone, Copy)]
struct Encoding {
    exponent_bits: u32,
    fraction_bits: u32,
    is_signed: bool,
    /// How many of the highest codes are no finite numbers. If there are several, the first is infinity.
    reserved: u64,
}

impl Encoding {
    /// None for the fixed-point format.
    fn of(narrow: Narrow) -> Option<Encoding> {
        let (exponent_bits, fraction_bits, is_signed, reserved) = match narrow {
            Narrow::E4m3 => (4, 3, true, 1),
            Narrow::E5m2 => (5, 2, true, 4),
            Narrow::E3m2 => (3, 2, true, 0),
            Narrow::E2m3 => (2, 3, true, 0),
            Narrow::E2m1 => (2, 1, true, 0),
            Narrow::Ue8m0 => (8, 0, false, 1),
            Narrow::Ue4m3 => (4, 3, false, 1),
            Narrow::Ue5m3 => (5, 3, false, 1),
            Narrow::S2f6 => return None,
        };
        Some(Encoding { exponent_bits, fraction_bits, is_signed, reserved })
    }

    fn code_bits(self) -> u32 {
        self.exponent_bits + self.fraction_bits
    }

    /// That of NaN, in a format that has one.
    fn highest_code(self) -> u64 {
        low_bits(self.code_bits())
    }

    fn greatest_finite(self) -> u64 {
        self.highest_code() - self.reserved
    }

    fn has_infinity(self) -> bool {
        self.reserved > 1
    }
}

fn bias(exponent_bits: u32) -> u64 {
    low_bits(exponent_bits - 1)
}

/// The f32 or the f16 for a narrow number, above which there may be any bits. It is exact, but that `ue8m0` has no way
/// to f16, and the greatest `ue5m3` are infinite there.
pub fn widen(b: &mut Builder, narrow: Narrow, bits: Value, to: Format) -> Value {
    let Some(encoding) = Encoding::of(narrow) else {
        let units = b.extend_from(bits, 8, true);
        let negated = b.negate(units);
        let count = b.binary(SIGNED_MAXIMUM, units, negated);
        let magnitude = from_units(b, count, FIXED_POINT, to);
        return with_sign(b, magnitude, bits, 7, to);
    };
    let code = b.and(bits, encoding.highest_code());
    let mut magnitude = widen_code(b, encoding, code, to);
    if encoding.is_signed {
        magnitude = with_sign(b, magnitude, bits, encoding.code_bits(), to);
    }
    if encoding.reserved == 0 {
        return magnitude;
    }
    let is_nan = b.above(code, encoding.greatest_finite() + u64::from(encoding.has_infinity()));
    b.select(is_nan, to.canonical_nan(), magnitude)
}

fn with_sign(b: &mut Builder, magnitude: Value, bits: Value, sign_position: u32, to: Format) -> Value {
    let sign = b.and(bits, 1 << sign_position);
    let placed = b.shl(sign, u64::from(to.bits() - 1 - sign_position));
    b.or(magnitude, placed)
}

/// NaNs are left to the caller.
fn widen_code(b: &mut Builder, encoding: Encoding, code: Value, to: Format) -> Value {
    let Encoding { exponent_bits, fraction_bits, .. } = encoding;
    let placed = b.shl(code, u64::from(to.fraction_bits() - fraction_bits));
    if fraction_bits == 0 {
        // A bare exponent has no zero: its least code stands for half of f32's least normal number.
        return b.binary(SIGNED_MAXIMUM, placed, to.smallest_normal() / 2);
    }
    if exponent_bits == to.exponent_bits() {
        return if encoding.has_infinity() { placed } else { b.umin(placed, to.infinity()) };
    }
    let normal = b.add(placed, (bias(to.exponent_bits()) - bias(exponent_bits)) << to.fraction_bits());
    let subnormal = from_units(b, code, bias(exponent_bits) - 1 + u64::from(fraction_bits), to);
    let is_subnormal = b.below(code, 1 << fraction_bits);
    let finite = b.select(is_subnormal, subnormal, normal);
    if !encoding.has_infinity() {
        return finite;
    }
    let is_infinite = b.above(code, encoding.greatest_finite());
    b.select(is_infinite, to.infinity(), finite)
}

/// `count * 2^-place`, which must be zero or a normal number.
fn from_units(b: &mut Builder, count: Value, place: u64, to: Format) -> Value {
    let single = b.float(Float::new(FloatOp::FromInteger { signed: true }, F32), &[count]);
    let truncated = b.shr(single, u64::from(F32.fraction_bits() - to.fraction_bits()));
    let excess = bias(F32.exponent_bits()) - bias(to.exponent_bits()) + place;
    let rebiased = b.sub(truncated, excess << to.fraction_bits());
    // Zero's exponent has come out negative.
    b.binary(SIGNED_MAXIMUM, rebiased, 0)
}

/// What may steer a conversion to a narrow format.
#[derive(Clone, Copy, Default)]
pub struct Control {
    /// A `ue8m0` by which the number is divided first. With one, only `s2f6` takes subnormals.
    pub scale: Option<Value>,
    /// For `.rs`, 16 bits that are added below the result's last place before the rest is cut off.
    pub random: Option<Value>,
}

/// An f32 as a narrow number.
pub fn narrow(b: &mut Builder, to: Narrow, mode: FloatMode, x: Value, control: Control) -> Value {
    let scale = control.scale;
    let mut is_nan = F32.is_nan(b, x);
    if let Some(scale) = scale {
        let is_nan_scale = b.eq(scale, NAN_SCALE);
        is_nan = b.or(is_nan, is_nan_scale);
    }
    let Some(encoding) = Encoding::of(to) else {
        let fixed = to_fixed_point(b, mode, x, scale);
        return b.select(is_nan, i8::MAX as u64, fixed);
    };

    let code = bounded_code(b, encoding, mode, x, control);
    let mut result = code;
    if encoding.is_signed {
        let mut negative = if mode.relu { b.word(0) } else { b.or(code, 1 << encoding.code_bits()) };
        if mode.positive_zero {
            let is_zero = b.eq(code, 0);
            negative = b.select(is_zero, 0, negative);
        }
        let is_negative = b.less(x, 0);
        result = b.select(is_negative, negative, code);
    }
    if !mode.finite && !encoding.has_infinity() {
        let overflows = b.above(code, encoding.greatest_finite());
        is_nan = b.or(is_nan, overflows);
    }
    // In a format without NaN, that is the greatest number.
    b.select(is_nan, encoding.highest_code(), result)
}

/// The rounded code of a number. One past the greatest stands for overflow.
fn bounded_code(
    b: &mut Builder,
    encoding: Encoding,
    mode: FloatMode,
    x: Value,
    Control { scale, random }: Control,
) -> Value {
    let rounding = mode.rounding.unwrap_or(Rounding::Nearest);
    let magnitude = F32.magnitude(b, x);
    let mut code = if encoding.fraction_bits == 0 {
        bare_exponent(b, rounding, magnitude)
    } else {
        let aligned = Aligned::new(b, magnitude, encoding.exponent_bits, scale);
        let distance =
            b.add(aligned.denormalisation, u64::from(F32.fraction_bits() - encoding.fraction_bits));
        let steps = match random {
            Some(random) => shift_randomly(b, aligned.significand, distance, random, RANDOM_BITS),
            None => shift_rounding(b, aligned.significand, distance, rounding),
        };
        aligned.code(b, encoding.fraction_bits, steps)
    };

    let of_infinity = encoding.greatest_finite() + u64::from(!mode.finite);
    let of_overflow = if rounding == Rounding::Zero { encoding.greatest_finite() } else { of_infinity };
    code = b.umin(code, of_overflow);
    // A scale moves the exponents of zero and infinity as it does any other.
    if scale.is_some() {
        let is_zero = b.eq(magnitude, 0);
        code = b.select(is_zero, 0, code);
    }
    if scale.is_some() || of_infinity != of_overflow {
        let is_infinite = b.eq(magnitude, F32.infinity());
        code = b.select(is_infinite, of_infinity, code);
    }
    code
}

fn bare_exponent(b: &mut Builder, rounding: Rounding, magnitude: Value) -> Value {
    let distance = b.word(F32.fraction_bits().into());
    let code = shift_rounding(b, magnitude, distance, rounding);
    let is_above_least = b.above(magnitude, F32.smallest_normal() / 2);
    b.bits_if(is_above_least, Type::I32, code)
}

fn to_fixed_point(b: &mut Builder, mode: FloatMode, x: Value, scale: Option<Value>) -> Value {
    /// Any normal significand overflows if it is shifted by this or less, and no subnormal one is.
    const LEAST_DISTANCE: u64 = 15;

    let magnitude = F32.magnitude(b, x);
    let (exponent, significand) = unpack(b, magnitude);
    let scale = scale.unwrap_or_else(|| b.word(UNIT_SCALE));
    let point = b.add(scale, u64::from(F32.fraction_bits()) - FIXED_POINT);
    let distance = b.sub(point, exponent);
    let distance = b.binary(SIGNED_MAXIMUM, distance, LEAST_DISTANCE);
    let count = shift_rounding(b, significand, distance, mode.rounding.unwrap_or(Rounding::Nearest));

    let positive = b.umin(count, i8::MAX as u64);
    let below_zero = b.umin(count, if mode.relu { 0 } else { i8::MIN.unsigned_abs().into() });
    let negative = b.negate(below_zero);
    let is_negative = b.less(x, 0);
    b.select(is_negative, negative, positive)
}

/// `.rs`, from f32 to f16 or bf16: the result is rounded away from zero if adding `random` to the bits that it drops
/// carries.
pub fn round_stochastically(b: &mut Builder, to: Format, x: Value, random: Value) -> Value {
    let dropped = F32.fraction_bits() - to.fraction_bits();
    let magnitude = F32.magnitude(b, x);
    let aligned = Aligned::new(b, magnitude, to.exponent_bits(), None);
    let distance = b.add(aligned.denormalisation, u64::from(dropped));
    let random = b.and(random, low_bits(dropped));
    let steps = shift_randomly(b, aligned.significand, distance, random, dropped);
    let code = aligned.code(b, to.fraction_bits(), steps);
    let code = b.umin(code, to.infinity());

    let upper_half = b.shr(x, 16);
    let sign = b.and(upper_half, to.sign_bit());
    let signed = b.or(code, sign);
    let is_nan = F32.is_nan(b, x);
    b.select(is_nan, to.canonical_nan(), signed)
}

/// The magnitude of an f32, with its exponent biased as in another format.
struct Aligned {
    /// At least one.
    exponent: Value,
    significand: Value,
    /// How far the significand must be shifted right to suit that exponent.
    denormalisation: Value,
}

impl Aligned {
    fn new(b: &mut Builder, magnitude: Value, exponent_bits: u32, scale: Option<Value>) -> Aligned {
        let (own_exponent, significand) = unpack(b, magnitude);
        // A scale has the bias of an f32.
        let scale = scale.unwrap_or_else(|| b.word(UNIT_SCALE));
        let unbiased = b.sub(own_exponent, scale);
        let exact = b.add(unbiased, bias(exponent_bits));
        let exponent = b.binary(SIGNED_MAXIMUM, exact, 1);
        Aligned { exponent, significand, denormalisation: b.sub(exponent, exact) }
    }

    /// The code for a rounded significand, whose hidden bit and carry add to the exponent.
    fn code(&self, b: &mut Builder, fraction_bits: u32, steps: Value) -> Value {
        let lowered = b.sub(self.exponent, 1);
        let placed = b.shl(lowered, u64::from(fraction_bits));
        b.add(placed, steps)
    }
}

/// The biased exponent of an f32's magnitude, which is one for a subnormal, and its significand.
fn unpack(b: &mut Builder, magnitude: Value) -> (Value, Value) {
    let fraction_bits = u64::from(F32.fraction_bits());
    let field = b.shr(magnitude, fraction_bits);
    let exponent = b.binary(SIGNED_MAXIMUM, field, 1);
    let lowered = b.sub(exponent, 1);
    let placed = b.shl(lowered, fraction_bits);
    (exponent, b.sub(magnitude, placed))
}

/// Shifts a magnitude right by at least `width` bits, and adds so many random ones below its last place on the way.
fn shift_randomly(b: &mut Builder, x: Value, distance: Value, random: Value, width: u32) -> Value {
    let early = b.sub(distance, u64::from(width));
    let early = b.umin(early, 31);
    let kept = b.shr(x, early);
    let raised = b.add(kept, random);
    b.shr(raised, u64::from(width))
}

/// Shifts a magnitude right, by at least one bit.
fn shift_rounding(b: &mut Builder, x: Value, distance: Value, rounding: Rounding) -> Value {
    let distance = b.umin(distance, 31);
    let ones = b.word(low_bits(31));
    let spare = b.xor(distance, 31);
    let dropped = b.shr(ones, spare);
    let increment = match rounding {
        Rounding::Zero | Rounding::Down => b.word(0),
        Rounding::Up => dropped,
        Rounding::Nearest => {
            let below_half = b.shr(dropped, 1);
            let is_odd = b.field(x, distance, 1, false);
            b.add(below_half, is_odd)
        }
    };
    let raised = b.add(x, increment);
    b.shr(raised, distance)
}
