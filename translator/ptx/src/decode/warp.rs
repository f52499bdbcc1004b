//! Barriers and warp instructions.
//!
//! The manual's sections are "Parallel Synchronization and Communication Instructions", and "Data Movement and
//! Conversion Instructions" for `shfl`.

use super::Decoder;
use crate::Type::*;
use crate::diagnostic::{Problem, Result};
use crate::{AtomicOp, BarrierOp, Op, SourceKind, VoteMode, WarpOp};

/// `bar` and `barrier`
pub fn barrier(d: &mut Decoder) -> Result<Op> {
    if d.flag("warp") {
        return finish(d, WarpOp::Sync, |_| Ok(()));
    }
    if d.opcode() == "barrier" && d.flag("cluster") {
        return super::cluster::barrier(d);
    }
    d.flag("cta");
    let aligned = d.flag("aligned") || d.opcode() == "bar" || d.module.header.architecture < 70;
    let kinds: &[_] = match d.flag("red") {
        true => &[("popc", BarrierOp::Count), ("and", BarrierOp::All), ("or", BarrierOp::Any)],
        false => &[("sync", BarrierOp::Sync), ("arrive", BarrierOp::Arrive)],
    };
    let op = d.one_of(kinds).ok_or_else(|| d.missing(&format!("`.{}` or `.{}`", kinds[0].0, kinds[1].0)))?;
    let reduces = !matches!(op, BarrierOp::Sync | BarrierOp::Arrive);
    if reduces {
        let ty = d.ty(&[if op == BarrierOp::Count { U32 } else { Pred }])?;
        d.signature(ty, &[])?;
    }
    d.source(U32)?;
    let counted = op == BarrierOp::Arrive || d.operands.len() > usize::from(reduces);
    [(counted, U32), (reduces, Pred)]
        .into_iter()
        .filter(|taken| taken.0)
        .try_for_each(|(_, ty)| d.source(ty))?;
    match d.sources[0].kind {
        SourceKind::Immediate(16..) => Err(Problem::invalid(d.span, "barriers are numbered from 0 to 15")),
        _ => Ok(Op::Barrier { op, counted, aligned }),
    }
}

/// Takes the operands, and after them the member mask that goes with `.sync`. Only `shfl` and `vote` may lack it.
fn finish(d: &mut Decoder, op: WarpOp, operands: impl FnOnce(&mut Decoder) -> Result<()>) -> Result<Op> {
    let masked = d.flag("sync");
    if !masked && !matches!(op, WarpOp::Shuffle(_) | WarpOp::Vote(_)) {
        return Err(d.missing("`.sync`"));
    }
    operands(d)?;
    if masked {
        d.source(B32)?;
    }
    Ok(Op::Warp { op, masked })
}

pub fn shfl(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&[B32])?;
    let mode = d.keyword().ok_or_else(|| d.missing("a mode, such as `.idx`"))?;
    finish(d, WarpOp::Shuffle(mode), |d| {
        d.results(ty, 1, true)?;
        (0..3).try_for_each(|_| d.source(ty))
    })
}

pub fn vote(d: &mut Decoder) -> Result<Op> {
    let mode = d.keyword().ok_or_else(|| d.missing("a mode, such as `.any`"))?;
    let ty = d.ty(&[if mode == VoteMode::Ballot { B32 } else { Pred }])?;
    finish(d, WarpOp::Vote(mode), |d| d.signature(ty, &[Pred]))
}

pub fn activemask(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&[B32])?;
    d.signature(ty, &[])?;
    d.constant(Pred, 1);
    Ok(Op::Warp { op: WarpOp::Vote(VoteMode::Ballot), masked: false })
}

pub fn matching(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&[B32, B64])?;
    let op = d.one_of(&[("any", WarpOp::MatchAny), ("all", WarpOp::MatchAll)]);
    let op = op.ok_or_else(|| d.missing("`.any` or `.all`"))?;
    finish(d, op, |d| d.results(B32, 1, op == WarpOp::MatchAll).and_then(|()| d.source(ty)))
}

pub fn redux(d: &mut Decoder) -> Result<Op> {
    use AtomicOp::*;
    let ty = d.ty(&[U32, S32, B32, F32])?;
    let ops: &[_] = match ty {
        B32 => &[("and", And), ("or", Or), ("xor", Xor)],
        F32 => &[("min", Minimum), ("max", Maximum)],
        _ => &[("add", Add), ("min", Minimum), ("max", Maximum)],
    };
    let op = d.one_of(ops).ok_or_else(|| d.missing(&format!("an operation, such as `.{}`", ops[0].0)))?;
    let op = match ty {
        F32 => WarpOp::FloatExtreme {
            is_maximum: op == Maximum,
            absolute: d.flag("abs"),
            propagate_nan: d.flag("NaN"),
        },
        _ => WarpOp::Reduce(op),
    };
    finish(d, op, |d| d.signature(ty, &[ty]))
}

pub fn elect(d: &mut Decoder) -> Result<Op> {
    finish(d, WarpOp::Elect, |d| d.results(B32, 1, true))
}
