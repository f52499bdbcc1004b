//! Moves and conversions.
//!
//! The manual's section is "Data Movement and Conversion Instructions".

use super::Decoder;
use crate::Type::*;
use crate::diagnostic::{Problem, Result};
use crate::{Conversion, FloatMode, Op, Rounding, Type};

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
    let types =
        [U8, U16, U32, U64, S8, S16, S32, S64, F16, Bf16, F32, F64, F16x2, Bf16x2, Tf32, E4m3x2, E5m2x2];
    let to = d.ty(&types)?;
    let from = d.ty(&types)?;
    d.wide_registers = true;
    let is_special = |ty: Type| ty.lanes() == 2 || ty == Tf32;
    let conversion =
        if is_special(to) || is_special(from) { special(d, to, from) } else { scalar(d, to, from) }?;
    d.signature(to, &[from, from][..(to.lanes() / from.lanes()) as usize])?;
    Ok(Op::Convert(conversion))
}

fn scalar(d: &mut Decoder, to: Type, from: Type) -> Result<Conversion> {
    let from_float = from.format().is_some();
    let to_float = to.format().is_some();
    let to_whole =
        [("rni", Rounding::Nearest), ("rzi", Rounding::Zero), ("rmi", Rounding::Down), ("rpi", Rounding::Up)];
    let integral = if from_float && (!to_float || to == from) { d.one_of(&to_whole) } else { None };
    let rounding = if to_float && integral.is_none() { d.keyword() } else { integral };
    let mut mode = FloatMode { rounding, saturate: d.flag("sat"), ..FloatMode::default() };
    if from == F32 && matches!(to, F16 | Bf16) {
        (mode.relu, mode.finite) = (d.flag("relu"), d.flag("satfinite"));
    }
    // On sm_1x, up to PTX 1.4, a conversion with a 64-bit side keeps subnormals unless it says otherwise.
    let keeps = d.module.header.version <= (1, 4) && (to.bits() == 64 || from.bits() == 64);
    mode.flush = (to == F32 || from == F32) && if keeps { d.flag("ftz") } else { d.flush(F32) };

    if rounding.is_none() && from_float && !to_float {
        return Err(d.missing("a rounding to a whole number, such as `.rzi`"));
    }
    if rounding.is_none() && to_float && (!from_float || to.bits() < from.bits()) {
        return Err(d.missing("a rounding, such as `.rn`"));
    }
    Ok(Conversion { mode, integral: integral.is_some(), ties_away: false })
}

/// To and from the packed formats, and to tf32.
fn special(d: &mut Decoder, to: Type, from: Type) -> Result<Conversion> {
    let is_to_byte = matches!(to, E4m3x2 | E5m2x2);
    let roundings: &[_] = match (to, from) {
        (F16x2 | Bf16x2 | Tf32, F32) => &[("rn", Rounding::Nearest), ("rz", Rounding::Zero)],
        (E4m3x2 | E5m2x2, F32 | F16x2) | (F16x2, E4m3x2 | E5m2x2) => &[("rn", Rounding::Nearest)],
        _ => return Err(d.unsupported()),
    };
    let ties_away = to == Tf32 && d.flag("rna");
    let (rounding, relu) =
        if ties_away { (Some(Rounding::Nearest), false) } else { (d.one_of(roundings), d.flag("relu")) };
    let finite = (from == F32 || is_to_byte) && d.flag("satfinite");
    if rounding.is_none() || (is_to_byte && !finite) {
        return Err(d.missing(if is_to_byte {
            "`.rn` and `.satfinite`"
        } else {
            "a rounding, such as `.rn`"
        }));
    }
    Ok(Conversion {
        mode: FloatMode { rounding, relu, finite, ..FloatMode::default() },
        integral: false,
        ties_away,
    })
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
