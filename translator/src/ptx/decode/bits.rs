//! Logic, shifts and bit fields.

use super::{Decoder, WORDS};
use crate::diagnostic::Result;
use crate::ptx::Type::{B16, B32, B64, Pred, S16, S32, S64, U16, U32, U64};
use crate::ptx::{BitOp, Op, SourceKind};

pub fn logic(d: &mut Decoder, op: BitOp, arity: usize) -> Result<Op> {
    let ty = d.ty(if op == BitOp::IsZero { &[B16, B32, B64] } else { &[Pred, B16, B32, B64] })?;
    d.signature(ty, &[ty, ty][..arity])?;
    Ok(Op::Bits(op))
}

pub fn lop3(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&[B32])?;
    d.signature(ty, &[ty, ty, ty])?;
    let table = d.next()?;
    match d.typed_source(&table, U32)?.kind {
        SourceKind::Immediate(table @ 0..=255) => Ok(Op::Bits(BitOp::Table(table as u8))),
        _ => Err(d.expected(&table, "a number from 0 to 255")),
    }
}

pub fn shl(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&[B16, B32, B64])?;
    d.signature(ty, &[ty, U32])?;
    Ok(Op::Bits(BitOp::ShiftLeft))
}

pub fn shr(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&[B16, B32, B64, U16, U32, U64, S16, S32, S64])?;
    d.signature(ty, &[ty, U32])?;
    Ok(Op::Bits(BitOp::ShiftRight))
}

pub fn shf(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&[B32])?;
    let (left, clamp) =
        (d.one_of(&[("l", true), ("r", false)]), d.one_of(&[("clamp", true), ("wrap", false)]));
    let (left, clamp) = left.zip(clamp).ok_or_else(|| d.missing("`.l` or `.r`, and `.clamp` or `.wrap`"))?;
    d.signature(ty, &[ty, ty, U32])?;
    Ok(Op::Bits(BitOp::Funnel { left, clamp }))
}

/// `popc` and `clz`
pub fn count(d: &mut Decoder, op: BitOp) -> Result<Op> {
    let ty = d.ty(&[B32, B64])?;
    d.signature(U32, &[ty])?;
    Ok(Op::Bits(op))
}

pub fn bfind(d: &mut Decoder) -> Result<Op> {
    let (ty, shift_amount) = (d.ty(&WORDS)?, d.flag("shiftamt"));
    d.signature(U32, &[ty])?;
    Ok(Op::Bits(BitOp::FindTop { shift_amount }))
}

pub fn brev(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&[B32, B64])?;
    d.signature(ty, &[ty])?;
    Ok(Op::Bits(BitOp::Reverse))
}

pub fn bfe(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&WORDS)?;
    d.signature(ty, &[ty, U32, U32])?;
    Ok(Op::Bits(BitOp::Extract))
}

pub fn bfi(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&[B32, B64])?;
    d.signature(ty, &[ty, ty, U32, U32])?;
    Ok(Op::Bits(BitOp::Insert))
}

pub fn prmt(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&[B32])?;
    d.signature(ty, &[ty, ty, ty])?;
    Ok(Op::Bits(BitOp::Permute))
}
