//! Conversions.
//!
//! PTX manual: 9.7.9.22, `cvt`, and 9.7.9.23, `cvt.pack`.

use super::float::{clamp, with_mode};
use super::lanes::{join_lanes, lane_of};
use super::narrow::Control;
use super::{integer, narrow};
use crate::ir::{Builder, Float, FloatBits, FloatOp, Type, Unary, Value};
use crate::ptx::{self, Conversion, ConversionControl, FloatMode, Format, Narrow};

const F32: Format = Format::F32;

pub fn lower(
    b: &mut Builder,
    conversion: Conversion,
    to: ptx::Type,
    from: ptx::Type,
    sources: &[Value],
) -> Value {
    let (sources, controls) = sources.split_at(sources.len() - usize::from(conversion.control.is_some()));
    let convert = |index: u32| {
        let lane = lane_of(b, from, sources, index % from.lanes());
        // Of several sources, the first is for the highest lane.
        let value = lane[lane.len() - 1 - (index / from.lanes()) as usize];
        let control = conversion.control.map(|control| match control {
            ConversionControl::RandomBits => random_bits(b, to, controls[0], index.into()),
            ConversionControl::OneScale => controls[0],
            ConversionControl::TwoScales => b.field(controls[0], u64::from(8 * index), 8, false),
        });
        match (to.narrow(), from.narrow(), control) {
            (Some(to), ..) => to_narrow(b, conversion, to, format_of(from), value, control),
            (_, Some(from), _) => from_narrow(b, conversion.mode, format_of(to), from, value, control),
            (None, None, Some(random)) => {
                let rounded = narrow::round_stochastically(b, format_of(to), value, random);
                clamp(b, conversion.mode, format_of(to), rounded)
            }
            _ if to == ptx::Type::Tf32 => to_tf32(b, conversion, value),
            _ => scalar(b, conversion, to.lane(), from, value),
        }
    };
    let lanes: Vec<_> = (0..to.lanes()).map(convert).collect();
    join_lanes(b, to, &lanes)
}

/// The 16 random bits of one lane.
fn random_bits(b: &mut Builder, to: ptx::Type, word: Value, lane: u64) -> Value {
    if to.lanes() == 2 {
        return b.field(word, 16 * lane, 16, false);
    }
    let pair = lane / 2;
    let shared = if to.lane_bits() == 8 {
        b.field(word, 16 * pair, 16, false)
    } else {
        let bytes = [pair, pair + 2].map(|byte| b.field(word, 8 * byte, 8, false));
        b.pack(&bytes, 8)
    };
    if lane.is_multiple_of(2) {
        return shared;
    }
    let reversed = b.unary(Unary::Reverse, shared);
    b.shr(reversed, 16)
}

pub fn format_of(ty: ptx::Type) -> Format {
    ty.format().expect("the decoder allows only float types")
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

/// From f16, bf16 or f32, exactly.
pub fn to_single(b: &mut Builder, from: Format, x: Value) -> Value {
    match from {
        F32 => x,
        Format::Bf16 => b.shl(x, 16),
        Format::F16 | Format::Tf32 | Format::F64 => b.float(Float::new(FloatOp::Convert { from }, F32), &[x]),
    }
}

/// A subnormal becomes the zero of its sign.
pub fn flushed(b: &mut Builder, format: Format, x: Value) -> Value {
    let exponent = b.and(x, format.infinity());
    let is_subnormal = b.eq(exponent, 0);
    let zero = b.and(x, format.sign_bit());
    b.select(is_subnormal, zero, x)
}

fn to_narrow(
    b: &mut Builder,
    conversion: Conversion,
    to: Narrow,
    from: Format,
    x: Value,
    control: Option<Value>,
) -> Value {
    let x = if conversion.control == Some(ConversionControl::OneScale) { flushed(b, from, x) } else { x };
    let single = to_single(b, from, x);
    let control = match conversion.control {
        Some(ConversionControl::RandomBits) => Control { scale: None, random: control },
        _ => Control { scale: control, random: None },
    };
    narrow::narrow(b, to, conversion.mode, single, control)
}

/// To f16 or bf16.
fn from_narrow(
    b: &mut Builder,
    mode: FloatMode,
    to: Format,
    from: Narrow,
    bits: Value,
    scale: Option<Value>,
) -> Value {
    let result = match scale {
        _ if to == Format::F16 => narrow::widen(b, from, bits, to),
        // Every narrow number is a bf16.
        None => {
            let single = narrow::widen(b, from, bits, F32);
            b.shr(single, 16)
        }
        // The product is exact unless it overflows.
        Some(scale) => {
            let factors = [narrow::widen(b, from, bits, F32), narrow::widen(b, Narrow::Ue8m0, scale, F32)];
            let product = b.float(Float::new(FloatOp::Multiply, F32), &factors);
            b.float(Float::new(FloatOp::Convert { from: F32 }, to), &[product])
        }
    };
    clamp(b, mode, to, result)
}

/// `cvt.pack`
pub fn pack(b: &mut Builder, bits: u32, signed: bool, sources: &[Value]) -> Value {
    let pair = [sources[1], sources[0]].map(|source| integer::clamp_to(b, source, bits, signed));
    let packed = b.pack(&pair, bits);
    let Some(&rest) = sources.get(2) else { return packed };
    let above = b.shl(rest, u64::from(2 * bits));
    b.or(packed, above)
}
