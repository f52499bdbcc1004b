//! Comparison and selection.
//!
//! The manual's sections are "Comparison and Selection Instructions" and "Half Precision Comparison Instructions".

use super::{Decoder, SCALARS};
use crate::Type::*;
use crate::diagnostic::{Problem, Result};
use crate::parse::OperandKind;
use crate::{Op, Relations, Type};

pub fn setp(d: &mut Decoder) -> Result<Op> {
    let ty = compared_type(d)?;
    let op = comparison(d, ty)?;
    let results = d.next()?;
    match &results.kind {
        OperandKind::Pair(_) if matches!(ty, F16 | Bf16) => return Err(d.expected(&results, "one predicate")),
        OperandKind::Pair(both) => both.iter().try_for_each(|result| d.push_result(result, Pred))?,
        _ => d.push_result(&results, Pred)?,
    }
    compared(d, ty, op)
}

pub fn set(d: &mut Decoder) -> Result<Op> {
    let result = d.ty(&[U16, S16, U32, S32, F32, F16, Bf16, F16x2, Bf16x2, U16x2, S16x2, U8x4, S8x4])?;
    // Packed integers name one type, for the result too.
    let ty = if is_packed_integer(result) { result } else { compared_type(d)? };
    // The result is never subnormal, so `.ftz` matters only for sources that are floats.
    if result == F16 && !matches!(ty.lane(), F16 | Bf16 | F32) && d.flag("ftz") && ty == F64 {
        return Err(d.unsupported().help("the manual does not say whether that flushes an f64"));
    }
    let op = comparison(d, ty)?;
    let fits = match (result.format(), ty.lanes()) {
        (None, 2) => result.bits() == 32,
        (Some(_), 2) => result == ty,
        (None, _) => result.bits() == 32 || matches!(ty, F16 | Bf16),
        (Some(_), _) if result == F32 => !matches!(ty, F16 | Bf16),
        (Some(_), _) => result.lanes() == 1,
    };
    if !fits {
        return Err(d.mismatched_types());
    }
    d.signature(result, &[])?;
    compared(d, ty, op)
}

fn is_packed_integer(ty: Type) -> bool {
    matches!(ty, U16x2 | S16x2 | U8x4 | S8x4)
}

fn compared_type(d: &mut Decoder) -> Result<Type> {
    d.ty(&[&SCALARS[..], &[F16, Bf16, F16x2, Bf16x2]].concat())
}

fn comparison(d: &mut Decoder, ty: Type) -> Result<Op> {
    let flush = d.flush(ty);
    let combine = if is_packed_integer(ty) { None } else { d.keyword() };
    let found = d.take(|name| Some((Relations::from_name(name)?, matches!(name, "lo" | "ls" | "hi" | "hs"))));
    let (relations, is_unsigned) = found.ok_or_else(|| d.missing("a comparison, such as `.eq`"))?;
    let is_for_floats = relations.unordered || (relations.less && relations.equal && relations.greater);
    let applies = match ty {
        _ if ty.format().is_some() => !is_unsigned,
        B16 | B32 | B64 => !is_for_floats && relations.less == relations.greater,
        _ => !(is_for_floats || is_unsigned && ty.lane().is_signed()),
    };
    if !applies {
        return Err(Problem::invalid(
            d.span,
            format!("the comparison in `{}` does not suit its type", d.spelling()),
        ));
    }
    Ok(Op::Compare { relations, flush, combine })
}

fn compared(d: &mut Decoder, ty: Type, op: Op) -> Result<Op> {
    d.source(ty)?;
    d.source(ty)?;
    if let Op::Compare { combine: Some(_), .. } = op {
        d.source(Pred)?;
    }
    Ok(op)
}

pub fn selp(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&SCALARS)?;
    d.signature(ty, &[ty, ty, Pred])?;
    Ok(Op::Select)
}

pub fn slct(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&SCALARS)?;
    let selector = d.ty(&[S32, F32])?;
    let flush = d.flush(selector);
    d.signature(ty, &[ty, ty, selector])?;
    Ok(Op::SelectBySign { flush })
}
