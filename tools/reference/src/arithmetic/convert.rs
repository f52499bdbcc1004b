//! `cvt` and `cvt.pack`.
//!
//! The manual's section is "Data Movement and Conversion Instructions".

use ptxvk_ptx::{Conversion, ConversionControl, Narrow, Rounding, Type, UNIT_SCALE};

use super::{float, narrow};
use crate::real::{F32, F64, Format, NEAREST, Real, TF32};
use crate::words::{join, low, number, saturate};

/// The bits that an f32's fraction has beyond a tf32's.
pub const TF32_PADDING: u32 = F32.fraction_bits - TF32.fraction_bits;
/// Likewise for f64 and f32.
const F32_PADDING: u32 = F64.fraction_bits - F32.fraction_bits;

fn format(ty: Type) -> Option<Format> {
    if ty == Type::Tf32 { Some(TF32) } else { float::format(ty) }
}

pub fn compute(conversion: Conversion, to: Type, from: Type, sources: &[u64]) -> u64 {
    let (sources, controls) = sources.split_at(sources.len() - usize::from(conversion.control.is_some()));
    let bits = from.lane_bits();
    let lanes = sources
        .iter()
        .rev()
        .flat_map(|source| (0..from.lanes()).map(move |index| low(source >> (index * bits), bits)));
    let convert = |(index, lane): (u32, u64)| match conversion.control {
        Some(ConversionControl::RandomBits) if let Some(narrow) = to.narrow() => {
            let random = shared_random_bits(to, controls[0] as u32, index as usize);
            narrow::round_stochastically(narrow, conversion.mode, &F32.value(lane), random)
        }
        Some(ConversionControl::RandomBits) => stochastic(conversion, to, lane, controls[0] >> (16 * index)),
        Some(ConversionControl::OneScale) => scaled(conversion, to, from, lane, controls[0]),
        Some(ConversionControl::TwoScales) => scaled(conversion, to, from, lane, controls[0] >> (8 * index)),
        None if to.narrow().or(from.narrow()).is_some() => scaled(conversion, to, from, lane, UNIT_SCALE),
        None => scalar(conversion, to, from, lane),
    };
    let result = join((0..).zip(lanes).map(convert), to.lane_bits());
    if to == Type::Tf32 { result << TF32_PADDING } else { result }
}

/// Those of one lane among four. The manual says which bits a pair of lanes has; that its upper lane reverses them is
/// what the ptxv project has measured.
fn shared_random_bits(to: Type, word: u32, lane: usize) -> u16 {
    let bytes = word.to_le_bytes();
    let places = if to == Type::E2m1x4 { [[0, 2], [1, 3]] } else { [[0, 1], [2, 3]] };
    let shared = u16::from_le_bytes(places[lane / 2].map(|place| bytes[place]));
    if lane % 2 == 1 { shared.reverse_bits() } else { shared }
}

/// To or from a narrow format.
fn scaled(conversion: Conversion, to: Type, from: Type, bits: u64, scale: u64) -> u64 {
    let scale = narrow::value(Narrow::Ue8m0, scale);
    let wide = format(to).or(format(from)).expect("one side is wide");
    if let Some(to) = to.narrow() {
        let bits = wide.flushed(bits, conversion.control == Some(ConversionControl::OneScale));
        return narrow::round(to, conversion.mode, &wide.value(bits).over(&scale));
    }
    let value = narrow::value(from.narrow().expect("the other is narrow"), bits).times(&scale);
    float::clamp(conversion.mode, wide, wide.round(&value, NEAREST, false))
}

/// `.rs`. The random bits are a fraction of the result's last place, which is added before the rest is cut off.
fn stochastic(conversion: Conversion, to: Type, bits: u64, random: u64) -> u64 {
    let target = format(to).expect("the result is a float");
    let dropped = F32.fraction_bits - target.fraction_bits;
    let size = F32.value(bits & !F32.sign());
    let truncated = target.round(&size, Rounding::Zero, false);
    let goes_up = matches!(size, Real::Finite { .. }) && {
        // The first number of a binade and the next are one last place apart.
        let first = truncated & target.infinity();
        let last_place = target.value(first + 1).plus(&target.value(first).negated(), NEAREST);
        let fraction = Real::Finite {
            negative: false,
            size: low(random, dropped).into(),
            exponent: -i64::from(dropped),
        };
        let next = target.value(truncated).plus(&last_place, NEAREST);
        size.plus(&last_place.times(&fraction), NEAREST).compare(&next).is_some_and(|order| order.is_ge())
    };
    let sign = if bits & F32.sign() == 0 || F32.is_nan(bits) { 0 } else { target.sign() };
    float::clamp(conversion.mode, target, sign | (truncated + u64::from(goes_up)))
}

fn scalar(conversion: Conversion, to: Type, from: Type, bits: u64) -> u64 {
    let Conversion { mode, integral, ties_away, .. } = conversion;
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
    float::clamp(mode, target, result)
}

fn quiet_nan(format: Format, is_negative: bool, payload: u64) -> u64 {
    let sign = if is_negative { format.sign() } else { 0 };
    sign | format.infinity() | float::quiet_bit(format) | low(payload, format.fraction_bits)
}

pub fn pack(bits: u32, signed: bool, sources: &[u64]) -> u64 {
    let [a, b] = [0, 1].map(|index| saturate(number(sources[index], 32, true), bits, signed) as u64);
    join([b, a], bits) | sources.get(2).map_or(0, |c| c << (2 * bits))
}
