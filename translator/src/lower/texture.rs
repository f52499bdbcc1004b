//! Texture reads and queries, as loads and arithmetic on what a [`crate::texture::Descriptor`] says at run time.

use ptxvk_shaders::Routine;

use super::Lowering;
use crate::ir::{Access, Binary, Builder, Float, FloatOp, Memory, Type, Value};
use crate::ptx::{self, Format, Instruction, Order, Query, Sampling, VariableKind};
use crate::texture::{AddressMode, layout};

/// What `Routine::TexelIndex` gives for the border.
const OUTSIDE: u64 = 0xffff_ffff;

/// What a descriptor says of the texels.
pub struct Image {
    texels: Value,
    row_bytes: Value,
    format: Value,
    /// Width, height, depth, and layers, of which there is at least one.
    pub sizes: [Value; 4],
    pub element: Value,
    pub channels: Value,
    pub normalize: Value,
    /// The base-two logarithm of the bytes in a channel.
    pub size_log: Value,
    pub texel_bytes: Value,
}

/// Where a read falls along one axis.
struct Axis {
    mode: Value,
    position: Value,
    /// Of the texel after `position`.
    weight: Value,
}

impl Lowering<'_> {
    pub(super) fn sample(
        &mut self,
        sampling: Sampling,
        instruction: &Instruction,
        sources: &[Value],
    ) -> Vec<Value> {
        let Sampling { dimensions, has_sampler, gathers } = sampling;
        let descriptor = self.plan.addressing.device_address(&mut self.b, sources[0]);
        let sampler = if has_sampler { self.sampler_address(sources[1]) } else { descriptor };
        let (coordinates, rest) = sources[1 + usize::from(has_sampler)..].split_at(dimensions);
        let is_fetch = instruction.sources[1 + usize::from(has_sampler)].ty != ptx::Type::F32;
        let (b, ty) = (&mut self.b, instruction.results[0].ty);
        let (image, sampler) = (Image::new(b, descriptor), read(b, sampler, layout::SAMPLER, 4));

        let (no, last_layer) = (b.boolean(false), b.sub(image.sizes[3], 1));
        let linear =
            if ty.format().is_some() && !is_fetch { flag(b, sampler, layout::LINEAR_BIT) } else { no };
        let is_between = if gathers.is_some() { b.boolean(true) } else { linear };
        let (asked, forced_off) = (
            flag(b, image.format, layout::NORMALIZED_COORDINATES_BIT),
            flag(b, sampler, layout::FORCE_UNNORMALIZED_BIT),
        );
        let normalized = if is_fetch { no } else { b.select(forced_off, no, asked) };
        let axis = |(index, &coordinate): (usize, &Value)| {
            let written = b.field(sampler, layout::ADDRESS_MODE_BITS[index], 2, false);
            let (is_border, clamp) =
                (b.eq(written, AddressMode::Border as u64), b.word(AddressMode::Clamp as u64));
            let is_allowed = b.or(normalized, is_border);
            // Past the end of a one-dimensional fetch lie zeros.
            let mode = if is_fetch && dimensions == 1 {
                b.word(AddressMode::Border as u64)
            } else {
                b.select(is_allowed, written, clamp)
            };
            let both = match is_fetch {
                true => b.widen(coordinate),
                false => b.call(
                    Routine::TexelPosition,
                    Type::I64,
                    &[coordinate, image.sizes[index], normalized, is_between, mode],
                ),
            };
            let (position, offset) = (b.low_word(both), b.extend_from(rest[1 + index], 4, true));
            Axis { mode, position: b.add(position, offset), weight: b.high_word(both) }
        };
        let axes: Vec<_> = coordinates.iter().enumerate().map(axis).collect();
        let layer = b.umin(rest[0], last_layer);

        let read: Vec<_> = match gathers {
            // Counter-clockwise from the lower left, with rows counted downwards.
            Some(channel) => [0b10, 0b11, 0b01, 0b00]
                .map(|corner| (channel.into(), image.texel(b, &axes, layer, corner)[channel as usize]))
                .into(),
            None => {
                let nearest = image.texel(b, &axes, layer, 0);
                (0..)
                    .zip(b.if_else(
                        linear,
                        |b| image.blend(b, &axes, layer, nearest.clone()),
                        |_| nearest.clone(),
                    ))
                    .collect()
            }
        };
        // Channels that the texture lacks read as 0, 0 and 1.
        let one = if ty.format().is_some() { Format::F32.power_of_two(0) } else { 1 };
        let finish = |(channel, value): (u64, Value)| {
            let is_absent = b.below(image.channels, channel + 1);
            let value = b.select(is_absent, if channel == 3 { one } else { 0 }, value);
            if ty.lane() == ptx::Type::F16 {
                b.float(Float::new(FloatOp::Convert { from: Format::F32 }, Format::F16), &[value])
            } else {
                value
            }
        };
        let values: Vec<_> = read.into_iter().map(finish).collect();
        let is_resident = b.boolean(true);
        values
            .chunks(ty.lanes() as usize)
            .map(|lanes| b.pack(lanes, ty.lane().bits()))
            .chain([is_resident])
            .collect()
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
        let (is_null, offset) = (self.b.eq(handle, 0), self.b.word(self.module.layout.offsets[first]));
        let default = self.in_data(offset);
        self.b.select(is_null, default, address)
    }

    /// `txq` and `suq`
    pub(super) fn query(&mut self, query: Query, handle: Value) -> Value {
        let (descriptor, b) = (self.plan.addressing.device_address(&mut self.b, handle), &mut self.b);
        let address_mode = |axis: usize| (layout::SAMPLER, layout::ADDRESS_MODE_BITS[axis], 2);
        let (offset, position, bits) = match query {
            Query::Width => (layout::SIZE[0], 0, 32),
            Query::Height => (layout::SIZE[1], 0, 32),
            Query::Depth => (layout::SIZE[2], 0, 32),
            Query::Layers => (layout::LAYERS, 0, 32),
            Query::ChannelType => (layout::CHANNEL_TYPE, 0, 32),
            Query::ChannelOrder => (layout::CHANNEL_ORDER, 0, 32),
            Query::NormalizedCoordinates => (layout::FORMAT, layout::NORMALIZED_COORDINATES_BIT, 1),
            Query::ForceUnnormalized => (layout::SAMPLER, layout::FORCE_UNNORMALIZED_BIT, 1),
            Query::Filter => (layout::SAMPLER, layout::LINEAR_BIT, 1),
            Query::AddressX => address_mode(0),
            Query::AddressY => address_mode(1),
            Query::AddressZ => address_mode(2),
            Query::Levels | Query::Samples | Query::IsLinear => return b.word(1),
        };
        let word = read(b, descriptor, offset, 4);
        let shifted = b.shr(word, position);
        let answer = b.extend_from(shifted, bits, false);
        if bits != 2 {
            return answer;
        }
        // PTX counts wrap, mirror, OpenGL's clamp, clamp to the edge and clamp to the border.
        let (numbers, position) = (b.word(0x4130), b.shl(answer, 2));
        b.field(numbers, position, 4, false)
    }
}

impl Image {
    pub fn new(b: &mut Builder, descriptor: Value) -> Image {
        let [width, height, depth] = layout::SIZE.map(|offset| read(b, descriptor, offset, 4));
        let (format, layers) =
            (read(b, descriptor, layout::FORMAT, 4), read(b, descriptor, layout::LAYERS, 4));
        let (channels, size_log) = (b.field(format, layout::CHANNELS_BIT, 3, false), b.and(format, 3));
        Image {
            texels: read(b, descriptor, layout::TEXELS, 8),
            row_bytes: read(b, descriptor, layout::ROW_BYTES, 4),
            format,
            sizes: [width, height, depth, b.binary(Binary::Maximum { signed: false }, layers, 1)],
            element: b.field(format, 0, 4, false),
            channels,
            normalize: flag(b, format, layout::NORMALIZED_READ_BIT),
            size_log,
            texel_bytes: b.shl(channels, size_log),
        }
    }

    /// The device address of a byte in a row, by the row's y, z and layer.
    pub fn address(&self, b: &mut Builder, [byte, y, z, layer]: [Value; 4]) -> Value {
        let row = [(self.sizes[2], z), (self.sizes[1], y)].into_iter().fold(layer, |above, (size, index)| {
            let first = b.mul(above, size);
            b.add(first, index)
        });
        let [row, row_bytes, byte] = [row, self.row_bytes, byte].map(|value| b.widen(value));
        let offset = b.mul(row, row_bytes);
        let start = b.add(self.texels, offset);
        b.add(start, byte)
    }

    /// The four channels of the texel that is one step on along each axis whose bit is set in `corner`.
    fn texel(&self, b: &mut Builder, axes: &[Axis], layer: Value, corner: u64) -> Vec<Value> {
        let (zero, mut is_outside) = (b.word(0), b.boolean(false));
        let mut indices = [zero, zero, zero, layer];
        for (number, axis) in axes.iter().enumerate() {
            let position = b.add(axis.position, corner >> number & 1);
            let index = b.call(Routine::TexelIndex, Type::I32, &[position, self.sizes[number], axis.mode]);
            let is_border = b.eq(index, OUTSIDE);
            is_outside = b.or(is_outside, is_border);
            indices[number] = b.select(is_border, 0, index);
        }
        indices[0] = b.mul(indices[0], self.texel_bytes);
        let (start, last_channel) = (self.address(b, indices), b.sub(self.channels, 1));
        let channel = |channel: u64| {
            let present = b.umin(last_channel, channel);
            let offset = b.shl(present, self.size_log);
            let offset = b.widen(offset);
            let address = b.add(start, offset);
            let (aligned, low) = (b.and(address, !3), b.low_word(address));
            let (word, byte) = (read(b, aligned, 0, 4), b.and(low, 3));
            let shift = b.shl(byte, 3);
            let bits = b.shr(word, shift);
            let value = b.call(Routine::TexelValue, Type::I32, &[bits, self.element, self.normalize]);
            b.select(is_outside, 0, value)
        };
        (0..4).map(channel).collect()
    }

    /// Blends along x first, then y, then z.
    fn blend(&self, b: &mut Builder, axes: &[Axis], layer: Value, first: Vec<Value>) -> Vec<Value> {
        let mut texels = first;
        texels.extend((1..1 << axes.len()).flat_map(|corner| self.texel(b, axes, layer, corner)));
        for axis in axes {
            let pairs = texels.chunks(8).flat_map(|pair| pair[..4].iter().zip(&pair[4..]));
            texels = pairs
                .map(|(&from, &to)| b.call(Routine::TexelBlend, Type::I32, &[from, to, axis.weight]))
                .collect();
        }
        texels
    }
}

fn read(b: &mut Builder, base: Value, offset: u64, bytes: u8) -> Value {
    let address = b.add(base, offset);
    b.load(Access::new(Memory::Global, bytes, Order::ReadOnly), address)
}

fn flag(b: &mut Builder, word: Value, bit: u64) -> Value {
    let masked = b.and(word, 1 << bit);
    b.ne(masked, 0)
}
