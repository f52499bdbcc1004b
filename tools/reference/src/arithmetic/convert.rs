//! `cvt` and `cvt.pack`.
//!
//! The manual's section is "Data Movement and Conversion Instructions".

use ptxvk_ptx::{Conversion, Rounding, Type};

use super::float;
use crate::real::{E4M3, E5M2, F32, F64, Format, NEAREST, Real, TF32};
use crate::words::{join, low, number, saturate};

/// The bits that an f32's fraction has beyond a tf32's.
pub const TF32_PADDING: u32 = F32.fraction_bits - TF32.fraction_bits;
/// Likewise for f64 and f32.
const F32_PADDING: u32 = F64.fraction_bits - F32.fraction_bits;

fn format(ty: Type) -> Option<Format> {
    match ty {
        Type::E4m3x2 => Some(E4M3),
        Type::E5m2x2 => Some(E5M2),
        Type::Tf32 => Some(TF32),
        _ => float::format(ty),
    }
}

pub fn compute(conversion: Conversion, to: Type, from: Type, sources: &[u64]) -> u64 {
    let bits = from.lane().bits();
    let lanes = sources
        .iter()
        .rev()
        .flat_map(|source| (0..from.lanes()).map(move |index| low(source >> (index * bits), bits)));
    let result = join(lanes.map(|lane| scalar(conversion, to, from, lane)), to.lane().bits());
    if to == Type::Tf32 { result << TF32_PADDING } else { result }
}

fn scalar(Conversion { mode, integral, ties_away }: Conversion, to: Type, from: Type, bits: u64) -> u64 {
    let rounding = mode.rounding.unwrap_or(NEAREST);
    // An f32 is not flushed on its way to a narrower float.
    let flushes_source = mode.flush && from == Type::F32 && (to.bits() >= 32 || format(to).is_none());
    let bits = F32.flushed(bits, flushes_source);
    let integer = || number(bits, from.bits(), from.is_signed());
    let value = format(from).map_or_else(|| Real::of(integer()), |format| format.value(bits));

    let Some(target) = format(to) else {
        return match value.to_integer(rounding) {
            Some(whole) if mode.saturate || format(from).is_some() => {
                saturate(whole, to.bits(), to.is_signed()) as u64
            }
            Some(whole) => whole as u64,
            // A NaN.
            None if from == Type::F64 || to.bits() == 64 => 1 << (to.bits() - 1),
            None => 0,
        };
    };
    let is_negative = |format: Format| bits & format.sign() != 0;
    let is_tf32_tie = low(bits, TF32_PADDING) == 1 << (TF32_PADDING - 1);
    let result = match (&value, from, to) {
        // Between f32 and f64 a NaN keeps its sign and the top of its payload.
        (Real::Nan, Type::F32, Type::F64) => quiet_nan(F64, is_negative(F32), bits << F32_PADDING),
        (Real::Nan, Type::F64, Type::F32) => quiet_nan(F32, is_negative(F64), bits >> F32_PADDING),
        (Real::Nan, Type::F64, Type::F64) => float::nan(F64, &[bits]),
        (Real::Nan, ..) => return float::clamp(mode, target, target.nan()),
        _ if integral => target.round(&value.rounded_to(0, rounding), rounding, false),
        _ if ties_away && is_tf32_tie => {
            target.round(&value, if is_negative(F32) { Rounding::Down } else { Rounding::Up }, false)
        }
        _ => target.round(&value, rounding, mode.flush && to == Type::F32),
    };
    // An overflow in e4m3 has the bits of its NaN, and always saturates.
    float::clamp(mode, target, result - u64::from(target == E4M3 && E4M3.is_nan(result)))
}

fn quiet_nan(format: Format, is_negative: bool, payload: u64) -> u64 {
    let sign = if is_negative { format.sign() } else { 0 };
    sign | format.infinity() | float::quiet_bit(format) | low(payload, format.fraction_bits)
}

pub fn pack(bits: u32, signed: bool, sources: &[u64]) -> u64 {
    let [a, b] = [0, 1].map(|index| saturate(number(sources[index], 32, true), bits, signed) as u64);
    join([b, a], bits) | sources.get(2).map_or(0, |c| c << (2 * bits))
}
