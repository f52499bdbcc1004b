//! Texture and surface instructions.

use super::memory::lanes;
use super::{Decoder, hints};
use crate::Type::*;
use crate::diagnostic::{Problem, Result};
use crate::parse::{Operand, OperandKind};
use crate::{AtomicOp, Keyword, Level, Op, Outside, Query, Sampling, SurfaceAccess, SurfaceOp, Type};

#[derive(Clone, Copy)]
struct Geometry {
    dimensions: usize,
    is_layered: bool,
    is_cube: bool,
}

impl Geometry {
    const CUBE: Geometry = Geometry { dimensions: 3, is_layered: false, is_cube: true };

    fn take(d: &mut Decoder) -> Result<Geometry> {
        let plain = |dimensions| Geometry { dimensions, is_layered: false, is_cube: false };
        let layered = |geometry| Geometry { is_layered: true, ..geometry };
        let names = [
            ("1d", plain(1)),
            ("2d", plain(2)),
            ("3d", plain(3)),
            ("cube", Geometry::CUBE),
            ("a1d", layered(plain(1))),
            ("a2d", layered(plain(2))),
            ("acube", layered(Geometry::CUBE)),
        ];
        d.one_of(&names).ok_or_else(|| d.missing("a geometry, such as `.2d`"))
    }

    /// Takes a vector with an item for each coordinate.
    fn vector(self, d: &mut Decoder, ty: Type) -> Result<()> {
        let vector = d.next()?;
        first_items(d, &vector, self.dimensions)?.iter().try_for_each(|item| d.push_source(item, ty))
    }

    /// Takes `[handles, {layer, coordinates}]`, which old compilers may write without the brackets. Returns the
    /// number of handles.
    fn address(self, d: &mut Decoder, most_handles: usize, ty: Type) -> Result<usize> {
        let address = d.next()?;
        let parts = match &address.kind {
            OperandKind::Address(parts, 0) => parts.clone(),
            _ => vec![address.clone(), d.next()?],
        };
        let fits = |(_, handles): &(_, &[_])| (1..=most_handles).contains(&handles.len());
        let Some((coordinates, handles)) = parts.split_last().filter(fits) else {
            return Err(d.expected(&address, "`[image, {coordinates}]`"));
        };
        handles.iter().try_for_each(|handle| d.push_source(handle, d.address_type(handle)))?;
        let layers = usize::from(self.is_layered);
        let (layer, coordinates) = first_items(d, coordinates, layers + self.dimensions)?.split_at(layers);
        coordinates.iter().try_for_each(|item| d.push_source(item, ty))?;
        match layer {
            [layer] => d.push_source(layer, U32)?,
            _ => d.constant(U32, 0),
        }
        Ok(handles.len())
    }
}

/// A vector may always have four items, of which the last are ignored.
fn first_items<'o>(d: &Decoder, operand: &'o Operand, count: usize) -> Result<&'o [Operand]> {
    let items = match &operand.kind {
        OperandKind::Vector(items) => items,
        _ => std::slice::from_ref(operand),
    };
    items.get(..count).ok_or_else(|| d.expected(operand, &format!("{count} coordinates")))
}

/// `tex` and `tld4`. PTX ISA, "Texture Instructions".
pub fn tex(d: &mut Decoder) -> Result<Op> {
    let is_gather = d.opcode() == "tld4";
    if !is_gather && (d.has("2dms") || d.has("a2dms")) {
        return Err(d.unsupported().help("no texture here has several samples"));
    }
    let geometry = Geometry::take(d)?;
    let ty = d.ty(if is_gather { &[U32, S32, F32] } else { &[U32, S32, F32, F16, F16x2] })?;
    let coordinate = d.ty(if is_gather || geometry.is_cube { &[F32] } else { &[S32, F32] })?;
    let gathers = if is_gather { Some(gathered_channel(d, geometry)?) } else { None };
    let levels = [("base", Level::Base), ("level", Level::Explicit), ("grad", Level::Gradients)];
    let level = if is_gather { Level::Base } else { d.one_of(&levels).unwrap_or(Level::Base) };
    let count = 4 / ty.lanes() as usize;
    if lanes(d) != count {
        return Err(d.missing(&format!("`.v{count}`")));
    }

    d.results(ty, count, true)?;
    let handles = geometry.address(d, 2, coordinate)?;
    match level {
        Level::Base => {}
        Level::Explicit => d.source(coordinate)?,
        Level::Gradients => {
            geometry.vector(d, F32)?;
            geometry.vector(d, F32)?;
        }
    }
    match d.operands.as_slice() {
        [] => (0..geometry.dimensions).for_each(|_| d.constant(S32, 0)),
        [Operand { kind: OperandKind::Vector(_), span, .. }] if geometry.is_cube => {
            return Err(Problem::invalid(*span, "a cube takes no offsets"));
        }
        [Operand { kind: OperandKind::Vector(_), .. }] => geometry.vector(d, S32)?,
        [.., depth] => return Err(Problem::unsupported(depth.span, "a comparison with a depth texture")),
    }
    Ok(Op::Texture(Sampling {
        dimensions: geometry.dimensions,
        is_cube: geometry.is_cube,
        is_fetch: coordinate == S32,
        has_sampler: handles == 2,
        gathers,
        level,
    }))
}

fn gathered_channel(d: &mut Decoder, geometry: Geometry) -> Result<u32> {
    if geometry.dimensions != 2 && !geometry.is_cube {
        return Err(Problem::invalid(d.span, "`tld4` reads two dimensions, or a cube"));
    }
    d.one_of(&[("r", 0), ("g", 1), ("b", 2), ("a", 3)]).ok_or_else(|| d.missing("a channel"))
}

/// `txq` and `suq`
pub fn query(d: &mut Decoder) -> Result<Op> {
    use Query::*;
    let ty = d.ty(&[B32])?;
    let is_texture = d.opcode() == "txq";
    let has_level = is_texture && d.flag("level");
    let applies = |query: &Query| match query {
        Width | Height | Depth => true,
        Layers | ChannelType | ChannelOrder => !has_level,
        IsLinear => !is_texture,
        NormalizedCoordinates
        | ForceUnnormalized
        | Filter
        | AddressX
        | AddressY
        | AddressZ
        | Levels
        | Samples => is_texture && !has_level,
    };
    let query = d.take(|name| Query::from_name(name).filter(applies));
    let query = query.ok_or_else(|| d.missing("a question, such as `.width`"))?;
    d.signature(ty, &[])?;
    d.address(None)?;
    if has_level {
        d.source(S32)?;
    }
    Ok(Op::Query(query))
}

/// `suld`, `sust` and `sured`
pub fn surface(d: &mut Decoder) -> Result<Op> {
    use AtomicOp::*;
    let by_sample = d.one_of(&[("b", false), ("p", true)]).ok_or_else(|| d.missing("`.b`"))?;
    let (geometry, count, outside) = (Geometry::take(d)?, lanes(d), d.keyword().unwrap_or(Outside::Trap));
    if geometry.is_cube {
        return Err(Problem::invalid(d.span, "the faces of a cube are the layers of an `.a2d` surface"));
    }
    let (op, types): (_, &[_]) = match d.opcode() {
        "suld" if by_sample => return Err(d.unsupported().help("`suld.b` reads a sample's bytes")),
        "suld" => {
            hints::skip(d, &["ca", "cg", "cs", "cv"]);
            (SurfaceOp::Load, &[B8, B16, B32, B64])
        }
        "sust" if by_sample => (SurfaceOp::Store, &[B32]),
        "sust" => {
            hints::skip(d, hints::STORE_OPERATORS);
            (SurfaceOp::Store, &[B8, B16, B32, B64])
        }
        _ => {
            let op = d.one_of(&[("add", Add), ("min", Minimum), ("max", Maximum), ("and", And), ("or", Or)]);
            let op = op.ok_or_else(|| d.missing("an operation, such as `.add`"))?;
            (SurfaceOp::Reduce(op), reduced_types(op, by_sample))
        }
    };
    let ty = d.ty(types)?;
    if count > 4 || ty.bytes() as usize * count > 16 || (count > 1 && matches!(op, SurfaceOp::Reduce(_))) {
        return Err(Problem::invalid(d.span, "this vector is too wide for a surface"));
    }
    d.wide_registers = true;
    if op == SurfaceOp::Load {
        d.results(ty, count, false)?;
    }
    geometry.address(d, 1, S32)?;
    if op != SurfaceOp::Load {
        d.vector(ty, count)?;
    }
    Ok(Op::Surface(SurfaceAccess { op, dimensions: geometry.dimensions, by_sample, outside }))
}

fn reduced_types(op: AtomicOp, by_sample: bool) -> &'static [Type] {
    let is_extreme = matches!(op, AtomicOp::Minimum | AtomicOp::Maximum);
    match by_sample {
        // The manual's syntax has only untyped bits here, but its examples have integers.
        true if is_extreme => &[B32, B64, U32, S32],
        true => &[B32, U32, S32],
        false if is_extreme => &[U32, S32, U64, S64],
        false if op == AtomicOp::Add => &[U32, S32, U64],
        false => &[B32],
    }
}
