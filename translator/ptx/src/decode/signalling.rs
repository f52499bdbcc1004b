//! What writes to shared memory and then tells an mbarrier: `st.async`, `red.async` and `clusterlaunchcontrol`.
//!
//! The manual's sections are "Data Movement and Conversion Instructions" and "Parallel Synchronization and
//! Communication Instructions".

use super::{Decoder, mbarrier, memory};
use crate::Type::*;
use crate::diagnostic::Result;
use crate::{
    Access, AsyncOp, AtomicOp, Destination, DestinationKind, Op, Order, Scope, SignallingStore, Space, Type,
};

const COMPLETION: &str = "mbarrier::complete_tx::bytes";

/// The modifiers after `st.async`. With `.release`, it is `st` to global memory.
pub fn store(d: &mut Decoder) -> Result<Op> {
    if d.has("release") {
        return memory::store(d);
    }
    d.flag("weak");
    d.require(COMPLETION)?;
    let lanes = d.one_of(&[("v2", 2), ("v4", 4)]).unwrap_or(1);
    let ty = d.ty(match lanes {
        1 => &[B32, B64, B128, U32, U64, S32, S64, F32, F64],
        2 => &[B32, B64, U32, U64, S32, S64, F32, F64],
        _ => &[B32, U32, S32, F32],
    })?;
    operands(d, ty, lanes, None)
}

/// The modifiers after `red.async`. With `.release`, it is `red` in global memory.
pub fn reduce(d: &mut Decoder) -> Result<Op> {
    use AtomicOp::*;
    if d.has("release") {
        return reduce_in_global_memory(d);
    }
    d.require("relaxed")?;
    d.require("cluster")?;
    d.flag(COMPLETION);
    let (op, types): (_, &[_]) = match d.keyword() {
        Some(op @ (Increment | Decrement)) => (op, &[U32]),
        Some(op @ (Minimum | Maximum)) => (op, &[U32, S32]),
        Some(op @ (And | Or | Xor)) => (op, &[B32]),
        Some(Add) => (Add, &[U32, S32, U64]),
        Some(AddKeepingSubnormals | Exchange | CompareExchange) | None => {
            return Err(d.missing("an operation, such as `.add`"));
        }
    };
    let ty = d.ty(types)?;
    operands(d, ty, 1, Some(op))
}

fn reduce_in_global_memory(d: &mut Decoder) -> Result<Op> {
    d.flag("mmio");
    d.require("release")?;
    let scope = d.one_of(&[("gpu", Scope::Device), ("sys", Scope::Device)]);
    let scope = scope.ok_or_else(|| d.missing("`.gpu` or `.sys`"))?;
    let space = d.flag("global").then_some(Space::Global);
    d.require("add")?;
    let ty = d.ty(&[U32, S32, U64, S64])?;
    d.results.push(Destination { ty, kind: DestinationKind::Sink });
    let access = Access { scope, ..target(d, space, Order::Release)? };
    d.source(ty)?;
    Ok(Op::Atomic(AtomicOp::Add, access))
}

fn operands(d: &mut Decoder, ty: Type, lanes: usize, reduction: Option<AtomicOp>) -> Result<Op> {
    let space = d.flag("shared::cluster").then_some(Space::Cluster);
    let to = target(d, space, if reduction.is_some() { Order::Relaxed } else { Order::Weak })?;
    let values = d.next()?;
    let mbarrier = mbarrier::object(d, space)?;
    let (items, item_type) = d.lanes(&values, ty, lanes)?;
    items.iter().try_for_each(|item| d.push_source(item, item_type))?;
    Ok(Op::Async(AsyncOp::Store(SignallingStore { to, mbarrier, reduction, reaches_all: false })))
}

fn target(d: &mut Decoder, space: Option<Space>, order: Order) -> Result<Access> {
    let (space, offset) = d.address(space)?;
    Ok(Access { space, offset, order, scope: Scope::Cluster })
}

/// Vulkan cannot take back a workgroup, so every attempt to cancel a cluster fails, and each does its own work.
pub fn clusterlaunchcontrol(d: &mut Decoder) -> Result<Op> {
    if d.flag("try_cancel") {
        return try_cancel(d);
    }
    d.require("query_cancel")?;
    let queries = [
        ("is_canceled", (Pred, 1)),
        ("get_first_ctaid", (B32, 4)),
        ("get_first_ctaid::x", (B32, 1)),
        ("get_first_ctaid::y", (B32, 1)),
        ("get_first_ctaid::z", (B32, 1)),
    ];
    let (ty, lanes) = d.one_of(&queries).ok_or_else(|| d.missing("`.is_canceled` or `.get_first_ctaid`"))?;
    if lanes > 1 {
        d.require("v4")?;
    }
    d.ty(&[ty])?;
    d.ty(&[B128])?;
    d.results(ty, lanes, false)?;
    let response = d.next()?;
    d.lanes(&response, B128, 1)?;
    (0..lanes).for_each(|_| d.constant(ty, 0));
    Ok(Op::Move)
}

fn try_cancel(d: &mut Decoder) -> Result<Op> {
    d.require("async")?;
    d.require(COMPLETION)?;
    d.ty(&[B128])?;
    let reaches_all = d.flag("multicast::cluster::all");
    let space = d.flag("shared::cta").then_some(Space::Shared);
    let to = target(d, space, Order::Weak)?;
    let mbarrier = mbarrier::object(d, space)?;
    // The response.
    (0..4).for_each(|_| d.constant(B32, 0));
    Ok(Op::Async(AsyncOp::Store(SignallingStore { to, mbarrier, reduction: None, reaches_all })))
}
