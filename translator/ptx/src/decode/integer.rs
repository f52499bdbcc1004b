//! Integer arithmetic, with its extended-precision forms.
//!
//! The manual's sections are "Integer Arithmetic Instructions" and "Extended-Precision Integer Arithmetic
//! Instructions".

use super::{Decoder, INTEGERS, WORDS};
use crate::Type::{S8x4, S16, S16x2, S32, S64, U8x4, U16, U16x2, U32, U64};
use crate::diagnostic::Result;
use crate::{IntegerOp, Op, Overflow, Product, Type};

const PACKED_TOO: [Type; 10] = [U16, U32, U64, S16, S32, S64, U16x2, S16x2, U8x4, S8x4];
const BYTES_TOO: [Type; 8] = [U16, U32, U64, S16, S32, S64, U8x4, S8x4];

/// `add`, `sub`, `addc` and `subc`
pub fn add(d: &mut Decoder) -> Result<Op> {
    let mut overflow = carries(d);
    let (types, saturating): (&[Type], &[Type]) = match d.opcode() {
        _ if overflow != Overflow::default() => (&WORDS, &[]),
        "add" => (&PACKED_TOO, &[U32, S32, U16x2, S16x2, U8x4, S8x4]),
        _ => (&BYTES_TOO, &[S32, U8x4, S8x4]),
    };
    let ty = d.ty(types)?;
    overflow.saturate = saturating.contains(&ty) && d.flag("sat");
    d.signature(ty, &[ty, ty])?;
    Ok(Op::Integer(if d.opcode().starts_with("add") {
        IntegerOp::Add(overflow)
    } else {
        IntegerOp::Subtract(overflow)
    }))
}

/// `mul`, `mad`, `madc`, `mul24` and `mad24`
pub fn multiply(d: &mut Decoder) -> Result<Op> {
    let adds = d.opcode().starts_with("mad");
    let is_short = d.opcode().ends_with("24");
    let mut overflow = if adds && !is_short { carries(d) } else { Overflow::default() };
    let is_plain = overflow == Overflow::default();
    let ty = d.ty(if is_short { &[U32, S32] } else { types_for(overflow) })?;
    let (product, result) = match ty.widened() {
        Some(wide) if is_plain && !is_short && d.flag("wide") => (Product::Wide, wide),
        _ if d.flag("hi") => (if is_short { Product::High24 } else { Product::High }, ty),
        _ if d.flag("lo") => (if is_short { Product::Low24 } else { Product::Low }, ty),
        _ => return Err(d.missing("`.lo`, `.hi` or `.wide`")),
    };
    if !adds {
        d.signature(result, &[ty, ty])?;
        return Ok(Op::Integer(IntegerOp::Multiply(product)));
    }
    overflow.saturate =
        is_plain && ty == S32 && matches!(product, Product::High | Product::High24) && d.flag("sat");
    d.signature(result, &[ty, ty, result])?;
    Ok(Op::Integer(IntegerOp::MultiplyAdd(product, overflow)))
}

fn carries(d: &mut Decoder) -> Overflow {
    Overflow { saturate: false, carry_in: d.opcode().ends_with('c'), carry_out: d.flag("cc") }
}

fn types_for(overflow: Overflow) -> &'static [Type] {
    if overflow == Overflow::default() { &INTEGERS } else { &WORDS }
}

pub fn binary(d: &mut Decoder, op: IntegerOp) -> Result<Op> {
    let ty = d.ty(&INTEGERS)?;
    d.signature(ty, &[ty, ty])?;
    Ok(Op::Integer(op))
}

/// `min` and `max`
pub fn extreme(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&PACKED_TOO)?;
    let relu = matches!(ty, S32 | S16x2 | S8x4) && d.flag("relu");
    d.signature(ty, &[ty, ty])?;
    Ok(Op::Integer(if d.opcode() == "min" {
        IntegerOp::Minimum { relu }
    } else {
        IntegerOp::Maximum { relu }
    }))
}

/// `abs` and `neg`
pub fn sign(d: &mut Decoder, op: IntegerOp) -> Result<Op> {
    let ty = d.ty(if op == IntegerOp::Negate { &[S16, S32, S64, S8x4] } else { &[S16, S32, S64] })?;
    d.signature(ty, &[ty])?;
    Ok(Op::Integer(op))
}

pub fn clmad(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&[U64])?;
    let high = d.one_of(&[("lo", false), ("hi", true)]).ok_or_else(|| d.missing("`.lo` or `.hi`"))?;
    d.signature(ty, &[ty, ty, ty])?;
    Ok(Op::Integer(IntegerOp::CarrylessMultiplyAdd { high }))
}

pub fn sad(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&INTEGERS)?;
    d.signature(ty, &[ty, ty, ty])?;
    Ok(Op::Integer(IntegerOp::AbsoluteDifference))
}

/// `dp4a` and `dp2a`
pub fn dot(d: &mut Decoder) -> Result<Op> {
    let (a, b) = (d.ty(&[U32, S32])?, d.ty(&[U32, S32])?);
    let op = match d.opcode() {
        "dp4a" => IntegerOp::Dot4,
        _ => IntegerOp::Dot2 {
            high: d.one_of(&[("lo", false), ("hi", true)]).ok_or_else(|| d.missing("`.lo` or `.hi`"))?,
        },
    };
    d.signature(U32, &[a, b, U32])?;
    Ok(Op::Integer(op))
}
