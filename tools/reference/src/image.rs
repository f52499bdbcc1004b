//! The texture and surface instructions.

use ptxvk_abi::fault::FaultKind;
use ptxvk_abi::texture::{AddressMode, Filter, Sampler};
use ptxvk_ptx::{
    Access, Instruction, Order, Outside, Query, Sampling, SurfaceAccess, SurfaceOp, Type, VariableKind,
};

use crate::access::PLAIN;
use crate::block::Context;
use crate::real::{F16, F32, NEAREST};
use crate::texture::{Read, Texture};
use crate::thread::{Thread, Values};
use crate::{Error, Result, join, number};

fn texture(context: &Context, handle: u64) -> Result<Texture> {
    context
        .machine
        .textures
        .get(&handle)
        .copied()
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
    let (texture, first, ty) =
        (texture(context, sources[0])?, 1 + usize::from(sampling.has_sampler), instruction.results[0].ty);
    let (coordinates, rest) = sources[first..].split_at(sampling.dimensions);
    let read = Read {
        sampler: sampler(context, sources[first - 1])?,
        wants_floats: ty.format().is_some(),
        is_fetch: instruction.sources[first].ty != Type::F32,
        gathers: sampling.gathers,
        coordinates,
        layer: rest[0],
        offsets: &rest[1..],
    };
    let narrowed = |bits: u32| {
        if ty.lane() == Type::F16 { F16.round(&F32.value(bits.into()), NEAREST, false) } else { bits.into() }
    };
    let channels = texture.sample(&mut context.machine.memory, &read)?.map(narrowed);
    Ok(channels
        .chunks(ty.lanes() as usize)
        .map(|lanes| join(lanes.iter().copied(), ty.lane().bits()))
        .chain([1])
        .collect())
}

/// `txq` and `suq`
pub fn query(context: &Context, query: Query, handle: u64) -> Result<u32> {
    let descriptor = || texture(context, handle).map(|texture| texture.descriptor);
    let mode = |axis: usize| {
        Ok(match sampler(context, handle)?.address[axis] {
            AddressMode::Wrap => 0,
            AddressMode::Mirror => 1,
            AddressMode::Border => 4,
            _ => 3,
        })
    };
    Ok(match query {
        Query::Width => descriptor()?.width,
        Query::Height => descriptor()?.height,
        Query::Depth => descriptor()?.depth,
        Query::Layers => descriptor()?.layers,
        Query::ChannelType => descriptor()?.opencl_format()[0],
        Query::ChannelOrder => descriptor()?.opencl_format()[1],
        Query::NormalizedCoordinates => descriptor()?.normalized_coordinates.into(),
        Query::ForceUnnormalized => sampler(context, handle)?.force_unnormalized.into(),
        Query::Filter => (sampler(context, handle)?.filter == Filter::Linear).into(),
        Query::AddressX => return mode(0),
        Query::AddressY => return mode(1),
        Query::AddressZ => return mode(2),
        Query::Levels | Query::Samples | Query::IsLinear => 1,
    })
}

impl Thread {
    /// `suld`, `sust` and `sured`
    pub fn surface(
        &mut self,
        context: &mut Context,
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
            SurfaceOp::Load => return self.load(context, PLAIN, address, ty.bytes() as usize, count),
            SurfaceOp::Store if is_formatted => {
                let size = surface.descriptor.element.bytes();
                for (channel, &value) in (0..surface.descriptor.channels).zip(values) {
                    self.store(
                        context,
                        PLAIN,
                        address + u64::from(channel * size),
                        size as usize,
                        &[surface.encode(value as u32)],
                    )?;
                }
            }
            SurfaceOp::Store => self.store(context, PLAIN, address, ty.bytes() as usize, values)?,
            SurfaceOp::Reduce(op) => {
                let signed = if by_sample { surface.is_signed() } else { ty.is_signed() };
                let ty = [[Type::U32, Type::S32], [Type::U64, Type::S64]][ty.bits() as usize / 64]
                    [usize::from(signed)];
                self.atomic(context, (op, ty), Access { order: Order::Relaxed, ..PLAIN }, address, values)?;
            }
        }
        Ok(Values::new())
    }
}
