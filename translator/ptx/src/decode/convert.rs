//! Moves and conversions.
//!
//! The manual's section is "Data Movement and Conversion Instructions".

use super::{Decoder, narrow};
use crate::Type::*;
use crate::diagnostic::{Problem, Result};
use crate::{Conversion, ConversionControl, FloatMode, Op, Rounding, Type, UNIT_SCALE};

#[rustfmt::skip]
const CONVERTED: [Type; 28] = [
    U8, U16, U32, U64, S8, S16, S32, S64, F16, Bf16, F32, F64, F16x2, Bf16x2, Tf32,
    E4m3x2, E5m2x2, E3m2x2, E2m3x2, E2m1x2, Ue8m0x2, Ue5m3x2, S2f6x2, E4m3x4, E5m2x4, E3m2x4, E2m3x4, E2m1x4,
];

pub fn mov(d: &mut Decoder) -> Result<Op> {
    let ty =
        d.ty(&[Pred, B8, B16, B32, B64, B128, U8, U16, U32, U64, S8, S16, S32, S64, F16, F16x2, F32, F64])?;
    let lanes = d.one_of(&[("v2", 2), ("v4", 4)]).unwrap_or(1);
    let results = d.next()?;
    let sources = d.next()?;
    let (items, item_type) = d.lanes(&results, ty, lanes)?;
    items.iter().try_for_each(|item| d.push_result(item, item_type))?;
    let (items, item_type) = d.lanes(&sources, ty, lanes)?;
    items.iter().try_for_each(|item| d.push_source(item, item_type))?;
    if ty != B128 && d.results.len() != d.sources.len() && d.results.len().min(d.sources.len()) > 1 {
        return Err(d.expected(&sources, "one value"));
    }
    Ok(Op::Move)
}

pub fn cvt(d: &mut Decoder) -> Result<Op> {
    if d.flag("pack") {
        return pack(d);
    }
    let to = d.ty(&CONVERTED)?;
    let from = d.ty(&CONVERTED)?;
    d.wide_registers = true;
    let conversion = match (to, from) {
        _ if to.narrow().or(from.narrow()).is_some() => narrow::conversion(d, to, from)?,
        (F16x2 | Bf16x2 | Tf32, F32) => from_single(d, to)?,
        (F16 | Bf16, F32) if has_clamps(d) => from_single(d, to)?,
        (F16x2 | Bf16x2 | Tf32, _) | (_, F16x2 | Bf16x2 | Tf32) => return Err(d.mismatched_types()),
        _ => scalar(d, to, from)?,
    };
    d.signature(to, &[])?;
    match (to.lanes() / from.lanes()) as usize {
        count @ ..=2 => (0..count).try_for_each(|_| d.source(from))?,
        count => d.vector(from, count)?,
    }
    match conversion.control {
        Some(ConversionControl::RandomBits) => d.source(B32)?,
        Some(ConversionControl::OneScale) => d.source_or(B8, UNIT_SCALE)?,
        Some(ConversionControl::TwoScales) => d.source_or(B16, UNIT_SCALE << 8 | UNIT_SCALE)?,
        None => {}
    }
    Ok(Op::Convert(conversion))
}

fn has_clamps(d: &Decoder) -> bool {
    d.modifiers.iter().any(|modifier| matches!(modifier.name, "relu" | "satfinite" | "pzo"))
}

fn scalar(d: &mut Decoder, to: Type, from: Type) -> Result<Conversion> {
    let from_float = from.format().is_some();
    let to_float = to.format().is_some();
    let to_whole =
        [("rni", Rounding::Nearest), ("rzi", Rounding::Zero), ("rmi", Rounding::Down), ("rpi", Rounding::Up)];
    let integral = if from_float && (!to_float || to == from) { d.one_of(&to_whole) } else { None };
    // `map_f64_to_f32` makes conversions exact that were not so as written.
    let is_exact = from_float && (to == from || to.bits() > from.bits()) && !d.module.header.map_f64_to_f32;
    let rounding = if to_float && integral.is_none() && !is_exact { d.keyword() } else { integral };
    let saturate = to != Bf16 && d.flag("sat");
    let mut mode = FloatMode { rounding, saturate, ..FloatMode::default() };
    // On sm_1x, up to PTX 1.4, a conversion with a 64-bit side keeps subnormals unless it says otherwise.
    let keeps = d.module.header.version <= (1, 4) && (to.bits() == 64 || from.bits() == 64);
    mode.flush = (to == F32 || from == F32) && if keeps { d.flag("ftz") } else { d.flush(F32) };

    if rounding.is_none() && from_float && !to_float {
        return Err(d.missing("a rounding to a whole number, such as `.rzi`"));
    }
    if rounding.is_none() && to_float && (!from_float || to.bits() < from.bits()) {
        return Err(d.missing("a rounding, such as `.rn`"));
    }
    if saturate && !from_float && !to_float && holds_all_of(to, from) {
        let message = format!("`.sat` is not allowed in `{}`, whose every result fits", d.spelling());
        return Err(Problem::invalid(d.span, message));
    }
    Ok(Conversion { mode, integral: integral.is_some(), ties_away: false, control: None })
}

/// Whether the range of an integer type includes another's.
fn holds_all_of(to: Type, from: Type) -> bool {
    match (to.is_signed(), from.is_signed()) {
        (false, true) => false,
        (true, false) => to.bits() > from.bits(),
        (false, false) | (true, true) => to.bits() >= from.bits(),
    }
}

/// From f32 to tf32 and to the formats of 16 bits, in the forms that take `.relu`, `.satfinite` and `.pzo`.
fn from_single(d: &mut Decoder, to: Type) -> Result<Conversion> {
    let ties_away = to == Tf32 && d.flag("rna");
    let is_stochastic = to.lanes() == 2 && d.flag("rs");
    let mut mode = FloatMode { finite: d.flag("satfinite"), ..FloatMode::default() };
    if !ties_away {
        mode.relu = d.flag("relu");
        mode.positive_zero = d.flag("pzo");
    }
    if !ties_away && !is_stochastic {
        let rounding = d.one_of(&[("rn", Rounding::Nearest), ("rz", Rounding::Zero)]);
        mode.rounding = Some(rounding.ok_or_else(|| d.missing("a rounding, `.rn` or `.rz`"))?);
    }
    let control = is_stochastic.then_some(ConversionControl::RandomBits);
    Ok(Conversion { mode, integral: false, ties_away, control })
}

fn pack(d: &mut Decoder) -> Result<Op> {
    let narrow = d.take(|name| match name.split_at_checked(1)? {
        (sign @ ("u" | "s"), bits @ ("2" | "4" | "8" | "16")) => Some((sign == "s", bits.parse().ok()?)),
        _ => None,
    });
    let Some((signed, bits)) = narrow.filter(|_| d.flag("sat")) else {
        return Err(Problem::invalid(d.span, "`cvt.pack` needs `.sat`, and a type of 2 to 16 bits"));
    };
    let ty = d.ty(&[S32])?;
    let sources = if bits == 16 { vec![ty, ty] } else { vec![ty, ty, d.ty(&[B32])?] };
    d.signature(U32, &sources)?;
    Ok(Op::Pack { bits, signed })
}
