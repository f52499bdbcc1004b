//! Conversions.
//!
//! PTX manual: 9.7.9.22, `cvt`, and 9.7.9.23, `cvt.pack`. The formats of 8 and 19 bits are in 5.2.3, "Alternate
//! Floating-Point Data Formats".

use super::float::{clamp, with_mode};
use super::integer;
use super::lanes::{join_lanes, lane_of};
use crate::ir::{Binary, Builder, Float, FloatBits, FloatOp, Type, Value};
use crate::ptx::Type::{E4m3x2, E5m2x2, F16, Tf32};
use crate::ptx::{self, Conversion, FloatMode, Format};

const F32: Format = Format::F32;

/// The parts of a float of 8 bits.
const BYTE_SIGN: u64 = 0x80;
const BYTE_MAGNITUDE: u64 = 0x7f;
/// e4m3 has no infinity, and this one NaN.
const E4M3_NAN: u64 = 0x7f;
const E4M3_GREATEST: f32 = 448.0;

pub fn lower(
    b: &mut Builder,
    conversion: Conversion,
    to: ptx::Type,
    from: ptx::Type,
    sources: &[Value],
) -> Value {
    let convert = |index| {
        let lane = lane_of(b, from, sources, index % from.lanes());
        // Of two sources, the first is for the upper half.
        let value = lane[lane.len() - 1 - (index / from.lanes()) as usize];
        match (to, from) {
            (Tf32, _) => to_tf32(b, conversion, value),
            (E4m3x2 | E5m2x2, _) => to_byte(b, conversion.mode, to, from.lane(), value),
            (_, E4m3x2 | E5m2x2) => from_byte(b, conversion.mode, from, value),
            _ => scalar(b, conversion, to.lane(), from, value),
        }
    };
    let lanes: Vec<_> = (0..to.lanes()).map(convert).collect();
    join_lanes(b, to, &lanes)
}

fn scalar(b: &mut Builder, conversion: Conversion, to: ptx::Type, from: ptx::Type, value: Value) -> Value {
    let mode = conversion.mode;
    let (op, format) = match (to.format(), from.format()) {
        (None, None) if mode.saturate => return integer::saturate(b, value, from, to),
        (None, None) => return b.resize(value, Type::holding(to.bits()), from.is_signed()),
        (None, Some(format)) => {
            let op = FloatOp::ToInteger { signed: to.is_signed(), bits: to.bits() as u8 };
            return b.float(with_mode(op, format, mode), &[value]);
        }
        (Some(format), None) => (FloatOp::FromInteger { signed: from.is_signed() }, format),
        (Some(format), Some(_)) if conversion.integral => (FloatOp::Integral, format),
        (Some(format), Some(from)) => (FloatOp::Convert { from }, format),
    };
    let result = b.float(Float { loose: false, ..with_mode(op, format, mode) }, &[value]);
    clamp(b, mode, format, result)
}

fn to_tf32(b: &mut Builder, conversion: Conversion, x: Value) -> Value {
    /// The fraction bits of an f32 that a tf32 lacks. Its register has zeros there.
    const DROPPED: u64 = 13;
    let mode = conversion.mode;
    let format = Format::Tf32;
    let rounded = if conversion.ties_away {
        let raised = b.add(x, 1 << (DROPPED - 1));
        let is_nan = F32.is_nan(b, x);
        let cut = b.shr(raised, DROPPED);
        b.select(is_nan, format.canonical_nan(), cut)
    } else {
        b.float(with_mode(FloatOp::Convert { from: F32 }, format, mode), &[x])
    };
    let clamped = clamp(b, mode, format, rounded);
    b.shl(clamped, DROPPED)
}

fn to_byte(b: &mut Builder, mode: FloatMode, to: ptx::Type, from: ptx::Type, x: Value) -> Value {
    let x =
        if from == F16 { b.float(Float::new(FloatOp::Convert { from: Format::F16 }, F32), &[x]) } else { x };
    if to == E5m2x2 {
        let rounded = b.float(Float::new(FloatOp::Convert { from: F32 }, Format::E5m2), &[x]);
        return clamp(b, mode, Format::E5m2, rounded);
    }
    // An e4m3 number has the low seven bits of the e5m3 number that is 2^8 times smaller.
    const SCALE: u64 = 8 << 23;
    let magnitude = F32.magnitude(b, x);
    let finite = b.umin(magnitude, u64::from(E4M3_GREATEST.to_bits()));
    let vanishes = b.below(magnitude, F32.power_of_two(-20));
    let scaled = b.sub(finite, SCALE);
    let scaled = b.select(vanishes, 0, scaled);
    let rounded = b.float(Float::new(FloatOp::Convert { from: F32 }, Format::E5m3), &[scaled]);
    let is_positive = b.below(x, F32.sign_bit());
    let negative = if mode.relu { b.word(0) } else { b.or(rounded, BYTE_SIGN) };
    let signed = b.select(is_positive, rounded, negative);
    let is_nan = F32.is_nan(b, x);
    b.select(is_nan, E4M3_NAN, signed)
}

/// To f16.
pub fn from_byte(b: &mut Builder, mode: FloatMode, from: ptx::Type, byte: Value) -> Value {
    let format = Format::F16;
    let magnitude = b.and(byte, BYTE_MAGNITUDE);
    // An e5m2 is the upper half of an f16.
    let widened = if from == E5m2x2 { b.shl(magnitude, 8) } else { widen_e4m3(b, magnitude) };
    let is_nan =
        if from == E5m2x2 { b.above(magnitude, Format::E5m2.infinity()) } else { b.eq(magnitude, E4M3_NAN) };
    let sign = b.and(byte, BYTE_SIGN);
    let sign = b.shl(sign, 8);
    let signed = b.or(sign, widened);
    let result = b.select(is_nan, format.canonical_nan(), signed);
    clamp(b, mode, format, result)
}

/// From a magnitude of e4m3 to f16, in which all are normal.
fn widen_e4m3(b: &mut Builder, magnitude: Value) -> Value {
    const FRACTION_BITS: u64 = 3;
    const F16_FRACTION_BITS: u64 = 10;
    const F32_FRACTION_BITS: u64 = 23;
    const BIAS: u64 = 7;
    const F16_BIAS: u64 = 15;
    const F32_BIAS: u64 = 127;

    let placed = b.shl(magnitude, F16_FRACTION_BITS - FRACTION_BITS);
    let normal = b.add(placed, (F16_BIAS - BIAS) << F16_FRACTION_BITS);
    // A subnormal counts units of 2^-9. Zero's exponent comes out negative.
    let units = b.float(Float::new(FloatOp::FromInteger { signed: true }, F32), &[magnitude]);
    let truncated = b.shr(units, F32_FRACTION_BITS - F16_FRACTION_BITS);
    let rebiased = b.sub(truncated, (F32_BIAS - F16_BIAS + 9) << F16_FRACTION_BITS);
    let subnormal = b.binary(Binary::Maximum { signed: true }, rebiased, 0);
    let is_subnormal = b.below(magnitude, 1 << FRACTION_BITS);
    b.select(is_subnormal, subnormal, normal)
}

/// `cvt.pack`
pub fn pack(b: &mut Builder, bits: u32, signed: bool, sources: &[Value]) -> Value {
    let pair = [sources[1], sources[0]].map(|source| integer::clamp_to(b, source, bits, signed));
    let packed = b.pack(&pair, bits);
    let Some(&rest) = sources.get(2) else { return packed };
    let above = b.shl(rest, u64::from(2 * bits));
    b.or(packed, above)
}
