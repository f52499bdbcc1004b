//! Comparison and selection.
//!
//! The manual's sections are "Comparison and Selection Instructions" and "Half Precision Comparison Instructions".

use super::{Decoder, SCALARS};
use crate::Type::*;
use crate::diagnostic::{Problem, Result};
use crate::parse::OperandKind;
use crate::{Op, Relations, Type};

pub fn setp(d: &mut Decoder) -> Result<Op> {
    let (ty, op) = comparison(d)?;
    let results = d.next()?;
    match &results.kind {
        OperandKind::Pair(both) => both.iter().try_for_each(|result| d.push_result(result, Pred))?,
        _ => d.push_result(&results, Pred)?,
    }
    compared(d, ty, op)
}

pub fn set(d: &mut Decoder) -> Result<Op> {
    let result = d.ty(&[U16, S16, U32, S32, F32, F16, Bf16, F16x2, Bf16x2])?;
    let (ty, op) = comparison(d)?;
    let fits = match (result.format(), ty.lanes()) {
        (None, 2) => result.bits() == 32,
        (Some(_), 2) => result == ty,
        (None, _) => result.bits() == 32 || matches!(ty, F16 | Bf16),
        (Some(_), _) => result.lanes() == 1,
    };
    if !fits {
        return Err(Problem::invalid(d.span, format!("the types of `{}` do not go together", d.spelling())));
    }
    d.signature(result, &[])?;
    compared(d, ty, op)
}

fn comparison(d: &mut Decoder) -> Result<(Type, Op)> {
    let ty = d.ty(&[&SCALARS[..], &[F16, Bf16, F16x2, Bf16x2]].concat())?;
    let flush = d.flush(ty);
    let combine = d.keyword();
    let found = d.take(|name| Some((Relations::from_name(name)?, matches!(name, "lo" | "ls" | "hi" | "hs"))));
    let (relations, is_unsigned) = found.ok_or_else(|| d.missing("a comparison, such as `.eq`"))?;
    let is_for_floats = relations.unordered || (relations.less && relations.equal && relations.greater);
    let applies = match ty {
        _ if ty.format().is_some() => !is_unsigned,
        B16 | B32 | B64 => !is_for_floats && relations.less == relations.greater,
        _ => !(is_for_floats || is_unsigned && ty.is_signed()),
    };
    if !applies {
        return Err(Problem::invalid(
            d.span,
            format!("the comparison in `{}` does not suit its type", d.spelling()),
        ));
    }
    Ok((ty, Op::Compare { relations, flush, combine }))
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
