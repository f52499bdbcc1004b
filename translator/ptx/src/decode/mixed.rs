//! Arithmetic whose operands differ in their formats, or have narrow ones.
//!
//! The manual's sections are "Mixed Precision Floating-Point Instructions" and "Alternate Floating-Point Instructions".

use super::Decoder;
use crate::FloatOp::{Add, Fma, Multiply, Subtract};
use crate::Type::*;
use crate::diagnostic::Result;
use crate::{FloatMode, FloatOp, Keyword, Op, Rounding, Type};

const QUADS: [Type; 7] = [E5m2x4, E4m3x4, E3m2x4, E2m3x4, E2m1x4, E2m1p4x4, Ue8m0x4];

/// These forms alone name several types.
pub fn applies(d: &Decoder, op: FloatOp) -> bool {
    let types = d.modifiers.iter().filter(|modifier| Type::from_name(modifier.name).is_some());
    let has_form = matches!(op, Add | Subtract | Multiply | Fma) && d.opcode() != "mad";
    has_form && types.count() > 1
}

pub fn arithmetic(d: &mut Decoder, op: FloatOp) -> Result<Op> {
    let result = d.ty(&[F32, F32x2, F16x2, Bf16x2, E5m2x4, E4m3x4])?;
    let (mode, sources) = match result {
        F32 | F32x2 => widening(d, op, result)?,
        F16x2 | Bf16x2 => to_halves(d, op, result)?,
        _ => on_quads(d, op, result)?,
    };
    d.signature(result, &sources)?;
    Ok(Op::Mixed(op, mode))
}

fn widening(d: &mut Decoder, op: FloatOp, result: Type) -> Result<(FloatMode, Vec<Type>)> {
    let sources = match (op, result) {
        (Multiply, _) => return Err(d.mismatched_types()),
        (Fma, F32) => {
            let factor = d.ty(&[F16, Bf16])?;
            vec![factor, factor, F32]
        }
        (_, F32) => vec![d.ty(&[F16, Bf16])?, F32],
        (Fma, _) => vec![d.ty(&[F16x2, Bf16x2])?, d.ty(&[F32x2])?, d.ty(&[F32x2])?],
        _ => vec![d.ty(&[F16x2, Bf16x2])?, d.ty(&[F32x2])?],
    };
    let rounding = d.keyword().or(Some(Rounding::Nearest));
    let saturate = result == F32 && d.flag("sat");
    Ok((FloatMode { rounding, saturate, ..FloatMode::default() }, sources))
}

fn to_halves(d: &mut Decoder, op: FloatOp, result: Type) -> Result<(FloatMode, Vec<Type>)> {
    let first = d.ty(&[F32x2, result])?;
    match (op, first) {
        (Add | Subtract | Multiply, F32x2) => {
            let second = d.ty(&[F32x2])?;
            let flush = result == F16x2;
            if !d.flag("rz") || (flush && !d.flag("ftz")) {
                return Err(d.missing(if flush { "`.rz` and `.ftz`" } else { "`.rz`" }));
            }
            let mode = FloatMode { rounding: Some(Rounding::Zero), flush, ..FloatMode::default() };
            Ok((mode, vec![first, second]))
        }
        (Multiply, _) => {
            let second = d.ty(&[if result == F16x2 { Bf16x2 } else { F16x2 }])?;
            Ok((FloatMode { rounding: Some(Rounding::Nearest), ..FloatMode::default() }, vec![first, second]))
        }
        _ => Err(d.mismatched_types()),
    }
}

fn on_quads(d: &mut Decoder, op: FloatOp, result: Type) -> Result<(FloatMode, Vec<Type>)> {
    let mut sources = vec![d.ty(&QUADS)?];
    if matches!(op, Multiply | Fma) {
        sources.push(d.ty(&QUADS)?);
    }
    if op != Multiply {
        sources.push(result);
    }
    d.flag("rn");
    let finite = d.flag("satfinite");
    Ok((FloatMode { rounding: Some(Rounding::Nearest), finite, ..FloatMode::default() }, sources))
}
