//! Texture sampling, as the CUDA programming guide describes it.

use ptxvk_abi::texture::{AddressMode, Descriptor, Element, Filter, Sampler};

use crate::real::{F16, F32, NEAREST};
use crate::{Memory, Result, from_bytes, number, saturate};

#[derive(Clone, Copy)]
pub struct Texture {
    pub descriptor: Descriptor,
    /// Their address.
    pub texels: u64,
}

/// What an instruction asks of a texture.
pub struct Read<'a> {
    pub sampler: Sampler,
    pub wants_floats: bool,
    /// Whether the coordinates are integers.
    pub is_fetch: bool,
    pub gathers: Option<u32>,
    pub coordinates: &'a [u64],
    pub layer: u64,
    pub offsets: &'a [u64],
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

    pub fn sample(&self, memory: &mut Memory, read: &Read) -> Result<[u32; 4]> {
        let [(columns, across), (rows, down), (slices, deep)] = [0, 1, 2].map(|axis| self.axis(read, axis));
        let layer = (read.layer as i64).min(self.sizes()[3] - 1);
        let mut texel = |channel: u32, [x, y, z]: [usize; 3]| match (columns[x], rows[y], slices[z]) {
            (Some(x), Some(y), Some(z)) => {
                self.channel(memory, [x * self.texel_bytes(), y, z, layer], channel)
            }
            _ => Ok(0),
        };
        let mut results = [0; 4];
        for (index, result) in results.iter_mut().enumerate() {
            let channel = read.gathers.unwrap_or(index as u32);
            *result = if channel >= self.descriptor.channels {
                u32::from(channel == 3) * if read.wants_floats { 1_f32.to_bits() } else { 1 }
            } else if read.gathers.is_some() {
                texel(channel, [[0, 1, 0], [1, 1, 0], [1, 0, 0], [0, 0, 0]][index])?
            } else {
                let mut row = |y, z| {
                    Result::Ok(blend([texel(channel, [0, y, z])?, texel(channel, [1, y, z])?], across))
                };
                let mut slice = |z| Result::Ok(blend([row(0, z)?, row(1, z)?], down));
                blend([slice(0)?, slice(1)?], deep)
            };
        }
        Ok(results)
    }

    /// The two texels around a coordinate, and the weight of the second.
    fn axis(&self, read: &Read, axis: usize) -> ([Option<i64>; 2], f32) {
        let Some(&bits) = read.coordinates.get(axis) else { return ([Some(0); 2], 0.0) };
        let (sampler, size) = (read.sampler, self.sizes()[axis]);
        let normalized =
            self.descriptor.normalized_coordinates && !sampler.force_unnormalized && !read.is_fetch;
        let is_between = read.gathers.is_some() || (sampler.filter == Filter::Linear && read.wants_floats);
        let mode = match sampler.address[axis] {
            _ if read.is_fetch && read.coordinates.len() == 1 => AddressMode::Border,
            AddressMode::Wrap | AddressMode::Mirror if !normalized => AddressMode::Clamp,
            mode => mode,
        };
        let (first, weight) = if read.is_fetch {
            (number(bits, 32, true) as i64, 0.0)
        } else {
            let given = f32::from_bits(bits as u32);
            let mut x = if given.is_nan() || given.is_subnormal() {
                0.0
            } else {
                given.clamp(-(1 << 29) as f32, (1 << 29) as f32)
            };
            if normalized {
                x = if matches!(mode, AddressMode::Wrap | AddressMode::Mirror) {
                    x % 2.0
                } else {
                    x.clamp(-2.0, 2.0)
                } * size as f32;
            }
            x -= if is_between { 0.5 } else { 0.0 };
            (
                x.floor() as i64,
                if is_between { ((x - x.floor()) * 256.0).round_ties_even() / 256.0 } else { 0.0 },
            )
        };
        let first = first + number(read.offsets[axis], 4, true) as i64;
        ([first, first + 1].map(|index| locate(index, size, mode)), weight)
    }

    /// The greatest integer, if integers stand for fractions of that.
    fn scale(&self) -> Option<f32> {
        let bits = 8 * self.descriptor.element.bytes();
        (self.descriptor.normalized_read && bits < 32)
            .then(|| ((1 << (bits - u32::from(self.is_signed()))) - 1) as f32)
    }

    fn channel(&self, memory: &mut Memory, place: [i64; 4], channel: u32) -> Result<u32> {
        let size = self.descriptor.element.bytes();
        let bits = from_bytes(memory.bytes(self.address(place) + u64::from(channel * size), size as usize)?);
        let integer = number(bits, 8 * size, self.is_signed());
        Ok(match (self.descriptor.element, self.scale()) {
            (Element::F16, _) => F32.round(&F16.value(bits), NEAREST, false) as u32,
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
