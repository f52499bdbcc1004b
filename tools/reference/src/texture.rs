//! Texture sampling, as the CUDA programming guide describes it.

use ptxvk_translator::ptx::Type;
use ptxvk_translator::texture::{AddressMode, Descriptor, Element, Filter, Sampler};

use crate::real::{F16, F32, NEAREST};
use crate::{Error, Result, join, number};

pub struct Texture {
    descriptor: Descriptor,
    texels: Vec<u8>,
}

impl Texture {
    pub fn new(descriptor: Descriptor, texels: &[u8]) -> Result<Texture> {
        let sizes = [descriptor.width, descriptor.height, descriptor.channels, descriptor.element.bytes()];
        if texels.is_empty() || sizes.into_iter().map(u128::from).product::<u128>() != texels.len() as u128 {
            return Err(Error::Invalid(
                "a texture's size does not fit its texels, or it has none".to_owned(),
            ));
        }
        Ok(Texture { descriptor, texels: texels.to_vec() })
    }

    pub fn sample(
        &self,
        sampler: Option<Sampler>,
        result: Type,
        coordinate: Type,
        coordinates: &[u64],
    ) -> Vec<u64> {
        let (sampler, is_fetch) = (sampler.unwrap_or(self.descriptor.sampler), coordinate != Type::F32);
        let normalized = self.descriptor.normalized_coordinates && !sampler.force_unnormalized && !is_fetch;
        let linear = sampler.filter == Filter::Linear && result == Type::F32 && !is_fetch;

        // Along each axis: the two texels around the coordinate, and the weight of the second.
        let axis = |axis: usize| {
            let Some(&bits) = coordinates.get(axis) else { return ([Some(0); 2], 0.0) };
            let size = [self.descriptor.width, self.descriptor.height][axis];
            let mode = match sampler.address[axis] {
                _ if is_fetch && coordinates.len() == 1 => AddressMode::Border,
                AddressMode::Wrap | AddressMode::Mirror if !normalized => AddressMode::Clamp,
                mode => mode,
            };
            let (first, weight) = if is_fetch {
                (number(bits, 32, true) as i64, 0.0)
            } else {
                let given = f32::from_bits(bits as u32);
                let mut x = if given.is_nan() || given.is_subnormal() {
                    0.0
                } else {
                    given.clamp(-(1 << 29) as f32, (1 << 29) as f32)
                };
                if normalized {
                    x = if matches!(mode, AddressMode::Wrap | AddressMode::Mirror) { x % 2.0 } else { x }
                        * size as f32;
                }
                x -= if linear { 0.5 } else { 0.0 };
                (
                    x.floor() as i64,
                    if linear { ((x - x.floor()) * 256.0).round_ties_even() / 256.0 } else { 0.0 },
                )
            };
            ([first, first.saturating_add(1)].map(|index| locate(index, size.into(), mode)), weight)
        };
        let ((columns, across), (rows, down)) = (axis(0), axis(1));
        let channel = |channel: u32| {
            let row = |row: Option<i64>| {
                blend(
                    columns.map(|column| row.zip(column).map_or(0, |(y, x)| self.read(x, y, channel))),
                    across,
                )
            };
            match channel {
                _ if channel < self.descriptor.channels => blend(rows.map(row), down),
                3 if result == Type::F32 => 1_f32.to_bits(),
                _ => u32::from(channel == 3),
            }
        };
        (0..4).map(channel).map(u64::from).collect()
    }

    fn read(&self, x: i64, y: i64, channel: u32) -> u32 {
        let Descriptor { width, channels, element, normalized_read, .. } = self.descriptor;
        let (size, index) = (
            element.bytes() as usize,
            (y * i64::from(width) + x) as usize * channels as usize + channel as usize,
        );
        let (bits, count) = (
            join(self.texels[index * size..][..size].iter().map(|&byte| byte.into()), 8),
            8 * element.bytes(),
        );
        let signed = matches!(element, Element::S8 | Element::S16 | Element::S32);
        match element {
            Element::F16 => F32.round(&F16.value(bits), NEAREST, false) as u32,
            _ if normalized_read && count < 32 => {
                let most = ((1 << (count - u32::from(signed))) - 1) as f32;
                (number(bits, count, signed) as f32 / most).max(-1.0).to_bits()
            }
            _ => number(bits, count, signed) as u32,
        }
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
