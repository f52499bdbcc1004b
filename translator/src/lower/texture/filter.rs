//! Finds the texels around a point of one level, and blends or gathers them.

use ptxvk_shaders::Routine;

use super::cube::{self, Face, Projection};
use super::image::{Image, flag};
use crate::ir::{Builder, Type, Value};
use crate::ptx::{Sampling, SamplingOperands};
use crate::texture::{AddressMode, layout};

/// What `Routine::TexelIndex` gives for the border.
const OUTSIDE: u64 = 0xffff_ffff;

/// What an instruction and its sampler ask of any level.
pub struct Lookup {
    coordinates: Vec<Value>,
    offsets: Vec<Value>,
    layer: Value,
    /// Whether the coordinates are integers.
    is_fetch: bool,
    pub is_normalized: Value,
    is_linear: Value,
    /// Whether the texels on both sides of the point count, as in a blend or a gather.
    is_between: Value,
    sampler: Value,
    border: Vec<Value>,
    cube: Option<OnCube>,
}

/// On a cube, [`Lookup::layer`] is that of its first face.
struct OnCube {
    face: Face,
    is_seamless: Value,
}

/// Where a point falls along one axis.
struct Axis {
    mode: Value,
    position: Value,
    /// Of the texel after `position`, in 256ths.
    weight: Value,
}

impl Lookup {
    pub fn new(
        b: &mut Builder,
        sampling: Sampling,
        operands: &SamplingOperands<Value>,
        image: &Image,
        sampler: Value,
        wants_floats: bool,
    ) -> Lookup {
        let no = b.boolean(false);
        let is_fetch = sampling.is_fetch;
        let is_linear = if wants_floats && !is_fetch { flag(b, sampler, layout::LINEAR_BIT) } else { no };
        let asks_normalized = flag(b, image.format, layout::NORMALIZED_COORDINATES_BIT);
        let is_overridden = flag(b, sampler, layout::FORCE_UNNORMALIZED_BIT);
        Lookup {
            coordinates: operands.coordinates.to_vec(),
            offsets: operands.offsets.to_vec(),
            layer: *operands.layer,
            is_fetch,
            is_normalized: if is_fetch { no } else { b.select(is_overridden, no, asks_normalized) },
            is_linear,
            is_between: if sampling.gathers.is_some() { b.boolean(true) } else { is_linear },
            sampler,
            border: image.border(b),
            cube: None,
        }
    }

    /// Turns a direction and the number of a cube into a point on one face.
    pub fn aim_at_face(&mut self, b: &mut Builder, image: &Image, projection: &Projection) {
        self.coordinates = projection.coordinates(b);
        self.is_normalized = b.boolean(true);
        self.layer = cube::first_face(b, self.layer, image.sizes[3]);
        let is_seamless = flag(b, image.format, layout::SEAMLESS_BIT);
        self.cube = Some(OnCube { face: projection.face, is_seamless });
    }

    /// The four channels at the point.
    pub fn filter(&self, b: &mut Builder, image: &Image) -> Vec<Value> {
        let axes = self.axes(b, image);
        let nearest = self.corner(b, image, &axes, 0);
        b.if_else(self.is_linear, |b| self.blend(b, image, &axes, nearest), |_| nearest.into())
    }

    /// One channel of the four texels that would be blended.
    pub fn gather(&self, b: &mut Builder, image: &Image, channel: u32) -> Vec<Value> {
        let axes = self.axes(b, image);
        // Counter-clockwise from the lower left, with rows counted downwards.
        let corners = [0b10, 0b11, 0b01, 0b00];
        corners.map(|corner| self.corner(b, image, &axes, corner)[channel as usize]).into()
    }

    fn axes(&self, b: &mut Builder, image: &Image) -> Vec<Axis> {
        let axis = |(index, &coordinate): (usize, &Value)| {
            let mode = self.address_mode(b, index);
            let position_and_weight = if self.is_fetch {
                b.widen(coordinate)
            } else {
                let arguments = [coordinate, image.sizes[index], self.is_normalized, self.is_between, mode];
                b.call(Routine::TexelPosition, Type::I64, &arguments)
            };
            let position = b.low_word(position_and_weight);
            let offset = b.extend_from(self.offsets[index], 4, true);
            Axis { mode, position: b.add(position, offset), weight: b.high_word(position_and_weight) }
        };
        self.coordinates.iter().enumerate().map(axis).collect()
    }

    fn address_mode(&self, b: &mut Builder, axis: usize) -> Value {
        // Past the end of a one-dimensional fetch lies the border, whatever the sampler says.
        if self.is_fetch && self.coordinates.len() == 1 {
            return b.word(AddressMode::Border as u64);
        }
        // The modes that repeat need normalised coordinates.
        let asked = b.field(self.sampler, layout::ADDRESS_MODE_BITS[axis], 2, false);
        let is_border = b.eq(asked, AddressMode::Border as u64);
        let is_allowed = b.or(self.is_normalized, is_border);
        let clamp = b.word(AddressMode::Clamp as u64);
        let mode = b.select(is_allowed, asked, clamp);
        self.cube.as_ref().map_or(mode, |cube| b.select(cube.is_seamless, clamp, mode))
    }

    /// The texel that is one step on along each axis whose bit is set in `corner`.
    fn corner(&self, b: &mut Builder, image: &Image, axes: &[Axis], corner: u64) -> [Value; 4] {
        let steps = axes.iter().enumerate().map(|(index, axis)| b.add(axis.position, corner >> index & 1));
        let mut positions: Vec<_> = steps.collect();
        let mut layer = self.layer;
        if let Some(cube) = &self.cube {
            let may_cross = b.and(cube.is_seamless, self.is_between);
            let texel = cube.face.texel(b, [positions[0], positions[1]], image.sizes[0], may_cross);
            positions = vec![texel.x, texel.y];
            layer = b.add(layer, texel.face);
        }

        let zero = b.word(0);
        let last_layer = b.sub(image.sizes[3], 1);
        let mut place = [zero, zero, zero, b.umin(layer, last_layer)];
        let mut is_outside = b.boolean(false);
        for (number, (axis, position)) in axes.iter().zip(positions).enumerate() {
            let index = b.call(Routine::TexelIndex, Type::I32, &[position, image.sizes[number], axis.mode]);
            let is_border = b.eq(index, OUTSIDE);
            is_outside = b.or(is_outside, is_border);
            place[number] = b.select(is_border, 0, index);
        }
        let texel = image.texel(b, place);
        std::array::from_fn(|channel| b.select(is_outside, self.border[channel], texel[channel]))
    }

    /// Blends along x first, then y, then z.
    fn blend(&self, b: &mut Builder, image: &Image, axes: &[Axis], first: [Value; 4]) -> Vec<Value> {
        let mut texels = vec![first];
        texels.extend((1..1 << axes.len()).map(|corner| self.corner(b, image, axes, corner)));
        for axis in axes {
            let blend_pair = |pair: &[[Value; 4]]| {
                std::array::from_fn(|channel| {
                    b.call(Routine::TexelBlend, Type::I32, &[pair[0][channel], pair[1][channel], axis.weight])
                })
            };
            texels = texels.chunks(2).map(blend_pair).collect();
        }
        texels[0].into()
    }
}
