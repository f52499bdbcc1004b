//! Texture reads, as loads and arithmetic on what a [`crate::texture::Descriptor`] says at run time.

use ptxvk_shaders::Routine;

use super::Lowering;
use crate::ir::{Access, Builder, Memory, Type, Value};
use crate::ptx::{self, Format, Instruction, Order, VariableKind};
use crate::texture::{AddressMode, layout};

/// What `Routine::TexelIndex` gives for the border.
const OUTSIDE: u64 = 0xffff_ffff;

struct Texture {
    texels: Value,
    row_bytes: Value,
    element: Value,
    channels: Value,
    normalize: Value,
}

/// Where a read falls along one axis.
struct Axis {
    size: Value,
    mode: Value,
    position: Value,
    /// Of the texel after `position`.
    weight: Value,
}

impl Lowering<'_> {
    pub(super) fn sample(
        &mut self,
        instruction: &Instruction,
        sources: &[Value],
        has_sampler: bool,
    ) -> Vec<Value> {
        let descriptor = self.plan.addressing.device_address(&mut self.b, sources[0]);
        let sampler_descriptor = if has_sampler { self.sampler_address(sources[1]) } else { descriptor };
        let coordinates = &sources[1 + usize::from(has_sampler)..];
        let is_fetch = instruction.sources[sources.len() - 1].ty != ptx::Type::F32;
        let reads_floats = instruction.results[0].ty == ptx::Type::F32;

        let b = &mut self.b;
        let (format, sampler) =
            (read(b, descriptor, layout::FORMAT, 4), read(b, sampler_descriptor, layout::SAMPLER, 4));
        let texture = Texture {
            texels: read(b, descriptor, layout::TEXELS, 8),
            row_bytes: read(b, descriptor, layout::ROW_BYTES, 4),
            element: b.field(format, 0, 4, false),
            channels: b.field(format, layout::CHANNELS_BIT, 3, false),
            normalize: flag(b, format, layout::NORMALIZED_READ_BIT),
        };
        let no = b.boolean(false);
        let linear = if reads_floats && !is_fetch { flag(b, sampler, layout::LINEAR_BIT) } else { no };
        let (asked, forced_off) = (
            flag(b, format, layout::NORMALIZED_COORDINATES_BIT),
            flag(b, sampler, layout::FORCE_UNNORMALIZED_BIT),
        );
        let normalized = if is_fetch { no } else { b.select(forced_off, no, asked) };

        let axis = |(index, &coordinate): (usize, &Value)| {
            let size = read(b, descriptor, layout::SIZE[index], 4);
            let written = b.field(sampler, layout::ADDRESS_MODE_BITS[index], 2, false);
            let (is_border, clamp) =
                (b.eq(written, AddressMode::Border as u64), b.word(AddressMode::Clamp as u64));
            let is_allowed = b.or(normalized, is_border);
            let mode = b.select(is_allowed, written, clamp);
            if is_fetch {
                // Past the end of a one-dimensional fetch lie zeros.
                let mode = if coordinates.len() == 1 { b.word(AddressMode::Border as u64) } else { mode };
                return Axis { size, mode, position: coordinate, weight: b.word(0) };
            }
            let both =
                b.call(Routine::TexelPosition, Type::I64, &[coordinate, size, normalized, linear, mode]);
            Axis { size, mode, position: b.low_word(both), weight: b.high_word(both) }
        };
        let axes: Vec<_> = coordinates.iter().enumerate().map(axis).collect();

        let nearest = texture.texel(b, &axes, &[0, 0]);
        let values = b.if_else(linear, |b| texture.blend(b, &axes, nearest.clone()), |_| nearest.clone());
        // Channels that the texture lacks read as 0, 0 and 1.
        let one = if reads_floats { Format::F32.power_of_two(0) } else { 1 };
        let fill = |(channel, value): (u64, Value)| {
            let is_absent = b.below(texture.channels, channel + 1);
            b.select(is_absent, if channel == 3 { one } else { 0 }, value)
        };
        (0..).zip(values).map(fill).collect()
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
}

impl Texture {
    /// The four channels of the texel that is `steps` past the axes' positions.
    fn texel(&self, b: &mut Builder, axes: &[Axis], steps: &[u64; 2]) -> Vec<Value> {
        let size_log = b.and(self.element, 3);
        let texel_bytes = b.shl(self.channels, size_log);
        let (mut start, mut is_outside) = (self.texels, b.boolean(false));
        for ((axis, &step), stride) in axes.iter().zip(steps).zip([texel_bytes, self.row_bytes]) {
            let position = b.add(axis.position, step);
            let index = b.call(Routine::TexelIndex, Type::I32, &[position, axis.size, axis.mode]);
            let is_border = b.eq(index, OUTSIDE);
            is_outside = b.or(is_outside, is_border);
            let index = b.select(is_border, 0, index);
            let (index, stride) = (b.widen(index), b.widen(stride));
            let offset = b.mul(index, stride);
            start = b.add(start, offset);
        }
        let last_channel = b.sub(self.channels, 1);
        let channel = |channel: u64| {
            let present = b.umin(last_channel, channel);
            let offset = b.shl(present, size_log);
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

    fn blend(&self, b: &mut Builder, axes: &[Axis], first: Vec<Value>) -> Vec<Value> {
        let mix = |b: &mut Builder, from: Vec<Value>, to: Vec<Value>, axis: &Axis| -> Vec<Value> {
            from.into_iter()
                .zip(to)
                .map(|(from, to)| b.call(Routine::TexelBlend, Type::I32, &[from, to, axis.weight]))
                .collect()
        };
        let beside = self.texel(b, axes, &[1, 0]);
        let row = mix(b, first, beside, &axes[0]);
        let Some(vertical) = axes.get(1) else { return row };
        let (below, diagonal) = (self.texel(b, axes, &[0, 1]), self.texel(b, axes, &[1, 1]));
        let next_row = mix(b, below, diagonal, &axes[0]);
        mix(b, row, next_row, vertical)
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
