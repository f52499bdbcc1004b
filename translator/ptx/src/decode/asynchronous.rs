//! `cp.async` and `mbarrier`. A copy is made at once, as the manual allows, so no wait for one is left.
//!
//! The manual's sections are "Data Movement and Conversion Instructions" and "Parallel Synchronization and
//! Communication Instructions".

use super::Decoder;
use super::memory::Qualifiers;
use crate::Type::*;
use crate::diagnostic::Result;
use crate::parse::OperandKind;
use crate::{Access, Destination, DestinationKind, MbarrierOp, Op, Order, Scope, Space};

pub fn cp(d: &mut Decoder) -> Result<Op> {
    if !d.flag("async") || d.modifiers.iter().any(|modifier| modifier.name == "bulk") {
        return Err(d.missing("`.async`"));
    }
    if d.flag("commit_group") || d.flag("wait_all") {
        return Ok(Op::Hint);
    }
    if d.flag("wait_group") {
        return d.immediate(|_| true, "a number").map(|_| Op::Hint);
    }
    if d.flag("mbarrier") && d.flag("arrive") {
        return arrive_after_copies(d);
    }
    let to = Qualifiers::take(d, &[Order::Weak]);
    let from = Qualifiers::take(d, &[Order::Weak]);
    if (to.space, from.space) != (Some(Space::Shared), Some(Space::Global)) {
        return Err(d.missing("`.shared.global`"));
    }
    let accesses = (to.address(d)?, from.address(d)?);
    let bytes = d.immediate(|bytes| matches!(bytes, 4 | 8 | 16), "4, 8 or 16")?;
    let next_type = d.operands.as_slice().first().map(|operand| match operand.kind {
        OperandKind::Register(id) | OperandKind::Negated(id) => d.module.registers[id].ty,
        _ => U32,
    });
    if next_type.is_some_and(|ty| ty.bits() == 32) {
        d.source(U32)?;
    } else {
        d.constant(U32, bytes);
    }
    if next_type == Some(Pred) {
        d.source(Pred)?;
    }
    to.skip_cache_policy(d)?;
    Ok(Op::Copy { to: accesses.0, from: accesses.1, bytes: bytes as u32 })
}

/// Without `.noinc` the pending count is raised first, so the arrival only publishes the copies.
fn arrive_after_copies(d: &mut Decoder) -> Result<Op> {
    let counts = d.flag("noinc");
    let space = d.keyword();
    let ty = d.ty(&[B64])?;
    d.results.push(Destination { ty, kind: DestinationKind::Sink });
    let (space, offset) = d.address(space)?;
    d.constant(U32, counts.into());
    let access = Access { space, offset, order: Order::Release, scope: Scope::Block };
    Ok(Op::Mbarrier(MbarrierOp::Arrive { drops: false }, access))
}

pub fn mbarrier(d: &mut Decoder) -> Result<Op> {
    let names = ["init", "inval", "arrive", "arrive_drop", "test_wait", "try_wait", "pending_count"];
    let name = d.take(|name| names.into_iter().find(|&known| known == name));
    let name = name.ok_or_else(|| d.missing("an operation, such as `.arrive`"))?;
    let by_parity = name.ends_with("wait") && d.flag("parity");
    if name.starts_with("arrive") {
        d.flag("noComplete");
    }
    // Ordering more than is asked for does no harm.
    let space = Qualifiers::take(d, &[Order::Relaxed, Order::Acquire, Order::Release]).space;
    let ty = d.ty(&[B64])?;
    let mut access = Access { space, offset: 0, order: Order::AcquireRelease, scope: Scope::Block };
    match name {
        "pending_count" => {
            return d.signature(U32, &[ty]).map(|()| Op::Mbarrier(MbarrierOp::PendingCount, access));
        }
        "init" | "inval" => {}
        _ => d.signature(if name.ends_with("wait") { Pred } else { ty }, &[])?,
    }
    (access.space, access.offset) = d.address(space)?;
    let op = match name {
        "inval" => return Ok(Op::Hint),
        "init" => d.source(U32).map(|()| MbarrierOp::Initialise)?,
        "test_wait" | "try_wait" => {
            d.source(if by_parity { U32 } else { ty })?;
            // How long it may block.
            d.source_or(U32, 0)?;
            MbarrierOp::Test { by_parity }
        }
        _ => d.source_or(U32, 1).map(|()| MbarrierOp::Arrive { drops: name == "arrive_drop" })?,
    };
    Ok(Op::Mbarrier(op, access))
}
