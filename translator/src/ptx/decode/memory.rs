//! Loads, stores, atomics, fences, address conversions and texture reads.

use super::Decoder;
use crate::diagnostic::{Problem, Result};
use crate::ptx::Type::*;
use crate::ptx::parse::OperandKind;
use crate::ptx::{Access, AtomicOp, Destination, DestinationKind, Keyword, Op, Order, Scope, Space, Type};

const TYPES: [Type; 16] = [B8, B16, B32, B64, U8, U16, U32, U64, S8, S16, S32, S64, F16, F16x2, F32, F64];

/// Advice to caches, which changes no result.
const HINTS: [&str; 19] = [
    "ca",
    "cg",
    "cs",
    "lu",
    "cv",
    "wb",
    "wt",
    "L1",
    "L2",
    "L1::evict_normal",
    "L1::evict_unchanged",
    "L1::evict_first",
    "L1::evict_last",
    "L1::no_allocate",
    "L2::evict_normal",
    "L2::evict_first",
    "L2::evict_last",
    "L2::64B",
    "L2::128B",
];

/// The modifiers that loads, stores and atomics share.
struct Qualifiers {
    space: Option<Space>,
    order: Order,
    scope: Scope,
    has_cache_policy: bool,
}

impl Qualifiers {
    /// The first of `orders` is the default.
    fn take(d: &mut Decoder, orders: &[Order]) -> Qualifiers {
        let order =
            d.take(|name| Order::from_name(name).filter(|order| orders.contains(order))).unwrap_or(orders[0]);
        let scope = if order.is_strong() { d.keyword() } else { None };
        d.modifiers.retain(|modifier| !HINTS.contains(&modifier.name) && modifier.name != "L2::256B");
        let (space, has_cache_policy) = (d.keyword(), d.flag("L2::cache_hint"));
        Qualifiers { space, order, scope: scope.unwrap_or(Scope::Device), has_cache_policy }
    }

    fn address(&self, d: &mut Decoder) -> Result<Access> {
        let (space, offset) = d.address(self.space)?;
        Ok(Access { space, offset, order: self.order, scope: self.scope })
    }

    fn skip_cache_policy(&self, d: &mut Decoder) -> Result<()> {
        if self.has_cache_policy
            && let Some(policy) = d.operands.next()
        {
            d.typed_source(&policy, B64)?;
        }
        Ok(())
    }
}

fn lanes(d: &mut Decoder) -> usize {
    d.one_of(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1)
}

/// `ld` and `ldu`
pub fn load(d: &mut Decoder) -> Result<Op> {
    let (ty, lanes) = (d.ty(&TYPES)?, lanes(d));
    let orders = [Order::Weak, Order::ReadOnly, Order::Volatile, Order::Relaxed, Order::Acquire];
    let qualifiers = Qualifiers::take(d, &orders);
    let results = d.next()?;
    let access = qualifiers.address(d)?;
    d.wide_registers = true;
    let (items, item_type) = d.lanes(&results, ty, lanes)?;
    items.iter().try_for_each(|item| d.push_result(item, item_type))?;
    qualifiers.skip_cache_policy(d)?;
    Ok(Op::Load(access))
}

pub fn store(d: &mut Decoder) -> Result<Op> {
    let (ty, lanes) = (d.ty(&TYPES)?, lanes(d));
    let qualifiers = Qualifiers::take(d, &[Order::Weak, Order::Volatile, Order::Relaxed, Order::Release]);
    let access = qualifiers.address(d)?;
    if access.space == Some(Space::Const) {
        return Err(Problem::invalid(d.span, "constant memory cannot be written"));
    }
    d.wide_registers = true;
    let values = d.next()?;
    let (items, item_type) = d.lanes(&values, ty, lanes)?;
    items.iter().try_for_each(|item| d.push_source(item, item_type))?;
    qualifiers.skip_cache_policy(d)?;
    Ok(Op::Store(access))
}

/// `atom` and `red`
pub fn atomic(d: &mut Decoder) -> Result<Op> {
    let qualifiers =
        Qualifiers::take(d, &[Order::Relaxed, Order::Acquire, Order::Release, Order::AcquireRelease]);
    if lanes(d) > 1 {
        return Err(d.unsupported());
    }
    let op = d.keyword().ok_or_else(|| d.missing("an operation, such as `.add`"))?;
    let ty = d.ty(match op {
        AtomicOp::Add => &[U32, S32, U64, S64, F32, F64],
        AtomicOp::Minimum | AtomicOp::Maximum => &[U32, S32, U64, S64],
        AtomicOp::Increment | AtomicOp::Decrement => &[U32],
        AtomicOp::CompareExchange => &[B16, B32, B64, U32, S32, U64, S64],
        _ => &[B32, B64, U32, S32, U64, S64],
    })?;
    if d.opcode() == "atom" {
        d.signature(ty, &[])?;
    } else {
        d.results.push(Destination { ty, kind: DestinationKind::Sink });
    }
    let access = qualifiers.address(d)?;
    if !matches!(access.space, None | Some(Space::Global | Space::Shared)) {
        return Err(Problem::invalid(d.span, "atomics work on global and shared memory only"));
    }
    d.source(ty)?;
    if op == AtomicOp::CompareExchange {
        d.source(ty)?;
    }
    qualifiers.skip_cache_policy(d)?;
    Ok(Op::Atomic(op, access))
}

pub fn prefetch(d: &mut Decoder) -> Result<Op> {
    Qualifiers::take(d, &[Order::Weak]).address(d)?;
    Ok(Op::Hint)
}

pub fn cvta(d: &mut Decoder) -> Result<Op> {
    let (ty, to_space) = (d.ty(&[U32, U64])?, d.flag("to"));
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
    let scope = d.keyword().ok_or_else(|| d.missing("`.cta`, `.gl` or `.sys`"))?;
    Ok(Op::Fence { scope, sequential: d.module.header.architecture >= 70 })
}

pub fn fence(d: &mut Decoder) -> Result<Op> {
    let sequential = d.one_of(&[("sc", true), ("acq_rel", false), ("acquire", false), ("release", false)]);
    let scope = d.keyword().ok_or_else(|| d.missing("a scope, such as `.gpu`"))?;
    Ok(Op::Fence { scope, sequential: sequential.unwrap_or(false) })
}

pub fn tex(d: &mut Decoder) -> Result<Op> {
    let (ty, coordinate) = (d.ty(&[U32, S32, F32])?, d.ty(&[S32, F32])?);
    d.flag("base");
    let (is_vector, dimensions) = (d.flag("v4"), d.one_of(&[("1d", 1), ("2d", 2)]));
    let dimensions =
        dimensions.filter(|_| is_vector).ok_or_else(|| d.missing("`.1d` or `.2d`, and `.v4`"))?;
    let (results, address) = (d.next()?, d.next()?);
    if matches!(results.kind, OperandKind::Pair(_)) || d.operands.len() > 0 {
        return Err(Problem::unsupported(d.span, "`tex` with a residency result, an offset or a depth"));
    }
    let (items, item_type) = d.lanes(&results, ty, 4)?;
    items.iter().try_for_each(|item| d.push_result(item, item_type))?;

    let (handles, coordinates) = match &address.kind {
        OperandKind::Address(parts, 0) if matches!(parts.len(), 2 | 3) => parts.split_at(parts.len() - 1),
        _ => return Err(d.expected(&address, "`[texture, {coordinates}]`")),
    };
    handles.iter().try_for_each(|handle| d.push_source(handle, d.address_type(handle)))?;
    // Old compilers always write four coordinates.
    let used = match &coordinates[0].kind {
        OperandKind::Vector(items) => items.get(..dimensions),
        _ => coordinates.get(..dimensions),
    };
    let used = used.ok_or_else(|| d.expected(&coordinates[0], &format!("{dimensions} coordinates")))?;
    used.iter().try_for_each(|item| d.push_source(item, coordinate))?;
    Ok(Op::Texture { has_sampler: handles.len() == 2 })
}
