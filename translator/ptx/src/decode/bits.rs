//! Logic, shifts and bit fields.
//!
//! The manual's sections are "Logic and Shift Instructions", "Integer Arithmetic Instructions" for the bit fields,
//! and "Data Movement and Conversion Instructions" for `prmt`.

use super::{Decoder, WORDS};
use crate::Type::{B16, B32, B64, Pred, S16, S32, S64, U16, U32, U64};
use crate::diagnostic::Result;
use crate::parse::OperandKind;
use crate::{BitOp, Logic, Op, SourceKind};

pub fn logic(d: &mut Decoder, op: BitOp, arity: usize) -> Result<Op> {
    let ty = d.ty(if op == BitOp::IsZero { &[B16, B32, B64] } else { &[Pred, B16, B32, B64] })?;
    d.signature(ty, &[ty, ty][..arity])?;
    Ok(Op::Bits(op))
}

pub fn lop3(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&[B32])?;
    let combine = d.one_of(&[("and", Logic::And), ("or", Logic::Or)]);
    let results = d.next()?;
    match (&results.kind, combine) {
        (OperandKind::Pair(both), Some(_)) => {
            both.iter().zip([ty, Pred]).try_for_each(|(result, ty)| d.push_result(result, ty))?
        }
        (_, Some(_)) => return Err(d.expected(&results, "`d|p`")),
        (_, None) => d.push_result(&results, ty)?,
    }
    (0..3).try_for_each(|_| d.source(ty))?;
    let operand = d.next()?;
    let SourceKind::Immediate(table @ 0..=255) = d.typed_source(&operand, U32)?.kind else {
        return Err(d.expected(&operand, "a number from 0 to 255"));
    };
    combine.map(|_| d.source(Pred)).transpose()?;
    Ok(Op::Bits(BitOp::Table { table: table as u8, combine }))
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
    let left = d.one_of(&[("l", true), ("r", false)]);
    let clamp = d.one_of(&[("clamp", true), ("wrap", false)]);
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
    let ty = d.ty(&WORDS)?;
    let shift_amount = d.flag("shiftamt");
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
    let mode = d.keyword();
    d.signature(ty, &[ty, ty, ty])?;
    Ok(Op::Bits(BitOp::Permute(mode)))
}

pub fn fns(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&[B32])?;
    d.signature(ty, &[ty, U32, S32])?;
    Ok(Op::Bits(BitOp::FindNth))
}

pub fn szext(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&[U32, S32])?;
    let clamp = d.clamp()?;
    d.signature(ty, &[ty, U32])?;
    Ok(Op::Bits(BitOp::Extend { clamp }))
}

pub fn bmsk(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&[B32])?;
    let clamp = d.clamp()?;
    d.signature(ty, &[ty, ty])?;
    Ok(Op::Bits(BitOp::Mask { clamp }))
}

impl Decoder<'_> {
    pub(super) fn clamp(&mut self) -> Result<bool> {
        self.one_of(&[("clamp", true), ("wrap", false)]).ok_or_else(|| self.missing("`.clamp` or `.wrap`"))
    }
}
