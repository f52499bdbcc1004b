//! `cp.async`, and the fences between proxies.
//!
//! The manual's sections are "Data Movement and Conversion Instructions" and "Parallel Synchronization and
//! Communication Instructions".

use super::memory::Qualifiers;
use super::{Decoder, bulk, hints, mbarrier, tensor_map};
use crate::Type::*;
use crate::diagnostic::Result;
use crate::parse::OperandKind;
use crate::{AsyncOp, Op, Order, Queue, Space};

pub fn cp(d: &mut Decoder) -> Result<Op> {
    let reduces = d.flag("reduce");
    if !d.flag("async") {
        return Err(d.missing("`.async`"));
    }
    if d.flag("bulk") {
        return bulk::bulk(d, reduces);
    }
    if reduces {
        return Err(d.missing("`.bulk`"));
    }
    if d.flag("commit_group") {
        return Ok(Op::Async(AsyncOp::Commit(Queue::Copies)));
    }
    if d.flag("wait_all") {
        return Ok(Op::Async(AsyncOp::Wait { queue: Queue::Copies, pending: 0, commits: true }));
    }
    if d.flag("wait_group") {
        return wait_group(d, Queue::Copies);
    }
    if d.flag("mbarrier") && d.flag("arrive") {
        return mbarrier::arrive_after_copies(d);
    }
    let bypasses_l1 = d.one_of(&[("ca", false), ("cg", true)]);
    hints::skip(d, hints::PREFETCH_SIZES);
    let to = Qualifiers::take(d, &[Order::Weak]);
    let from = Qualifiers::take(d, &[Order::Weak]);
    if (to.space, from.space) != (Some(Space::Shared), Some(Space::Global)) {
        return Err(d.missing("`.shared.global`"));
    }
    let bypasses_l1 = bypasses_l1.ok_or_else(|| d.missing("`.ca` or `.cg`"))?;
    let accesses = (to.address(d)?, from.address(d)?);
    let bytes = if bypasses_l1 {
        d.immediate(|bytes| bytes == 16, "16")?
    } else {
        d.immediate(|bytes| matches!(bytes, 4 | 8 | 16), "4, 8 or 16")?
    };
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

/// Takes the number of groups that may stay pending.
pub fn wait_group(d: &mut Decoder, queue: Queue) -> Result<Op> {
    let pending = d.immediate(|_| true, "a number")? as u32;
    Ok(Op::Async(AsyncOp::Wait { queue, pending, commits: false }))
}

/// `fence.proxy` and `membar.proxy`. All accesses go through one proxy here, so only what a fence orders between threads is
/// left of it.
pub fn proxy_fence(d: &mut Decoder) -> Result<Op> {
    if d.modifiers.iter().any(|modifier| modifier.name.contains("fabric")) {
        return Err(d.unsupported().help("there is no fabric between devices"));
    }
    if d.flag("alias") {
        return Ok(Op::Hint);
    }
    if d.flag("async") {
        mbarrier::space(d).or_else(|| d.one_of(&[("global", Space::Global)]));
        return Ok(Op::Async(AsyncOp::ProxyFence));
    }
    let is_for_maps = d.one_of(&[("tensormap::generic", true), ("async::generic", false)]);
    let is_for_maps = is_for_maps.ok_or_else(|| d.missing("a proxy, such as `.async`"))?;
    let acquires = d.one_of(&[("acquire", true), ("release", false)]);
    let acquires = acquires.ok_or_else(|| d.missing("`.acquire` or `.release`"))?;
    if !is_for_maps && !restriction(d, acquires) {
        return Err(d.missing("`.sync_restrict`"));
    }
    let scope = d.keyword().ok_or_else(|| d.missing("a scope, such as `.gpu`"))?;
    if is_for_maps && acquires {
        d.address(None)?;
        tensor_map::size(d)?;
    }
    Ok(Op::Fence { scope, order: Order::AcquireRelease, sequential: false })
}

/// Takes what lets a fence that only acquires, or only releases, order less. It orders everything all the same.
pub fn restriction(d: &mut Decoder, acquires: bool) -> bool {
    if acquires {
        d.flag("sync_restrict::shared::cluster")
    } else {
        d.flag("sync_restrict::shared::cta") || d.flag("mbarrier_init")
    }
}
