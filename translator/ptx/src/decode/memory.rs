//! Loads, stores, atomics, fences, address conversions and the stack.
//!
//! The manual's sections are "Data Movement and Conversion Instructions", "Parallel Synchronization and
//! Communication Instructions" and "Stack Manipulation Instructions".

use smallvec::{SmallVec, smallvec};

use super::{Decoder, asynchronous, hints};
use crate::Type::*;
use crate::diagnostic::{Problem, Result};
use crate::parse::{Operand, OperandKind};
use crate::{
    Access, AtomicOp, Destination, DestinationKind, Instruction, Keyword, Op, Order, Scope, SourceKind,
    Space, Type,
};

const TYPES: [Type; 17] =
    [B8, B16, B32, B64, B128, U8, U16, U32, U64, S8, S16, S32, S64, F16, F16x2, F32, F64];

/// The modifiers that loads, stores and atomics share.
pub struct Qualifiers {
    pub space: Option<Space>,
    order: Order,
    scope: Scope,
    has_cache_policy: bool,
}

impl Qualifiers {
    /// The first of `orders` is the default.
    pub fn take(d: &mut Decoder, orders: &[Order]) -> Qualifiers {
        let order =
            d.take(|name| Order::from_name(name).filter(|order| orders.contains(order))).unwrap_or(orders[0]);
        let order = if order == Order::Weak && d.opcode() == "ld" && d.flag("proxy::readonly") {
            Order::ReadOnly
        } else {
            order
        };
        // Like a volatile access, one to a device's registers is never merged or removed.
        let is_mmio = matches!(d.opcode(), "ld" | "st") && d.flag("mmio");
        let order = if order == Order::Relaxed && is_mmio { Order::Volatile } else { order };
        let scope = if order.is_strong() { d.keyword() } else { None };
        let space = d.keyword();
        let has_cache_policy =
            matches!(d.opcode(), "ld" | "st" | "atom" | "red" | "cp") && d.flag("L2::cache_hint");
        Qualifiers { space, order, scope: scope.unwrap_or(Scope::Device), has_cache_policy }
    }

    pub fn address(&self, d: &mut Decoder) -> Result<Access> {
        let (space, offset) = d.address(self.space)?;
        Ok(Access { space, offset, order: self.order, scope: self.scope })
    }

    pub fn skip_cache_policy(&self, d: &mut Decoder) -> Result<()> {
        if self.has_cache_policy
            && let Some(policy) = d.operands.next()
        {
            d.typed_source(&policy, B64)?;
        }
        Ok(())
    }
}

pub fn lanes(d: &mut Decoder) -> usize {
    d.one_of(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1)
}

fn refuse_wide_atomic(d: &Decoder, ty: Type, order: Order) -> Result<()> {
    if ty == B128 && order.is_strong() && order != Order::Volatile {
        return Err(d.unsupported().help("Vulkan has no atomics of 128 bits"));
    }
    Ok(())
}

/// `ld` and `ldu`
pub fn load(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&TYPES)?;
    let lanes = lanes(d);
    let qualifiers = if d.opcode() == "ldu" {
        Qualifiers::take(d, &[Order::Weak])
    } else {
        hints::skip_caching(d, hints::LOAD_OPERATORS);
        hints::skip(d, hints::PREFETCH_SIZES);
        Qualifiers::take(d, &[Order::Weak, Order::ReadOnly, Order::Volatile, Order::Relaxed, Order::Acquire])
    };
    refuse_wide_atomic(d, ty, qualifiers.order)?;
    let results = d.next()?;
    let access = qualifiers.address(d)?;
    let (items, item_type) = accessed(d, &results, ty, lanes)?;
    items.iter().try_for_each(|item| d.push_result(item, item_type))?;
    qualifiers.skip_cache_policy(d)?;
    Ok(Op::Load(access))
}

pub fn store(d: &mut Decoder) -> Result<Op> {
    if d.flag("bulk") {
        return clear(d);
    }
    let ty = d.ty(&TYPES)?;
    let lanes = lanes(d);
    hints::skip_caching(d, hints::STORE_OPERATORS);
    let qualifiers = Qualifiers::take(d, &[Order::Weak, Order::Volatile, Order::Relaxed, Order::Release]);
    refuse_wide_atomic(d, ty, qualifiers.order)?;
    let access = qualifiers.address(d)?;
    if access.space == Some(Space::Const) {
        return Err(Problem::invalid(d.span, "constant memory cannot be written"));
    }
    let values = d.next()?;
    let (items, item_type) = accessed(d, &values, ty, lanes)?;
    for (index, item) in items.iter().enumerate() {
        if d.skipped.contains(&index) { d.constant(item_type, 0) } else { d.push_source(item, item_type)? }
    }
    qualifiers.skip_cache_policy(d)?;
    Ok(Op::Store(access))
}

/// The items of what a load or a store moves, and their type. A register may be wider than a lane, but not than a piece
/// of one.
fn accessed<'o>(
    d: &mut Decoder,
    operand: &'o Operand,
    ty: Type,
    lanes: usize,
) -> Result<(&'o [Operand], Type)> {
    d.wide_registers = true;
    let (items, item_type) = d.lanes(operand, ty, lanes)?;
    d.wide_registers = items.len() == lanes;
    d.skipped = gaps(items, ty);
    Ok((items, item_type))
}

/// `st.bulk`
fn clear(d: &mut Decoder) -> Result<Op> {
    let access = Qualifiers::take(d, &[Order::Weak]).address(d)?;
    if !matches!(access.space, None | Some(Space::Shared)) {
        return Err(Problem::invalid(d.span, "`st.bulk` works on shared memory only"));
    }
    let size = d.next()?;
    d.push_source(&size, d.address_type(&size))?;
    d.immediate(|value| value == 0, "0")?;
    Ok(Op::Clear(access))
}

/// The places of `_` in a vector of 256 bits, which alone leaves such elements out of the access.
fn gaps(items: &[Operand], ty: Type) -> Vec<usize> {
    let is_gap = |&index: &usize| matches!(items[index].kind, OperandKind::Sink);
    if ty != B128 && ty.bits() as usize * items.len() == 256 {
        (0..items.len()).filter(is_gap).collect()
    } else {
        Vec::new()
    }
}

/// A load or a store for each element of a vector that is not skipped.
pub fn split(whole: &Instruction, skipped: &[usize]) -> SmallVec<[Instruction; 1]> {
    let base = whole.sources[0];
    let element = |index: usize| {
        let moved = |access: Access, ty: Type| Access {
            offset: access.offset.wrapping_add(index as i64 * ty.bytes() as i64),
            ..access
        };
        let (op, results, sources) = match whole.op {
            Op::Load(access) => (
                Op::Load(moved(access, whole.results[index].ty)),
                smallvec![whole.results[index]],
                smallvec![base],
            ),
            Op::Store(access) => {
                let value = whole.sources[1 + index];
                (Op::Store(moved(access, value.ty)), SmallVec::new(), smallvec![base, value])
            }
            _ => unreachable!("only loads and stores have gaps"),
        };
        Instruction { op, results, sources, ..*whole }
    };
    let count = whole.results.len().max(whole.sources.len() - 1);
    let mut parts: SmallVec<[Instruction; 1]> =
        (0..count).filter(|index| !skipped.contains(index)).map(element).collect();
    // A load that overwrites the address comes last.
    parts.sort_by_key(|part| {
        let written = part.results.first().map(|result| result.kind);
        matches!((written, base.kind), (Some(DestinationKind::Register(a)), SourceKind::Register(b)) if a == b)
    });
    parts
}

/// `atom` and `red`
pub fn atomic(d: &mut Decoder) -> Result<Op> {
    let qualifiers =
        Qualifiers::take(d, &[Order::Relaxed, Order::Acquire, Order::Release, Order::AcquireRelease]);
    let lanes = lanes(d);
    let keeps_subnormals = d.flag("noftz");
    let op = d.keyword().ok_or_else(|| d.missing("an operation, such as `.add`"))?;
    let is_single = d.peek_type() == Some(F32);
    let op = if op == AtomicOp::Add && keeps_subnormals && is_single {
        AtomicOp::AddKeepingSubnormals
    } else {
        op
    };
    let ty = d.ty(match op {
        AtomicOp::AddKeepingSubnormals => &[F32],
        AtomicOp::Add if keeps_subnormals => &[F16, F16x2, Bf16, Bf16x2],
        AtomicOp::Minimum | AtomicOp::Maximum if keeps_subnormals && lanes > 1 => &[F16, F16x2, Bf16, Bf16x2],
        _ if keeps_subnormals => {
            return Err(Problem::invalid(d.span, format!("`.noftz` does not suit `{}`", d.spelling())));
        }
        AtomicOp::Add => &[U32, S32, U64, F32, F64],
        AtomicOp::Minimum | AtomicOp::Maximum => &[U32, S32, U64, S64],
        AtomicOp::Increment | AtomicOp::Decrement => &[U32],
        AtomicOp::CompareExchange => &[B16, B32, B64, B128],
        AtomicOp::Exchange => &[B32, B64, B128],
        AtomicOp::And | AtomicOp::Or | AtomicOp::Xor => &[B32, B64],
    })?;
    refuse_wide_atomic(d, ty, qualifiers.order)?;
    if lanes > 1 && (ty.format().is_none() || ty == F64) {
        return Err(Problem::invalid(d.span, "only atomics on floats of 16 or 32 bits take vectors"));
    }
    if d.opcode() == "atom" {
        d.results(ty, lanes, false)?;
    } else {
        d.results.resize(lanes, Destination { ty, kind: DestinationKind::Sink });
    }
    let access = qualifiers.address(d)?;
    if !matches!(access.space, None | Some(Space::Global | Space::Shared | Space::Cluster)) {
        return Err(Problem::invalid(d.span, "atomics work on global and shared memory only"));
    }
    d.vector(ty, lanes)?;
    if op == AtomicOp::CompareExchange {
        d.source(ty)?;
    }
    qualifiers.skip_cache_policy(d)?;
    Ok(Op::Atomic(op, access))
}

/// `alloca`, `stacksave` and `stackrestore`
pub fn stack(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&[U32, U64])?;
    match d.opcode() {
        "stacksave" => d.signature(ty, &[]).map(|()| Op::StackSave),
        "stackrestore" => d.source(ty).map(|()| Op::StackRestore),
        _ => {
            d.signature(ty, &[ty])?;
            let is_alignment = |align: u64| align.is_power_of_two() && align <= 1 << 23;
            let align = if d.operands.len() > 0 { d.immediate(is_alignment, "an alignment")? } else { 8 };
            Ok(Op::Allocate { align })
        }
    }
}

pub fn cvta(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&[U32, U64])?;
    let to_space = d.flag("to");
    let space = d.keyword().ok_or_else(|| d.missing("a state space"))?;
    d.signature(ty, &[ty])?;
    Ok(if to_space { Op::FromGeneric(space) } else { Op::ToGeneric(space) })
}

pub fn isspacep(d: &mut Decoder) -> Result<Op> {
    let space = d.keyword().ok_or_else(|| d.missing("a state space"))?;
    d.signature(Pred, &[])?;
    let address = d.next()?;
    d.push_source(&address, d.address_type(&address))?;
    Ok(Op::IsSpace(space))
}

pub fn membar(d: &mut Decoder) -> Result<Op> {
    if d.flag("proxy") {
        return asynchronous::proxy_fence(d);
    }
    let scope = d.keyword().ok_or_else(|| d.missing("`.cta`, `.gl` or `.sys`"))?;
    Ok(Op::Fence { scope, order: Order::AcquireRelease, sequential: d.module.header.architecture >= 70 })
}

pub fn fence(d: &mut Decoder) -> Result<Op> {
    if d.flag("proxy") {
        return asynchronous::proxy_fence(d);
    }
    let one_way = d.one_of(&[("acquire", Order::Acquire), ("release", Order::Release)]);
    let sequential = match one_way {
        Some(order) => {
            asynchronous::restriction(d, order.acquires());
            false
        }
        None => d.one_of(&[("sc", true), ("acq_rel", false)]).unwrap_or(false),
    };
    let scope = d.keyword().ok_or_else(|| d.missing("a scope, such as `.gpu`"))?;
    Ok(Op::Fence { scope, order: one_way.unwrap_or(Order::AcquireRelease), sequential })
}
