//! `cvt` and `cvt.pack`.

use ptxvk_ptx::{Conversion, Rounding, Type};

use crate::real::{E4M3, E5M2, F32, F64, Format, NEAREST, Real, TF32};
use crate::{float, join, low, number, saturate};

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
    if to == Type::Tf32 { result << 13 } else { result }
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
            None if from == Type::F64 || to.bits() == 64 => 1 << (to.bits() - 1),
            None => 0,
        };
    };
    let result = match (&value, from, to) {
        // Between f32 and f64 a NaN keeps its sign and the top of its payload.
        (Real::Nan, Type::F32, Type::F64) => {
            (bits >> 31) << 63 | F64.infinity() | 1 << 51 | low(bits, 23) << 29
        }
        (Real::Nan, Type::F64, Type::F32) => {
            (bits >> 63) << 31 | F32.infinity() | 1 << 22 | low(bits >> 29, 23)
        }
        (Real::Nan, Type::F64, Type::F64) => float::nan(F64, &[bits]),
        (Real::Nan, ..) => return float::clamp(mode, target, target.nan()),
        _ if integral => target.round(&value.rounded_to(0, rounding), rounding, false),
        _ if ties_away && low(bits, 13) == 1 << 12 => {
            target.round(&value, if bits & F32.sign() == 0 { Rounding::Up } else { Rounding::Down }, false)
        }
        _ => target.round(&value, rounding, mode.flush && to == Type::F32),
    };
    // An overflow in e4m3 has the bits of its NaN, and always saturates.
    float::clamp(mode, target, result - u64::from(target == E4M3 && E4M3.is_nan(result)))
}

pub fn pack(bits: u32, signed: bool, sources: &[u64]) -> u64 {
    let [a, b] = [0, 1].map(|index| saturate(number(sources[index], 32, true), bits, signed) as u64);
    join([b, a], bits) | sources.get(2).map_or(0, |c| c << (2 * bits))
}
