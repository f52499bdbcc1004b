//! Floating-point arithmetic, with the defaults of old versions and targets made explicit.

use super::Decoder;
use crate::diagnostic::{Problem, Result};
use crate::ptx::Type::{F32, F64};
use crate::ptx::{ApproxOp, FloatMode, FloatOp, Op, Rounding, Type};

impl Decoder<'_> {
    /// Takes `.ftz`, which sm_1x implies for single precision.
    pub(super) fn flush(&mut self, ty: Type) -> bool {
        ty == F32 && (self.flag("ftz") || self.module.header.architecture < 20)
    }

    pub(super) fn check_f64(&self, ty: Type) -> Result<Type> {
        if ty == F64 && self.module.header.map_f64_to_f32 {
            return Err(Problem::unsupported(self.span, "double precision under `map_f64_to_f32`"));
        }
        Ok(ty)
    }

    /// Up to PTX 1.3 a bare instruction stands for `.approx.ftz` in f32 and for `.rn` in f64. Compilers
    /// kept writing it for a few versions more.
    fn allows_bare(&self) -> bool {
        self.module.header.version < (2, 0)
    }
}

fn float_type(d: &mut Decoder) -> Result<Type> {
    let ty = d.ty(&[F32, F64])?;
    d.check_f64(ty)
}

fn mode(d: &mut Decoder, ty: Type) -> FloatMode {
    FloatMode { rounding: d.keyword(), flush: d.flush(ty), saturate: ty == F32 && d.flag("sat") }
}

fn flush_only(d: &mut Decoder, ty: Type) -> FloatMode {
    FloatMode { flush: d.flush(ty), ..FloatMode::default() }
}

/// `add`, `sub` and `mul`
pub fn arithmetic(d: &mut Decoder, op: FloatOp) -> Result<Op> {
    let ty = float_type(d)?;
    let mode = mode(d, ty);
    d.signature(ty, &[ty, ty])?;
    Ok(Op::Float(op, mode))
}

/// `fma`, and `mad`, which every target since sm_20 runs as one, whatever it was written for.
pub fn fma(d: &mut Decoder) -> Result<Op> {
    let ty = float_type(d)?;
    let mut mode = mode(d, ty);
    if mode.rounding.is_none() && d.opcode() == "fma" {
        return Err(d.missing("a rounding, such as `.rn`"));
    }
    mode.rounding.get_or_insert(Rounding::Nearest);
    d.signature(ty, &[ty, ty, ty])?;
    Ok(Op::Float(FloatOp::Fma, mode))
}

pub fn divide(d: &mut Decoder) -> Result<Op> {
    let ty = float_type(d)?;
    let op = if ty == F32 && d.flag("full") {
        Op::Float(FloatOp::Approx(ApproxOp::DivideFull), flush_only(d, ty))
    } else {
        rounded_or_approx(d, ty, FloatOp::Divide, ApproxOp::Divide)?
    };
    d.signature(ty, &[ty, ty])?;
    Ok(op)
}

/// `rcp` and `sqrt`
pub fn root(d: &mut Decoder, rounded: FloatOp, approx: ApproxOp) -> Result<Op> {
    let ty = float_type(d)?;
    let op = rounded_or_approx(d, ty, rounded, approx)?;
    d.signature(ty, &[ty])?;
    Ok(op)
}

fn rounded_or_approx(d: &mut Decoder, ty: Type, rounded: FloatOp, approx: ApproxOp) -> Result<Op> {
    let mut mode = flush_only(d, ty);
    mode.rounding = d.keyword();
    let op = match mode.rounding {
        Some(_) => rounded,
        None if d.flag("approx") && ty == F64 => return Err(d.unsupported()),
        None if d.spelling().contains(".approx") => FloatOp::Approx(approx),
        None if !d.allows_bare() => return Err(d.missing("`.approx` or a rounding, such as `.rn`")),
        None if ty == F64 => rounded,
        None => FloatOp::Approx(approx),
    };
    Ok(Op::Float(op, mode))
}

pub fn approx(d: &mut Decoder, op: ApproxOp) -> Result<Op> {
    if op == ApproxOp::ReciprocalSqrt && d.peek_type() == Some(F64) {
        return Err(d.unsupported());
    }
    let ty = d.ty(&[F32])?;
    let mode = if op == ApproxOp::Tanh { FloatMode::default() } else { flush_only(d, ty) };
    if !d.flag("approx") && !d.allows_bare() {
        return Err(d.missing("`.approx`"));
    }
    d.signature(ty, &[ty])?;
    Ok(Op::Float(FloatOp::Approx(op), mode))
}

/// `abs` and `neg`
pub fn sign(d: &mut Decoder, op: FloatOp) -> Result<Op> {
    let ty = float_type(d)?;
    let mode = flush_only(d, ty);
    d.signature(ty, &[ty])?;
    Ok(Op::Float(op, mode))
}

/// `min` and `max`
pub fn extreme(d: &mut Decoder, op: FloatOp) -> Result<Op> {
    let ty = float_type(d)?;
    let mode = flush_only(d, ty);
    d.signature(ty, &[ty, ty])?;
    Ok(Op::Float(op, mode))
}

pub fn copysign(d: &mut Decoder) -> Result<Op> {
    let ty = float_type(d)?;
    d.signature(ty, &[ty, ty])?;
    Ok(Op::Float(FloatOp::CopySign, FloatMode::default()))
}
