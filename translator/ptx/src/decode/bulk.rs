//! `cp.async.bulk` and `cp.reduce.async.bulk`, of bytes and of tensors.
//!
//! The manual's section is "Data Movement and Conversion Instructions: Asynchronous copy".

use ptxvk_abi::tensor_map::CHUNK_BYTES;

use super::{Decoder, asynchronous, mbarrier};
use crate::Type::*;
use crate::diagnostic::{Problem, Result};
use crate::parse::{Operand, OperandKind};
use crate::{
    Access, AsyncOp, AtomicOp, BulkCopy, Extent, Keyword, Op, Order, Queue, Scope, SourceKind, Space, Type,
    WHOLE_CHUNK,
};

/// The modifiers that are refused, by how they start, with the reason.
const REFUSED: &[(&str, &str)] = &[
    ("im2col", "only the tiled modes are translated"),
    ("override::", "change the map with `tensormap.replace`"),
    ("mbarrier::report::validity", "copies do not inspect their data"),
    ("ignore_oob", "pad the allocation to a multiple of 16 bytes"),
    ("b128", "Vulkan has no atomics of 128 bits"),
];

/// The modifiers after `cp.async.bulk`.
pub fn bulk(d: &mut Decoder, reduces: bool) -> Result<Op> {
    refuse_modifiers(d)?;
    if !reduces {
        if d.flag("commit_group") {
            return Ok(Op::Async(AsyncOp::Commit(Queue::Bulk)));
        }
        if d.flag("wait_group") {
            let queue = if d.flag("read") { Queue::BulkReads } else { Queue::Bulk };
            return asynchronous::wait_group(d, queue);
        }
        if d.flag("prefetch") {
            return prefetch(d);
        }
    }
    copy(d, reduces)
}

fn refuse_modifiers(d: &Decoder) -> Result<()> {
    for modifier in &d.modifiers {
        if let Some((_, reason)) = REFUSED.iter().find(|(start, _)| modifier.name.starts_with(start)) {
            let what = format_args!("`.{}` in `{}`", modifier.name, d.spelling());
            return Err(Problem::unsupported(modifier.span, what).help(*reason));
        }
    }
    Ok(())
}

fn copy(d: &mut Decoder, reduces: bool) -> Result<Op> {
    let [to, from] = spaces(d)?;
    let is_load = to != Space::Global;
    let tensor = Tensor::take(d, if is_load { "tile::gather4" } else { "tile::scatter4" })?;
    let is_possible = match (to, from) {
        (Space::Shared | Space::Cluster, Space::Global) => !reduces,
        (Space::Cluster, Space::Shared) => tensor.is_none(),
        (Space::Global, Space::Shared) => true,
        _ => false,
    };
    if !is_possible || (reduces && tensor.is_some_and(|tensor| tensor.extent == Extent::FourRows)) {
        return Err(Problem::invalid(d.span, format!("there is no copy of the form `{}`", d.spelling())));
    }
    let completion = if is_load { "mbarrier::complete_tx::bytes" } else { "bulk_group" };
    d.require(completion)?;
    if is_load {
        d.flag("mbarrier::report::disabled");
    }
    let groups = [("cta_group::1", false), ("cta_group::2", true)];
    let is_paired = is_load && tensor.is_some() && d.one_of(&groups) == Some(true);
    let ranks = if (to, from) == (Space::Cluster, Space::Global) { mbarrier::multicast(d) } else { None };
    let reduction = reduces.then(|| reduction(d)).transpose()?;
    let extent = match (tensor, reduction) {
        (Some(tensor), _) => tensor.extent,
        (None, Some(op)) => Extent::Bytes(reduced_type(d, op, to)?),
        (None, None) => {
            d.flag("weak");
            Extent::Bytes(B8)
        }
    };
    let has_mask = extent == Extent::Bytes(B8) && !is_load && d.flag("cp_mask");
    let has_cache_policy = d.flag("L2::cache_hint");

    let mut extent_operands = Vec::new();
    let mut address = |d: &mut Decoder, space: Space| match tensor {
        Some(tensor) if space == Space::Global => tensor.map(d, &mut extent_operands),
        _ => plain_address(d, Some(space)),
    };
    let mut to = address(d, to)?;
    let from = address(d, from)?;
    if reduces {
        to.order = Order::Relaxed;
    }
    if tensor.is_none() {
        extent_operands.push(d.next()?);
    }
    // The extent comes last among the sources, whose number then varies only at the end.
    let signalled_space = if is_paired { Some(Space::Cluster) } else { to.space };
    let mut mbarrier = is_load.then(|| mbarrier::object(d, signalled_space)).transpose()?;
    if mbarrier.is_none() {
        d.constant(U32, 0);
    }
    if let Some(ty) = ranks {
        d.source(ty)?
    } else {
        d.constant(B32, 0)
    }
    extent_operands.iter().try_for_each(|operand| d.push_source(operand, U32))?;
    if d.operands.len() > usize::from(has_mask) {
        skip_cache_policy(d, has_cache_policy)?;
    }
    if tensor.is_none() {
        check_size(d)?;
        if has_mask { d.source(B16)? } else { d.constant(B16, WHOLE_CHUNK) }
    }
    let multicasts = ranks.is_some();
    if multicasts {
        // An address that is a variable's name has been taken for the block's own.
        to.space = Some(Space::Cluster);
        mbarrier = mbarrier.map(|access| Access { space: to.space, ..access });
    }
    Ok(Op::Async(AsyncOp::Bulk(BulkCopy { to, from, mbarrier, extent, reduction, multicasts, is_paired })))
}

/// Those of the destination and the source.
fn spaces(d: &mut Decoder) -> Result<[Space; 2]> {
    let names =
        [("global", Space::Global), ("shared::cta", Space::Shared), ("shared::cluster", Space::Cluster)];
    match [d.one_of(&names), d.one_of(&names)] {
        [Some(to), Some(from)] => Ok([to, from]),
        _ => Err(d.missing("two state spaces, such as `.shared::cta.global`")),
    }
}

pub fn plain_address(d: &mut Decoder, space: Option<Space>) -> Result<Access> {
    let (space, offset) = d.address(space)?;
    Ok(Access { space, offset, order: Order::Weak, scope: Scope::Device })
}

fn reduction(d: &mut Decoder) -> Result<AtomicOp> {
    // Each element is atomic for the whole device, whatever less is asked for.
    if d.flag("relaxed") {
        d.keyword::<Scope>().ok_or_else(|| d.missing("a scope, such as `.gpu`"))?;
    }
    let is_reduction = |op: &AtomicOp| !matches!(op, AtomicOp::Exchange | AtomicOp::CompareExchange);
    let op = d.take(|name| AtomicOp::from_name(name).filter(is_reduction));
    op.ok_or_else(|| d.missing("an operation, such as `.add`"))
}

fn reduced_type(d: &mut Decoder, op: AtomicOp, to: Space) -> Result<Type> {
    use AtomicOp::*;
    let keeps_subnormals = op == Add && to == Space::Global && d.flag("noftz");
    d.ty(match (op, to == Space::Global) {
        (AddKeepingSubnormals, _) => &[F32],
        (Add, true) if keeps_subnormals => &[F16, Bf16, F32],
        (Add, true) => &[U32, S32, U64, F32, F64],
        (Add, false) => &[U32, S32, U64],
        (Minimum | Maximum, true) => &[U32, S32, U64, S64, F16, Bf16],
        (Minimum | Maximum, false) => &[U32, S32],
        (Increment | Decrement, _) => &[U32],
        (And | Or | Xor | Exchange | CompareExchange, true) => &[B32, B64, U32, S32, U64, S64],
        (And | Or | Xor | Exchange | CompareExchange, false) => &[B32, U32, S32],
    })
}

/// The latest source is a number of bytes.
fn check_size(d: &Decoder) -> Result<()> {
    match d.sources.last().map(|source| source.kind) {
        Some(SourceKind::Immediate(bytes)) if !bytes.is_multiple_of(CHUNK_BYTES.into()) => Err(
            Problem::invalid(d.span, format!("a bulk copy moves a multiple of 16 bytes, and not {bytes}")),
        ),
        _ => Ok(()),
    }
}

fn skip_cache_policy(d: &mut Decoder, has_cache_policy: bool) -> Result<()> {
    if has_cache_policy && let Some(policy) = d.operands.next() {
        d.typed_source(&policy, B64)?;
    }
    Ok(())
}

fn prefetch(d: &mut Decoder) -> Result<Op> {
    let tensor = Tensor::take(d, "tile::gather4")?;
    if !d.flag("L2") || !d.flag("global") {
        return Err(d.missing("`.L2.global`"));
    }
    let has_cache_policy = d.one_of(&[("L2::cache_hint", true), ("L2::evict_last", false)]) == Some(true);
    advised_range(d, tensor)?;
    skip_cache_policy(d, has_cache_policy).map(|()| Op::Hint)
}

/// The rest of `applypriority.async`.
pub fn applypriority(d: &mut Decoder) -> Result<Op> {
    refuse_modifiers(d)?;
    let tensor = Tensor::take(d, "tile::gather4")?;
    d.flag("global");
    d.require("bulk")?;
    d.require("bulk_group")?;
    advised_range(d, tensor).map(|()| Op::Hint)
}

/// Takes the operands that tell which global memory a hint is about.
fn advised_range(d: &mut Decoder, tensor: Option<Tensor>) -> Result<()> {
    if let Some(tensor) = tensor {
        let mut coordinates = Vec::new();
        tensor.map(d, &mut coordinates)?;
        coordinates.iter().try_for_each(|coordinate| d.push_source(coordinate, U32))
    } else {
        d.address(Some(Space::Global))?;
        d.source(U32)?;
        check_size(d)
    }
}

/// The modifiers of a tensor copy.
#[derive(Clone, Copy)]
struct Tensor {
    extent: Extent,
    coordinates: usize,
}

impl Tensor {
    /// `four_rows` is how the copy's direction spells that mode.
    fn take(d: &mut Decoder, four_rows: &str) -> Result<Option<Tensor>> {
        if !d.flag("tensor") {
            return Ok(None);
        }
        let rank = d.one_of(&[("1d", 1), ("2d", 2), ("3d", 3), ("4d", 4), ("5d", 5)]);
        let rank = rank.ok_or_else(|| d.missing("a number of dimensions, such as `.2d`"))?;
        if rank == 2 && d.flag(four_rows) {
            return Ok(Some(Tensor { extent: Extent::FourRows, coordinates: 5 }));
        }
        d.flag("tile");
        Ok(Some(Tensor { extent: Extent::Box, coordinates: rank }))
    }

    /// Takes `[map, {x, y}]`. The map's address is the next source, and the coordinates are left to the caller.
    fn map(self, d: &mut Decoder, coordinates: &mut Vec<Operand>) -> Result<Access> {
        let operand = d.next()?;
        let expected = || d.expected(&operand, &format!("a tensor map and {} coordinates", self.coordinates));
        let OperandKind::Address(parts, offset) = &operand.kind else { return Err(expected()) };
        let [map, Operand { kind: OperandKind::Vector(items), .. }] = &parts[..] else {
            return Err(expected());
        };
        // The generic address of a constant or a parameter is a global one.
        let space = match map.kind {
            OperandKind::Variable(id, _) => d.module.variables[id].space,
            _ => Space::Global,
        };
        if items.len() != self.coordinates || !matches!(space, Space::Global | Space::Const | Space::Param) {
            return Err(expected());
        }
        coordinates.extend_from_slice(items);
        d.push_source(map, d.address_type(map))?;
        Ok(Access { space: Some(space), offset: *offset, order: Order::Weak, scope: Scope::Device })
    }
}
