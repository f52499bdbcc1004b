//! Floating-point arithmetic, with the defaults of old versions and targets made explicit.
//!
//! The manual's sections are "Floating-Point Instructions" and "Half Precision Floating-Point Instructions".

use super::Decoder;
use crate::Type::{Bf16, Bf16x2, F16, F16x2, F32, F32x2, F64, Pred};
use crate::diagnostic::Result;
use crate::{ApproxOp, FloatMode, FloatOp, Op, Rounding, Type};

const FULL: [Type; 2] = [F32, F64];
const ALL: [Type; 6] = [F16, F16x2, Bf16, Bf16x2, F32, F64];
/// What `add`, `sub`, `mul` and `fma` take.
const WITH_PAIRS: [Type; 7] = [F16, F16x2, Bf16, Bf16x2, F32, F64, F32x2];

impl Decoder<'_> {
    /// Takes `.ftz`, which sm_1x implies for single precision.
    pub(super) fn flush(&mut self, ty: Type) -> bool {
        (matches!(ty.lane(), F16 | F32) && self.flag("ftz"))
            || (ty == F32 && self.module.header.architecture < 20)
    }

    /// Up to PTX 1.3 a bare instruction stands for `.approx.ftz` in f32 and for `.rn` in f64. Compilers
    /// kept writing it for a few versions more.
    fn allows_bare(&self) -> bool {
        self.module.header.version < (2, 0)
    }
}

fn flush_only(d: &mut Decoder, ty: Type) -> FloatMode {
    FloatMode { flush: d.flush(ty), ..FloatMode::default() }
}

fn rounded(d: &mut Decoder, ty: Type) -> FloatMode {
    let rounding =
        if FULL.contains(&ty.lane()) { d.keyword() } else { d.one_of(&[("rn", Rounding::Nearest)]) };
    let saturate = matches!(ty, F16 | F16x2 | F32) && d.flag("sat");
    FloatMode { rounding, saturate, ..flush_only(d, ty) }
}

fn finish(d: &mut Decoder, op: FloatOp, mode: FloatMode, ty: Type, arity: usize) -> Result<Op> {
    d.signature(ty, &[ty; 3][..arity])?;
    Ok(Op::Float(op, mode))
}

/// `add`, `sub` and `mul`
pub fn arithmetic(d: &mut Decoder, op: FloatOp) -> Result<Op> {
    let ty = d.ty(&WITH_PAIRS)?;
    let mode = rounded(d, ty);
    finish(d, op, mode, ty, 2)
}

/// `fma`, and `mad`, which every target since sm_20 runs as one, whatever it was written for.
pub fn fma(d: &mut Decoder, op: FloatOp) -> Result<Op> {
    let is_mad = d.opcode() == "mad";
    let ty = d.ty(if is_mad { &FULL } else { &WITH_PAIRS })?;
    let mut mode = rounded(d, ty);
    mode.relu = !FULL.contains(&ty.lane()) && !mode.saturate && d.flag("relu");
    mode.zero_out_of_bounds = !FULL.contains(&ty.lane()) && !mode.saturate && !mode.flush && d.flag("oob");
    // From PTX 3.2 on, only the `mad.f32` of sm_1x goes without.
    let header = d.module.header;
    let may_be_bare = is_mad && (header.version < (3, 2) || header.architecture < 20);
    if mode.rounding.is_none() && !may_be_bare {
        return Err(d.missing("a rounding, such as `.rn`"));
    }
    mode.rounding.get_or_insert(Rounding::Nearest);
    finish(d, op, mode, ty, 3)
}

pub fn divide(d: &mut Decoder, op: FloatOp) -> Result<Op> {
    let ty = d.ty(&FULL)?;
    let (op, mode) = if ty == F32 && d.flag("full") {
        (FloatOp::Approx(ApproxOp::DivideFull), flush_only(d, ty))
    } else {
        rounded_or_approx(d, ty, op, ApproxOp::Divide)?
    };
    finish(d, op, mode, ty, 2)
}

/// `rcp` and `sqrt`
pub fn root(d: &mut Decoder, op: FloatOp, approx: ApproxOp) -> Result<Op> {
    let ty = d.ty(&FULL)?;
    let (op, mode) = if ty == F64 && approx == ApproxOp::Reciprocal && d.flag("approx") {
        let flush = d.flag("ftz").then_some(true).ok_or_else(|| d.missing("`.ftz`"))?;
        (FloatOp::Approx(approx), FloatMode { flush, ..FloatMode::default() })
    } else {
        rounded_or_approx(d, ty, op, approx)?
    };
    finish(d, op, mode, ty, 1)
}

fn rounded_or_approx(
    d: &mut Decoder,
    ty: Type,
    op: FloatOp,
    approx: ApproxOp,
) -> Result<(FloatOp, FloatMode)> {
    let mode = FloatMode { rounding: d.keyword(), ..flush_only(d, ty) };
    let op = match mode.rounding {
        None if ty == F32 && (d.flag("approx") || d.allows_bare()) => FloatOp::Approx(approx),
        None if !d.allows_bare() => return Err(d.missing("`.approx` or a rounding, such as `.rn`")),
        _ => op,
    };
    Ok((op, mode))
}

pub fn approx(d: &mut Decoder, op: ApproxOp) -> Result<Op> {
    let ty = d.ty(match op {
        ApproxOp::ReciprocalSqrt => &FULL,
        ApproxOp::Exp2 | ApproxOp::Tanh => &ALL[..5],
        _ => &[F32],
    })?;
    let flush = match (op, ty.lane()) {
        (ApproxOp::Tanh, _) | (_, F16) => false,
        (_, Bf16) => d.flag("ftz").then_some(true).ok_or_else(|| d.missing("`.ftz`"))?,
        (_, F64) => d.flag("ftz"),
        _ => d.flush(ty),
    };
    if !d.flag("approx") && !d.allows_bare() {
        return Err(d.missing("`.approx`"));
    }
    finish(d, FloatOp::Approx(op), FloatMode { flush, ..FloatMode::default() }, ty, 1)
}

/// `abs` and `neg`
pub fn sign(d: &mut Decoder, op: FloatOp) -> Result<Op> {
    let ty = d.ty(&ALL)?;
    let mode = flush_only(d, ty);
    finish(d, op, mode, ty, 1)
}

/// `min` and `max`
pub fn extreme(d: &mut Decoder, op: FloatOp) -> Result<Op> {
    let ty = d.ty(&ALL)?;
    let has_three = ty == F32 && d.operands.len() == 4;
    let mut mode = flush_only(d, ty);
    mode.propagate_nan = ty != F64 && d.flag("NaN");
    mode.xor_sign = ty != F64 && !has_three && d.flag("xorsign");
    mode.absolute = (has_three || mode.xor_sign) && d.flag("abs");
    if mode.xor_sign && !mode.absolute {
        return Err(d.missing("`.abs` with `.xorsign`"));
    }
    finish(d, op, mode, ty, if has_three { 3 } else { 2 })
}

pub fn copysign(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&FULL)?;
    finish(d, FloatOp::CopySign, FloatMode::default(), ty, 2)
}

pub fn testp(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&FULL)?;
    let class = d.keyword().ok_or_else(|| d.missing("a class, such as `.finite`"))?;
    d.signature(Pred, &[ty])?;
    Ok(Op::Test(class))
}
