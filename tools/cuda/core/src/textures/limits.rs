//! The limits that the device's attributes report, and that the calls keep.

use abi::textures::array::Channels;

use super::format::Format;
use crate::error::Result;

/// Of a texture's first texel in linear memory.
pub const ALIGNMENT: u32 = 256;

/// Of the bytes from one row to the next.
pub const PITCH_ALIGNMENT: u32 = 32;

/// The most bytes from one row to the next.
pub const LARGEST_PITCH: u32 = 1 << 27;

/// The most texels along any side of an array or of pitched memory, and the most layers.
pub const LONGEST_SIDE: u32 = 1 << 17;

/// The most texels of a texture in linear memory.
pub const LINEAR_TEXELS: u32 = 1 << 27;

/// `cuDeviceGetTexture1DLinearMaxWidth`
pub fn linear_texels_of(channels: Channels) -> Result<usize> {
    Format::new(channels).map(|_| LINEAR_TEXELS as usize)
}
