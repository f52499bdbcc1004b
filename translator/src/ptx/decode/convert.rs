//! Moves and conversions.

use super::Decoder;
use crate::diagnostic::Result;
use crate::ptx::Type::*;
use crate::ptx::{Conversion, FloatMode, Op, Rounding};

pub fn mov(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&[Pred, B8, B16, B32, B64, U8, U16, U32, U64, S8, S16, S32, S64, F32, F64])?;
    let lanes = d.one_of(&[("v2", 2), ("v4", 4)]).unwrap_or(1);
    let (results, sources) = (d.next()?, d.next()?);
    let (items, item_type) = d.lanes(&results, ty, lanes)?;
    items.iter().try_for_each(|item| d.push_result(item, item_type))?;
    let (items, item_type) = d.lanes(&sources, ty, lanes)?;
    items.iter().try_for_each(|item| d.push_source(item, item_type))?;
    if d.results.len() != d.sources.len() && d.results.len().min(d.sources.len()) > 1 {
        return Err(d.expected(&sources, "one value"));
    }
    Ok(Op::Move)
}

pub fn cvt(d: &mut Decoder) -> Result<Op> {
    let types = [U8, U16, U32, U64, S8, S16, S32, S64, F16, F32, F64];
    let (to, from) = (d.ty(&types)?, d.ty(&types)?);
    d.check_f64(to)?;
    d.check_f64(from)?;

    let (from_float, to_float) = (from.format().is_some(), to.format().is_some());
    let to_whole =
        [("rni", Rounding::Nearest), ("rzi", Rounding::Zero), ("rmi", Rounding::Down), ("rpi", Rounding::Up)];
    let integral = if from_float && (!to_float || to == from) { d.one_of(&to_whole) } else { None };
    let rounding = if to_float && integral.is_none() { d.keyword() } else { integral };
    let saturate = d.flag("sat");

    // On sm_1x, up to PTX 1.4, a conversion with a 64-bit side keeps subnormals unless it says otherwise.
    let keeps = d.module.header.version <= (1, 4) && (to.bits() == 64 || from.bits() == 64);
    let flush = (to == F32 || from == F32) && if keeps { d.flag("ftz") } else { d.flush(F32) };

    if rounding.is_none() && from_float && !to_float {
        return Err(d.missing("a rounding to a whole number, such as `.rzi`"));
    }
    if rounding.is_none() && to_float && (!from_float || to.bits() < from.bits()) {
        return Err(d.missing("a rounding, such as `.rn`"));
    }
    d.wide_registers = true;
    d.signature(to, &[from])?;
    Ok(Op::Convert(Conversion {
        mode: FloatMode { rounding, flush, saturate },
        integral: integral.is_some(),
    }))
}
