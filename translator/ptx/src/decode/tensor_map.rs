//! `tensormap.replace` and `tensormap.cp_fenceproxy`.
//!
//! The manual's sections are "Data Movement and Conversion Instructions" and "Parallel Synchronization and
//! Communication Instructions".

use ptxvk_abi::tensor_map::{self, DIMENSIONS, Element, layout};

use super::Decoder;
use super::bulk::plain_address;
use crate::Type::*;
use crate::diagnostic::{Problem, Result};
use crate::{Access, AsyncOp, Op, Space, Type};

#[derive(Clone, Copy)]
enum Field {
    /// At this offset.
    Single(usize, Type),
    /// At one of these, by an ordinal.
    OfDimension(&'static [usize], Type),
    /// A word that takes a number up to `last`. Those that are `refused` mean `what`.
    Mode { at: usize, last: u64, refused: &'static [u64], what: &'static str },
}

const FIELDS: &[(&str, Field)] = &[
    ("global_address", Field::Single(layout::ADDRESS, B64)),
    ("rank", Field::Single(layout::RANK, B32)),
    ("box_dim", Field::OfDimension(&layout::BOX_SIZES, B32)),
    ("global_dim", Field::OfDimension(&layout::SIZES, B32)),
    ("global_stride", Field::OfDimension(&layout::STRIDES, B64)),
    ("element_stride", Field::OfDimension(&layout::STEPS, B32)),
    (
        "elemtype",
        Field::Mode { at: layout::ELEMENT, last: Element::ALL.len() as u64 - 1, refused: &[], what: "" },
    ),
    (
        "interleave_layout",
        Field::Mode { at: layout::INTERLEAVE, last: 2, refused: &[1, 2], what: "an interleaved tensor" },
    ),
    (
        "swizzle_mode",
        Field::Mode { at: layout::SWIZZLE, last: 4, refused: &[4], what: "the swizzle of 96 bytes" },
    ),
    (
        "swizzle_atomicity",
        Field::Mode { at: layout::ATOMICITY, last: 3, refused: &[2], what: "a swizzle that flips 8 bytes" },
    ),
    ("fill_mode", Field::Mode { at: layout::FILL, last: 1, refused: &[], what: "" }),
];

pub fn tensormap(d: &mut Decoder) -> Result<Op> {
    if d.flag("cp_fenceproxy") {
        return copy(d);
    }
    require(d, &["replace", "tile", "b1024"])?;
    replace(d)
}

fn require(d: &mut Decoder, names: &[&str]) -> Result<()> {
    names.iter().try_for_each(|name| d.require(name))
}

/// Each field has words of its own, so this is a store.
fn replace(d: &mut Decoder) -> Result<Op> {
    let field = d.one_of(FIELDS).ok_or_else(|| d.missing("a field, such as `.global_address`"))?;
    let ty = match field {
        Field::Single(_, ty) | Field::OfDimension(_, ty) => d.ty(&[ty])?,
        Field::Mode { .. } => d.ty(&[B32])?,
    };
    let space =
        d.one_of(&[("global", Space::Global), ("shared", Space::Shared), ("shared::cta", Space::Shared)]);
    let map = plain_address(d, space)?;
    if !matches!(map.space, None | Some(Space::Global | Space::Shared)) {
        return Err(Problem::invalid(d.span, "a tensor map can be changed in global and shared memory only"));
    }
    let at = match field {
        Field::Single(at, _) => d.source(ty).map(|()| at)?,
        Field::OfDimension(places, _) => {
            let ordinal = d.immediate(|ordinal| ordinal < DIMENSIONS as u64, "a number from 0 to 4")?;
            d.source(ty)?;
            // The last stride would belong to a sixth dimension.
            let Some(&at) = places.get(ordinal as usize) else { return Ok(Op::Hint) };
            at
        }
        Field::Mode { at, last, refused, what } => {
            let mode = d.immediate(|mode| mode <= last, &format!("a number from 0 to {last}"))?;
            if refused.contains(&mode) {
                return Err(Problem::unsupported(d.span, what));
            }
            d.constant(ty, mode);
            at
        }
    };
    Ok(Op::Store(Access { offset: map.offset.wrapping_add(at as i64), ..map }))
}

fn copy(d: &mut Decoder) -> Result<Op> {
    require(d, &["global", "shared::cta", "tensormap::generic", "release", "sync", "aligned"])?;
    let scope = d.keyword().ok_or_else(|| d.missing("a scope, such as `.gpu`"))?;
    let to = plain_address(d, Some(Space::Global))?;
    let from = plain_address(d, Some(Space::Shared))?;
    size(d)?;
    Ok(Op::Async(AsyncOp::CopyTensorMap { to: Access { scope, ..to }, from }))
}

/// Takes the operand that can only be the size of a map.
pub fn size(d: &mut Decoder) -> Result<()> {
    d.immediate(|bytes| bytes == tensor_map::BYTES as u64, "128").map(drop)
}
