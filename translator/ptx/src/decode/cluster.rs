//! `barrier.cluster`, `mapa` and `getctarank`.
//!
//! The manual's sections are "Parallel Synchronization and Communication Instructions" and "Data Movement and
//! Conversion Instructions".

use super::Decoder;
use crate::Type::*;
use crate::diagnostic::{Problem, Result};
use crate::{ClusterOp, Op, SourceKind, Space, Type};

/// Takes what follows `barrier.cluster`.
pub fn barrier(d: &mut Decoder) -> Result<Op> {
    d.flag("aligned");
    let op = if d.flag("arrive") {
        ClusterOp::Arrive { releases: d.one_of(&[("release", true), ("relaxed", false)]).unwrap_or(true) }
    } else if d.flag("wait") {
        d.flag("acquire");
        ClusterOp::Wait
    } else {
        return Err(d.missing("`.arrive` or `.wait`"));
    };
    Ok(Op::Cluster(op))
}

pub fn mapa(d: &mut Decoder) -> Result<Op> {
    let (space, ty) = space_and_type(d)?;
    d.signature(ty, &[ty, U32])?;
    check_variable(d, space)?;
    Ok(Op::Cluster(ClusterOp::Map(space)))
}

pub fn getctarank(d: &mut Decoder) -> Result<Op> {
    let (space, ty) = space_and_type(d)?;
    d.signature(U32, &[ty])?;
    check_variable(d, space)?;
    Ok(Op::Cluster(ClusterOp::RankOf(space)))
}

fn space_and_type(d: &mut Decoder) -> Result<(Option<Space>, Type)> {
    let space = d.flag("shared::cluster").then_some(Space::Cluster);
    let pointer = if d.module.address_bits == 64 { U64 } else { U32 };
    let ty = if space.is_some() { d.ty(&[U32, U64])? } else { d.ty(&[pointer])? };
    Ok((space, ty))
}

/// The address may be a variable's name only if that is shared, and the address not generic.
fn check_variable(d: &Decoder, space: Option<Space>) -> Result<()> {
    let SourceKind::Variable(id, _) = d.sources[0].kind else { return Ok(()) };
    let variable = &d.module.variables[id];
    if space.is_some() && variable.space == Space::Shared {
        return Ok(());
    }
    Err(Problem::invalid(d.span, format!("`{}` cannot take the variable `{}`", d.spelling(), variable.name)))
}
