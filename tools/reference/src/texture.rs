//! Texture sampling, as the CUDA programming guide's "Texture Fetching" describes it.

mod cube;
mod mipmap;
mod srgb;

use ptxvk_abi::texture::{AddressMode, CUBE_FACES, Descriptor, Element, Filter, Sampler};
use ptxvk_ptx::{Level, Sampling, SamplingOperands};

use self::cube::{Face, Projection};
use crate::error::Result;
use crate::memory::Memory;
use crate::real::{F16, F32, NEAREST};
use crate::words::{number, saturate};

const ALPHA: u32 = 3;

#[derive(Clone, Copy)]
pub struct Texture {
    pub descriptor: Descriptor,
    /// Their address.
    pub texels: u64,
}

/// What an instruction asks of a texture.
pub struct Read<'a> {
    pub sampling: Sampling,
    pub operands: SamplingOperands<'a, u64>,
    pub sampler: Sampler,
    pub wants_floats: bool,
}

/// What a read comes to on any level.
struct Point {
    /// The bits of integers or of floats.
    coordinates: Vec<u32>,
    is_normalized: bool,
    /// On a cube, that of its first face.
    layer: i64,
    face: Option<Face>,
}

/// Where a point falls along an axis.
#[derive(Clone, Copy)]
struct Axis {
    /// It may be outside the texture.
    first: i64,
    /// Of the texel after that.
    weight: f32,
    mode: AddressMode,
}

impl Read<'_> {
    /// Whether the texels on both sides of a point count.
    fn is_between(&self) -> bool {
        let blends = self.sampler.filter == Filter::Linear && self.wants_floats && !self.sampling.is_fetch;
        blends || self.sampling.gathers.is_some()
    }
}

impl Texture {
    /// Width, height, depth and layers.
    pub fn sizes(&self) -> [i64; 4] {
        let Descriptor { width, height, depth, layers, .. } = self.descriptor;
        [width, height, depth, layers.max(1)].map(i64::from)
    }

    pub fn texel_bytes(&self) -> i64 {
        (self.descriptor.channels * self.descriptor.element.bytes()).into()
    }

    pub fn is_signed(&self) -> bool {
        matches!(self.descriptor.element, Element::S8 | Element::S16 | Element::S32)
    }

    pub fn address(&self, [byte, y, z, layer]: [i64; 4]) -> u64 {
        let [_, height, depth, _] = self.sizes();
        self.texels + ((layer * depth + z) * height + y) as u64 * self.descriptor.row_bytes() + byte as u64
    }

    pub fn sample(&self, memory: &Memory, read: &Read) -> Result<[u32; 4]> {
        let projection = read.sampling.is_cube.then(|| Projection::new(&floats(read.operands.coordinates)));
        let point = self.point(read, projection.as_ref());
        let asked = match read.sampling.level {
            Level::Base => return self.sample_level(memory, read, &point),
            Level::Explicit => mipmap::explicit_level(read.operands.level[0] as u32, read.sampling.is_fetch),
            Level::Gradients => {
                let scales = if point.is_normalized { self.sizes() } else { [1; 4] };
                let gradients = read.operands.level.chunks(read.sampling.dimensions).map(floats);
                let on_face = |gradient: Vec<f32>| match &projection {
                    Some(projection) => projection.gradient(&gradient).into(),
                    None => gradient,
                };
                mipmap::level_of_gradients(gradients.map(on_face), scales)
            }
        };
        let choice = mipmap::choose(self.descriptor.mipmaps, asked, read.wants_floats);
        let finer = self.level(choice.finer).sample_level(memory, read, &point)?;
        if choice.weight == 0.0 {
            return Ok(finer);
        }
        let coarser = self.level(choice.finer + 1).sample_level(memory, read, &point)?;
        Ok(std::array::from_fn(|channel| blend([finer[channel], coarser[channel]], choice.weight)))
    }

    fn level(&self, level: u32) -> Texture {
        let texels = self.texels + self.descriptor.level_offset(level);
        Texture { descriptor: self.descriptor.level(level), texels }
    }

    fn point(&self, read: &Read, projection: Option<&Projection>) -> Point {
        let layer = i64::from(*read.operands.layer as u32);
        let Some(projection) = projection else {
            let is_overridden = read.sampler.force_unnormalized || read.sampling.is_fetch;
            return Point {
                coordinates: read.operands.coordinates.iter().map(|&bits| bits as u32).collect(),
                is_normalized: self.descriptor.normalized_coordinates && !is_overridden,
                layer,
                face: None,
            };
        };
        let cubes = (self.descriptor.layers / CUBE_FACES).max(1);
        Point {
            coordinates: projection.coordinates().map(f32::to_bits).into(),
            is_normalized: true,
            layer: layer.min(i64::from(cubes) - 1) * i64::from(CUBE_FACES),
            face: Some(projection.face),
        }
    }

    fn sample_level(&self, memory: &Memory, read: &Read, point: &Point) -> Result<[u32; 4]> {
        let axes = [0, 1, 2].map(|axis| self.axis(read, point, axis));
        let [across, down, deep] = axes.map(|axis| axis.weight);
        let texel = |channel: u32, steps: [i64; 3]| match self.corner(read, point, axes, steps) {
            Some(place) => self.channel(memory, place, channel),
            None => Ok(self.descriptor.border[channel as usize]),
        };
        let mut results = [0; 4];
        for (index, result) in results.iter_mut().enumerate() {
            let channel = read.sampling.gathers.unwrap_or(index as u32);
            *result = if channel >= self.descriptor.channels {
                u32::from(channel == ALPHA) * if read.wants_floats { 1_f32.to_bits() } else { 1 }
            } else if read.sampling.gathers.is_some() {
                texel(channel, [[0, 1, 0], [1, 1, 0], [1, 0, 0], [0, 0, 0]][index])?
            } else {
                let row = |y, z| {
                    Result::Ok(blend([texel(channel, [0, y, z])?, texel(channel, [1, y, z])?], across))
                };
                let slice = |z| Result::Ok(blend([row(0, z)?, row(1, z)?], down));
                blend([slice(0)?, slice(1)?], deep)
            };
        }
        Ok(results)
    }

    fn is_seamless(&self, point: &Point) -> bool {
        point.face.is_some() && self.descriptor.cube.is_some_and(|cube| cube.seamless)
    }

    fn axis(&self, read: &Read, point: &Point, axis: usize) -> Axis {
        let Some(&bits) = point.coordinates.get(axis) else {
            return Axis { first: 0, weight: 0.0, mode: AddressMode::Clamp };
        };
        let mode = match read.sampler.address[axis] {
            _ if read.sampling.is_fetch && point.coordinates.len() == 1 => AddressMode::Border,
            _ if self.is_seamless(point) => AddressMode::Clamp,
            AddressMode::Wrap | AddressMode::Mirror if !point.is_normalized => AddressMode::Clamp,
            mode => mode,
        };
        let offset = number(read.operands.offsets[axis], 4, true) as i64;
        if read.sampling.is_fetch {
            return Axis { first: i64::from(bits as i32) + offset, weight: 0.0, mode };
        }

        const LARGE: f32 = (1 << 29) as f32;
        let given = f32::from_bits(bits);
        let mut x = if given.is_nan() || given.is_subnormal() { 0.0 } else { given.clamp(-LARGE, LARGE) };
        if point.is_normalized {
            let repeats = matches!(mode, AddressMode::Wrap | AddressMode::Mirror);
            x = if repeats { x % 2.0 } else { x.clamp(-2.0, 2.0) } * self.sizes()[axis] as f32;
        }
        let mut weight = 0.0;
        if read.is_between() {
            x -= 0.5;
            weight = ((x - x.floor()) * 256.0).round_ties_even() / 256.0;
        }
        Axis { first: x.floor() as i64 + offset, weight, mode }
    }

    /// The x, y, z and layer of the texel that is so many steps on, or none for the border.
    fn corner(&self, read: &Read, point: &Point, axes: [Axis; 3], steps: [i64; 3]) -> Option<[i64; 4]> {
        let [width, height, depth, layers] = self.sizes();
        let [mut x, mut y, z] = [0, 1, 2].map(|axis| axes[axis].first + steps[axis]);
        let mut layer = point.layer;
        if let Some(mut face) = point.face {
            if self.is_seamless(point) && read.is_between() {
                (face, [x, y]) = face.texel([x, y], width);
            }
            layer += face.layer();
        }
        Some([
            locate(x, width, axes[0].mode)?,
            locate(y, height, axes[1].mode)?,
            locate(z, depth, axes[2].mode)?,
            layer.min(layers - 1),
        ])
    }

    /// The greatest integer, if integers stand for fractions of that.
    fn scale(&self) -> Option<f32> {
        let bits = 8 * self.descriptor.element.bytes();
        (self.descriptor.normalized_read && bits < 32)
            .then(|| ((1 << (bits - u32::from(self.is_signed()))) - 1) as f32)
    }

    fn channel(&self, memory: &Memory, [x, y, z, layer]: [i64; 4], channel: u32) -> Result<u32> {
        let size = self.descriptor.element.bytes();
        let address = self.address([x * self.texel_bytes(), y, z, layer]) + u64::from(channel * size);
        let bits = memory.load(address, size as usize)?;
        let integer = number(bits, 8 * size, self.is_signed());
        Ok(match (self.descriptor.element, self.scale()) {
            (Element::F16, _) => F32.round(&F16.value(bits), NEAREST, false) as u32,
            _ if self.descriptor.srgb && channel != ALPHA => srgb::to_linear(bits as u8).to_bits(),
            (_, Some(most)) => (integer as f32 / most).max(-1.0).to_bits(),
            _ => integer as u32,
        })
    }

    /// The nearest that a channel can hold.
    pub fn encode(&self, value: u32) -> u64 {
        let integer = match (self.descriptor.element, self.scale()) {
            (Element::F16, _) => return F16.round(&F32.value(value.into()), NEAREST, false),
            (_, Some(most)) => (f32::from_bits(value).clamp(-1.0, 1.0) * most).round_ties_even() as i128,
            _ => number(value.into(), 32, self.is_signed()),
        };
        saturate(integer, 8 * self.descriptor.element.bytes(), self.is_signed()) as u64
    }
}

fn floats(values: &[u64]) -> Vec<f32> {
    values.iter().map(|&bits| f32::from_bits(bits as u32)).collect()
}

/// The texel that an index stands for, or none for the border.
fn locate(index: i64, size: i64, mode: AddressMode) -> Option<i64> {
    match mode {
        AddressMode::Wrap => Some(index.rem_euclid(size)),
        AddressMode::Mirror => {
            Some(index.rem_euclid(2 * size).min(2 * size - 1 - index.rem_euclid(2 * size)))
        }
        AddressMode::Border => (0..size).contains(&index).then_some(index),
        _ => Some(index.clamp(0, size - 1)),
    }
}

fn blend([first, second]: [u32; 2], weight: f32) -> u32 {
    match weight {
        0.0 => first,
        1.0 => second,
        _ => ((1.0 - weight) * f32::from_bits(first) + weight * f32::from_bits(second)).to_bits(),
    }
}
