//! Texture reads and queries, as loads and arithmetic on what a descriptor says at run time.
//!
//! PTX ISA, "Texture Instructions", and the CUDA programming guide, "Texture Fetching".

mod cube;
mod filter;
pub(super) mod image;
mod mipmap;

use self::cube::Projection;
use self::filter::Lookup;
use self::image::{Image, flag, read};
use super::Lowering;
use crate::ir::{Binary, Builder, Float, FloatOp, Value};
use crate::ptx::{self, Format, Instruction, Level, Query, Sampling, VariableKind};
use crate::texture::{CUBE_FACES, layout};

impl Lowering<'_> {
    /// `tex` and `tld4`
    pub(super) fn sample(
        &mut self,
        sampling: Sampling,
        instruction: &Instruction,
        sources: &[Value],
    ) -> Vec<Value> {
        let operands = sampling.operands(sources);
        let descriptor = self.plan.addressing.device_address(&mut self.b, *operands.texture);
        let sampler = operands.sampler.map_or(descriptor, |&handle| self.sampler_address(handle));
        let b = &mut self.b;
        let ty = instruction.results[0].ty;
        let wants_floats = ty.format().is_some();
        let image = Image::new(b, descriptor);
        let sampler = read(b, sampler, layout::SAMPLER, 4);

        let mut lookup = Lookup::new(b, sampling, &operands, &image, sampler, wants_floats);
        let projection = sampling.is_cube.then(|| Projection::new(b, operands.coordinates));
        if let Some(projection) = &projection {
            lookup.aim_at_face(b, &image, projection);
        }
        let level_of_detail = match sampling.level {
            Level::Base => None,
            Level::Explicit => Some(mipmap::explicit_level(b, operands.level[0], sampling.is_fetch)),
            Level::Gradients => {
                let gradients =
                    operands.level.chunks(sampling.dimensions).map(|gradient| match &projection {
                        Some(projection) => projection.gradient(b, gradient),
                        None => gradient.to_vec(),
                    });
                let gradients: Vec<_> = gradients.collect();
                Some(mipmap::level_of_gradients(b, &image, &gradients, lookup.is_normalized))
            }
        };
        let values = match (sampling.gathers, level_of_detail) {
            (Some(channel), _) => lookup.gather(b, &image, channel),
            (None, None) => lookup.filter(b, &image),
            (None, Some(level)) => {
                mipmap::sample(b, &image, level, wants_floats, |b, level| lookup.filter(b, level))
            }
        };

        let finish = |(index, value): (u32, Value)| {
            let value = or_default(b, &image, sampling.gathers.unwrap_or(index), value, wants_floats);
            if ty.lane() == ptx::Type::F16 {
                b.float(Float::new(FloatOp::Convert { from: Format::F32 }, Format::F16), &[value])
            } else {
                value
            }
        };
        let values: Vec<_> = (0..).zip(values).map(finish).collect();
        let is_resident = b.boolean(true);
        let registers = values.chunks(ty.lanes() as usize).map(|lanes| b.pack(lanes, ty.lane().bits()));
        registers.chain([is_resident]).collect()
    }

    /// Handle 0 stands for the module's first sampler, as in OpenCL output of 2009.
    fn sampler_address(&mut self, handle: Value) -> Value {
        let address = self.plan.addressing.device_address(&mut self.b, handle);
        let mut variables = self.module.ptx.variables.iter();
        let Some((first, _)) =
            variables.find(|(_, variable)| matches!(variable.kind, VariableKind::Sampler(_)))
        else {
            return address;
        };
        let is_null = self.b.eq(handle, 0);
        let offset = self.b.word(self.module.layout.offsets[first]);
        let default = self.in_data(offset);
        self.b.select(is_null, default, address)
    }

    /// `txq` and `suq`. The sources are the handle, and for `txq.level` the level.
    pub(super) fn query(&mut self, query: Query, sources: &[Value]) -> Value {
        let descriptor = self.plan.addressing.device_address(&mut self.b, sources[0]);
        let b = &mut self.b;
        let field = |b: &mut Builder, offset: u64, position: u64, bits: u32| {
            let word = read(b, descriptor, offset, 4);
            b.field(word, position, bits, false)
        };
        let side = |b: &mut Builder, axis: usize| {
            let side = read(b, descriptor, layout::SIZE[axis], 4);
            let Some(&level) = sources.get(1) else { return side };
            let levels = field(b, layout::FORMAT, layout::LEVELS_BIT, layout::LEVELS_BITS);
            let level = mipmap::existing_level(b, level, levels);
            mipmap::side_at(b, side, level)
        };
        let address_mode = |b: &mut Builder, axis: usize| {
            // PTX counts wrap, mirror, OpenGL's clamp, clamp to the edge and clamp to the border. This holds
            // its number for each of ours, four bits apiece.
            let numbers = b.word(0x4130);
            let mode = field(b, layout::SAMPLER, layout::ADDRESS_MODE_BITS[axis], 2);
            let position = b.shl(mode, 2);
            b.field(numbers, position, 4, false)
        };
        match query {
            Query::Width => side(b, 0),
            Query::Height => side(b, 1),
            Query::Depth => side(b, 2),
            Query::Layers => array_size(b, descriptor),
            Query::ChannelType => read(b, descriptor, layout::CHANNEL_TYPE, 4),
            Query::ChannelOrder => read(b, descriptor, layout::CHANNEL_ORDER, 4),
            Query::NormalizedCoordinates => field(b, layout::FORMAT, layout::NORMALIZED_COORDINATES_BIT, 1),
            Query::ForceUnnormalized => field(b, layout::SAMPLER, layout::FORCE_UNNORMALIZED_BIT, 1),
            Query::Filter => field(b, layout::SAMPLER, layout::LINEAR_BIT, 1),
            Query::AddressX => address_mode(b, 0),
            Query::AddressY => address_mode(b, 1),
            Query::AddressZ => address_mode(b, 2),
            Query::Levels => field(b, layout::FORMAT, layout::LEVELS_BIT, layout::LEVELS_BITS),
            Query::Samples => b.word(0),
            Query::IsLinear => b.word(1),
        }
    }
}

/// Channels that a texture lacks read as 0, except the fourth, which reads as 1.
fn or_default(b: &mut Builder, image: &Image, channel: u32, value: Value, wants_floats: bool) -> Value {
    let default = match (channel, wants_floats) {
        (3, true) => Format::F32.power_of_two(0),
        (3, false) => 1,
        _ => 0,
    };
    let is_absent = b.below(image.channels, u64::from(channel) + 1);
    b.select(is_absent, default, value)
}

/// The layers of an array of textures, which for cubes are whole cubes. Anything else has none.
fn array_size(b: &mut Builder, descriptor: Value) -> Value {
    let format = read(b, descriptor, layout::FORMAT, 4);
    let layers = read(b, descriptor, layout::LAYERS, 4);
    let is_cube = flag(b, format, layout::CUBE_BIT);
    let is_array_of_cubes = flag(b, format, layout::LAYERED_CUBE_BIT);
    let cubes = b.binary(Binary::Divide { signed: false }, layers, u64::from(CUBE_FACES));
    let otherwise = b.select(is_cube, 0, layers);
    b.select(is_array_of_cubes, cubes, otherwise)
}
