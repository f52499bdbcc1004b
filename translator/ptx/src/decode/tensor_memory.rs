//! `tcgen05`. The manual's section is "TensorCore 5th Generation Family Instructions".

use super::{Decoder, mbarrier};
use crate::Type::{B32, B64, Pred, U32};
use crate::diagnostic::{Problem, Result};
use crate::parse::OperandKind;
use crate::{
    Access, CopyShape, MbarrierOp, Op, Order, ProductKind, Queue, Scope, Space, TensorMemoryOp,
    TensorProduct, Transfer, TransferShape,
};

/// The modifiers that have no translation, and what each is for.
const REFUSED: [(&str, &str); 11] = [
    ("sp", "a sparse product"),
    ("ws", "a weight-stationary product"),
    ("ashift", "a shift of rows"),
    ("shift", "a shift of rows"),
    ("red", "a reducing load"),
    ("4x256b", "a copy of four rows"),
    ("b8x16", "a copy that decompresses"),
    ("decompress::lut::b", "a product that decompresses"),
    ("spcompress", "a load that compresses"),
    ("exclusive", "an exclusive allocation"),
    ("kind::ti16", "a product of 16-bit integers"),
];

/// The most registers that a load or a store has.
const MOST_REGISTERS: usize = 128;

pub fn tcgen05(d: &mut Decoder) -> Result<Op> {
    for modifier in &d.modifiers {
        if let Some((name, what)) = REFUSED.iter().find(|refused| refused.0 == modifier.name) {
            return Err(Problem::unsupported(
                modifier.span,
                format_args!("`tcgen05` with `.{name}`, {what},"),
            ));
        }
    }
    // Operations are made in order, so these have nothing left to order.
    if d.flag("fence::before_thread_sync") || d.flag("fence::after_thread_sync") {
        return Ok(Op::Hint);
    }
    if d.flag("commit") {
        return commit(d);
    }
    let names =
        ["alloc", "dealloc", "relinquish_alloc_permit", "ld", "st", "wait::ld", "wait::st", "cp", "mma"];
    let name = d.take(|name| names.into_iter().find(|&known| known == name));
    let name = name.ok_or_else(|| d.missing("an operation, such as `.mma`"))?;
    // A warp of each block of a pair allocates and frees, so those go as for one block.
    let is_paired = !matches!(name, "ld" | "st" | "wait::ld" | "wait::st") && is_paired(d)?;
    if !matches!(name, "cp" | "mma") {
        d.require("sync")?;
        d.require("aligned")?;
    }
    Ok(Op::TensorMemory(match name {
        "alloc" => allocate(d)?,
        "dealloc" => {
            d.ty(&[B32])?;
            d.source(B32)?;
            d.source(U32)?;
            TensorMemoryOp::Free
        }
        "relinquish_alloc_permit" => TensorMemoryOp::Relinquish,
        "ld" => load(d)?,
        "st" => store(d)?,
        "wait::ld" => TensorMemoryOp::WaitForLoads,
        "wait::st" => TensorMemoryOp::WaitForStores,
        "cp" => copy(d, is_paired)?,
        _ => TensorMemoryOp::Multiply(product(d, is_paired)?),
    }))
}

fn is_paired(d: &mut Decoder) -> Result<bool> {
    let is_paired = d.one_of(&[("cta_group::1", false), ("cta_group::2", true)]);
    is_paired.ok_or_else(|| d.missing("`.cta_group::1` or `.cta_group::2`"))
}

/// Takes an address in tensor memory.
fn address(d: &mut Decoder) -> Result<()> {
    let operand = d.next()?;
    let (base, offset) = match &operand.kind {
        OperandKind::Address(parts, offset) if parts.len() == 1 => (&parts[0], *offset),
        _ => return Err(d.expected(&operand, "an address in `[ ]`")),
    };
    d.push_source(base, B32)?;
    d.constant(B32, (offset as u32).into());
    Ok(())
}

fn allocate(d: &mut Decoder) -> Result<TensorMemoryOp> {
    let space = d.flag("shared::cta").then_some(Space::Shared);
    d.ty(&[B32])?;
    let (space, offset) = d.address(space)?;
    d.source(U32)?;
    Ok(TensorMemoryOp::Allocate(Access { space, offset, order: Order::Weak, scope: Scope::Block }))
}

fn commit(d: &mut Decoder) -> Result<Op> {
    is_paired(d)?;
    d.require("mbarrier::arrive::one")?;
    // It may arrive as soon as A has been read, and so also once the products are complete.
    d.flag("sync_restrict::shared::read::mma::a");
    // Where the address should be generic, kernels also give a shared one. The low word of either is the shared address.
    let is_shared = d.flag("shared::cluster") || d.module.address_bits == 64;
    let space = is_shared.then_some(Space::Cluster);
    d.ty(&[B64])?;
    let mask = mbarrier::multicast(d);
    let access = mbarrier::object(d, space)?;
    d.constant(U32, 1);
    mbarrier::finish(d, MbarrierOp::ArriveAfter(Queue::Products), access, mask)
}

/// The modifiers of a load or a store, and the number of its registers.
fn transfer(d: &mut Decoder, packing: &str) -> Result<(Transfer, usize)> {
    let shape = d.keyword().ok_or_else(|| d.missing("a shape, such as `.32x32b`"))?;
    let per_repeat = match shape {
        TransferShape::Lanes32 | TransferShape::Pairs | TransferShape::Halves => 1,
        TransferShape::Quads => 2,
        TransferShape::Octets => 4,
    };
    let registers = d.take(|name| {
        let repeats: u8 = name.strip_prefix('x')?.parse().ok()?;
        Some(usize::from(repeats) * per_repeat)
            .filter(|&count| count.is_power_of_two() && count <= MOST_REGISTERS)
    });
    let registers =
        registers.ok_or_else(|| d.missing("a count, such as `.x1`, for at most 128 registers"))?;
    let is_packed = d.flag(packing);
    d.ty(&[B32])?;
    Ok((Transfer { shape, is_packed, split: 0 }, registers))
}

fn split(d: &mut Decoder, shape: TransferShape) -> Result<u32> {
    if shape != TransferShape::Halves {
        return Ok(0);
    }
    Ok(d.immediate(|_| true, "a number of columns")? as u32)
}

fn load(d: &mut Decoder) -> Result<TensorMemoryOp> {
    let (mut transfer, registers) = transfer(d, "pack::16b")?;
    d.results(B32, registers, false)?;
    address(d)?;
    transfer.split = split(d, transfer.shape)?;
    Ok(TensorMemoryOp::Load(transfer))
}

fn store(d: &mut Decoder) -> Result<TensorMemoryOp> {
    let (mut transfer, registers) = transfer(d, "unpack::16b")?;
    address(d)?;
    transfer.split = split(d, transfer.shape)?;
    d.vector(B32, registers)?;
    Ok(TensorMemoryOp::Store(transfer))
}

fn copy(d: &mut Decoder, is_paired: bool) -> Result<TensorMemoryOp> {
    let shape = if d.flag("64x128b") {
        d.one_of(&[
            ("warpx2::02_13", CopyShape::AlternateQuarters),
            ("warpx2::01_23", CopyShape::NeighbouringQuarters),
        ])
    } else if d.flag("32x128b") {
        d.one_of(&[("warpx4", CopyShape::EveryQuarter)])
    } else {
        d.one_of(&[("128x256b", CopyShape::Whole { units: 2 }), ("128x128b", CopyShape::Whole { units: 1 })])
    };
    let shape = shape
        .ok_or_else(|| d.missing("a shape, with its `.warpx2` or `.warpx4` if it has under 128 rows"))?;
    address(d)?;
    d.source(B64)?;
    Ok(TensorMemoryOp::Copy { shape, is_paired })
}

fn product(d: &mut Decoder, is_paired: bool) -> Result<TensorProduct> {
    let kind: ProductKind = d.keyword().ok_or_else(|| d.missing("a kind, such as `.kind::f16`"))?;
    let scales = if kind.is_scaled() { scales(d, kind)? } else { 0 };
    // The collectors are caches, which a product is free not to use.
    for collector in ["collector::a::", "collector::b::"] {
        let is_usage = |usage: &&str| ["fill", "use", "lastuse", "discard"].contains(usage);
        d.take(|name| name.strip_prefix(collector).filter(is_usage).map(drop));
    }

    address(d)?;
    let a_in_tensor_memory = next_is(d, |kind| matches!(kind, OperandKind::Address(..)));
    if a_in_tensor_memory {
        address(d)?;
    } else {
        d.source(B64)?;
        d.constant(B32, 0);
    }
    d.source(B64)?;
    d.source(B32)?;
    let end_of_mask = d.sources.len() + 8;
    if kind.is_scaled() {
        address(d)?;
        address(d)?;
    } else if next_is(d, |kind| matches!(kind, OperandKind::Vector(_))) {
        d.vector(B32, if is_paired { 8 } else { 4 })?;
    }
    (d.sources.len()..end_of_mask).for_each(|_| d.constant(B32, 0));
    d.source(Pred)?;

    let has_shift = matches!(kind, ProductKind::F16 | ProductKind::Tf32) && next_is(d, |_| true);
    let sum_shift =
        if has_shift { d.immediate(|shift| shift < 16, "a number from 0 to 15")? as u8 } else { 0 };
    Ok(TensorProduct { kind, is_paired, a_in_tensor_memory, scales, sum_shift })
}

fn next_is(d: &Decoder, test: impl Fn(&OperandKind) -> bool) -> bool {
    d.operands.as_slice().first().is_some_and(|operand| test(&operand.kind))
}

/// The scale factors of each line.
fn scales(d: &mut Decoder, kind: ProductKind) -> Result<u8> {
    d.require("block_scale")?;
    let count = if kind == ProductKind::Mxf8f6f4 {
        d.one_of(&[("scale_vec::1X", 1), ("block32", 1)]).or(Some(1))
    } else if kind == ProductKind::Mxf4 {
        d.one_of(&[("scale_vec::2X", 2), ("block32", 2)]).or(Some(2))
    } else {
        d.one_of(&[("scale_vec::2X", 2), ("block32", 2), ("scale_vec::4X", 4), ("block16", 4)])
    };
    count.ok_or_else(|| d.missing("`.block16` or `.block32`"))
}
