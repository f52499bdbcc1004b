//! Conversions.

use super::float::{clamp, with_mode};
use super::{integer, lane_of};
use crate::ir::{Binary, Builder, Float, FloatBits, FloatOp, Type, Value};
use crate::ptx::Type::{E4m3x2, E5m2x2, F16, Tf32};
use crate::ptx::{self, Conversion, FloatMode, Format};

const F32: Format = Format::F32;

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
    match (0..to.lanes()).map(convert).collect::<Vec<_>>()[..] {
        [only] => only,
        ref lanes => b.pack(lanes, to.lane().bits()),
    }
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
    const DROPPED: u64 = 13;
    let (mode, format) = (conversion.mode, Format::Tf32);
    let rounded = if conversion.ties_away {
        let (raised, is_nan) = (b.add(x, 1 << (DROPPED - 1)), F32.is_nan(b, x));
        let cut = b.shr(raised, DROPPED);
        b.select(is_nan, format.sign_bit() - 1, cut)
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
    let (finite, vanishes) =
        (b.umin(magnitude, u64::from(448_f32.to_bits())), b.below(magnitude, F32.power_of_two(-20)));
    let scaled = b.sub(finite, SCALE);
    let scaled = b.select(vanishes, 0, scaled);
    let (rounded, is_positive) = (
        b.float(Float::new(FloatOp::Convert { from: F32 }, Format::E5m3), &[scaled]),
        b.below(x, F32.sign_bit()),
    );
    let negative = if mode.relu { b.word(0) } else { b.or(rounded, 0x80) };
    let (signed, is_nan) = (b.select(is_positive, rounded, negative), F32.is_nan(b, x));
    b.select(is_nan, 0x7f, signed)
}

pub fn from_byte(b: &mut Builder, mode: FloatMode, from: ptx::Type, byte: Value) -> Value {
    let (format, magnitude) = (Format::F16, b.and(byte, 0x7f));
    let (size, is_nan) = if from == E5m2x2 {
        (b.shl(magnitude, 8), b.above(magnitude, Format::E5m2.infinity()))
    } else {
        (widen_e4m3(b, magnitude), b.eq(magnitude, 0x7f))
    };
    let sign = b.and(byte, 0x80);
    let sign = b.shl(sign, 8);
    let signed = b.or(sign, size);
    let result = b.select(is_nan, format.sign_bit() - 1, signed);
    clamp(b, mode, format, result)
}

/// From a magnitude of e4m3 to f16, in which all are normal.
fn widen_e4m3(b: &mut Builder, magnitude: Value) -> Value {
    const SUBNORMALS: u64 = 8;
    let placed = b.shl(magnitude, 7);
    let normal = b.add(placed, (15 - 7) << 10);
    // A subnormal counts units of 2^-9. Zero's exponent comes out negative.
    let units = b.float(Float::new(FloatOp::FromInteger { signed: true }, F32), &[magnitude]);
    let cut = b.shr(units, 13);
    let rebiased = b.sub(cut, (127 - 15 + 9) << 10);
    let subnormal = b.binary(Binary::Maximum { signed: true }, rebiased, 0);
    let is_subnormal = b.below(magnitude, SUBNORMALS);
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
