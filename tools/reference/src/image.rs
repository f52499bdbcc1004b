//! PTX ISA, "Texture Instructions" and "Surface Instructions".

use ptxvk_abi::fault::FaultKind;
use ptxvk_abi::texture::{AddressMode, CUBE_FACES, Descriptor, Filter, Sampler};
use ptxvk_ptx::{
    Access, Instruction, Order, Outside, Query, Sampling, SurfaceAccess, SurfaceOp, Type, VariableKind,
};

use crate::context::Context;
use crate::error::{Error, Result};
use crate::location::PLAIN;
use crate::real::{F16, F32, NEAREST};
use crate::texture::{Read, Texture};
use crate::thread::Thread;
use crate::words::{Values, join, number};
use crate::{access, atomic};

fn texture(context: &Context, handle: u64) -> Result<Texture> {
    context
        .textures
        .get(handle)
        .ok_or_else(|| Error::Invalid("its texture or surface is not bound".to_owned()))
}

/// Handle 0 stands for the module's first sampler.
fn sampler(context: &Context, handle: u64) -> Result<Sampler> {
    let declared = context.launch.module.variables.iter().find_map(|(id, variable)| match variable.kind {
        VariableKind::Sampler(sampler)
            if handle == 0 || context.launch.addresses.get(&id) == Some(&handle) =>
        {
            Some(sampler)
        }
        _ => None,
    });
    declared.map_or_else(|| Ok(texture(context, handle)?.descriptor.sampler), Ok)
}

/// `tex` and `tld4`
pub fn sample(
    context: &mut Context,
    sampling: Sampling,
    instruction: &Instruction,
    sources: &[u64],
) -> Result<Values> {
    let operands = sampling.operands(sources);
    let texture = texture(context, *operands.texture)?;
    let sampler = sampler(context, *operands.sampler.unwrap_or(operands.texture))?;
    let ty = instruction.results[0].ty;
    let read = Read { sampling, operands, sampler, wants_floats: ty.format().is_some() };
    let narrowed = |bits: u32| {
        if ty.lane() == Type::F16 { F16.round(&F32.value(bits.into()), NEAREST, false) } else { bits.into() }
    };
    let channels = texture.sample(context.memory, &read)?.map(narrowed);
    Ok(channels
        .chunks(ty.lanes() as usize)
        .map(|lanes| join(lanes.iter().copied(), ty.lane().bits()))
        .chain([1])
        .collect())
}

/// `txq` and `suq`. The sources are the handle, and for `txq.level` the level.
pub fn query(context: &Context, query: Query, sources: &[u64]) -> Result<u32> {
    let handle = sources[0];
    let descriptor = || texture(context, handle).map(|texture| texture.descriptor);
    let levels = |descriptor: Descriptor| descriptor.mipmaps.map_or(0, |mipmaps| mipmaps.levels);
    let at_level = |descriptor: Descriptor| {
        let asked = sources.get(1).map_or(0, |&level| (level as i32).max(0) as u32);
        descriptor.level(asked.min(levels(descriptor).saturating_sub(1)))
    };
    let mode = |axis: usize| {
        Ok(match sampler(context, handle)?.address[axis] {
            AddressMode::Wrap => 0,
            AddressMode::Mirror => 1,
            AddressMode::Border => 4,
            _ => 3,
        })
    };
    Ok(match query {
        Query::Width => at_level(descriptor()?).width,
        Query::Height => at_level(descriptor()?).height,
        Query::Depth => at_level(descriptor()?).depth,
        Query::Layers => array_size(descriptor()?),
        Query::ChannelType => descriptor()?.opencl_format()[0],
        Query::ChannelOrder => descriptor()?.opencl_format()[1],
        Query::NormalizedCoordinates => descriptor()?.normalized_coordinates.into(),
        Query::ForceUnnormalized => sampler(context, handle)?.force_unnormalized.into(),
        Query::Filter => (sampler(context, handle)?.filter == Filter::Linear).into(),
        Query::AddressX => return mode(0),
        Query::AddressY => return mode(1),
        Query::AddressZ => return mode(2),
        Query::Levels => levels(descriptor()?),
        Query::Samples => 0,
        Query::IsLinear => 1,
    })
}

/// The layers of an array of textures, which for cubes are whole cubes. Anything else has none.
fn array_size(descriptor: Descriptor) -> u32 {
    match descriptor.cube {
        None => descriptor.layers,
        Some(cube) if cube.layered => descriptor.layers / CUBE_FACES,
        Some(_) => 0,
    }
}

/// `suld`, `sust` and `sured`
pub fn surface(
    context: &mut Context,
    thread: &mut Thread,
    access: SurfaceAccess,
    instruction: &Instruction,
    sources: &[u64],
) -> Result<Values> {
    let SurfaceAccess { op, dimensions, by_sample, outside } = access;
    let (surface, values) = (texture(context, sources[0])?, &sources[dimensions + 2..]);
    let (ty, count) = instruction.results.first().map_or_else(
        || (instruction.sources[dimensions + 2].ty, values.len()),
        |first| (first.ty, instruction.results.len()),
    );
    let is_formatted = by_sample && op == SurfaceOp::Store;
    let unit = if is_formatted { surface.texel_bytes() } else { ty.bytes() as i64 * count as i64 };
    let (mut place, mut sizes) = ([0; 4], surface.sizes());
    (0..dimensions).for_each(|axis| place[axis] = number(sources[1 + axis], 32, true) as i64);
    (place[0], place[3]) = (
        place[0].div_euclid(if by_sample { 1 } else { unit }),
        number(sources[dimensions + 1], 32, true) as i64,
    );
    sizes[0] = sizes[0] * surface.texel_bytes() / unit;
    if outside == Outside::Clamp {
        (0..4).for_each(|axis| place[axis] = place[axis].min(sizes[axis] - 1).max(0));
    }
    if (0..4).any(|axis| !(0..sizes[axis]).contains(&place[axis])) {
        return if outside == Outside::Trap {
            Err(FaultKind::OutsideSurface.into())
        } else {
            Ok(Values::from_elem(0, count))
        };
    }
    let address = surface.address([place[0] * unit, place[1], place[2], place[3]]);
    match op {
        SurfaceOp::Load => return access::load(context, thread, PLAIN, address, ty.bytes() as usize, count),
        SurfaceOp::Store if is_formatted => {
            let size = surface.descriptor.element.bytes();
            for (channel, &value) in (0..surface.descriptor.channels).zip(values) {
                access::store(
                    context,
                    thread,
                    PLAIN,
                    address + u64::from(channel * size),
                    size as usize,
                    &[surface.encode(value as u32)],
                )?;
            }
        }
        SurfaceOp::Store => access::store(context, thread, PLAIN, address, ty.bytes() as usize, values)?,
        SurfaceOp::Reduce(op) => {
            let signed = if by_sample { surface.is_signed() } else { ty.is_signed() };
            let ty = [[Type::U32, Type::S32], [Type::U64, Type::S64]][ty.bits() as usize / 64]
                [usize::from(signed)];
            atomic::atomic(
                context,
                thread,
                op,
                ty,
                Access { order: Order::Relaxed, ..PLAIN },
                address,
                values,
            )?;
        }
    }
    Ok(Values::new())
}
