//! The formats of texels, as the runtime and the driver say them, and the sizes that follow.

use std::ops::RangeInclusive;

use abi::textures::array::{ArrayDescription, ArrayDescription2d, Channels};
use abi::textures::format::ArrayFormat;

use crate::prelude::*;

abi::named! {
    /// `cudaChannelFormatKind`, but for those of [`is_packed`].
    pub enum Kind {
        Signed = 0,
        Unsigned = 1,
        Float = 2,
        Unorm8x1 = 5,
        Unorm8x2 = 6,
        Unorm8x4 = 7,
        Unorm16x1 = 8,
        Unorm16x2 = 9,
        Unorm16x4 = 10,
        Snorm8x1 = 11,
        Snorm8x2 = 12,
        Snorm8x4 = 13,
        Snorm16x1 = 14,
        Snorm16x2 = 15,
        Snorm16x4 = 16,
    }
}

/// Whether a kind is compressed, planar, for video, or of 10 bits.
fn is_packed(kind: Raw<Kind>) -> bool {
    const NV12: i32 = 4;
    const OTHERS: RangeInclusive<i32> = 17..=45;
    kind.number() == NV12 || OTHERS.contains(&kind.number())
}

/// `cudaChannelFormatDesc`
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct ChannelFormat {
    /// Zero for a channel that a texel lacks.
    pub bits: [i32; 4],
    pub kind: Raw<Kind>,
}

/// Each of the driver's formats, with the runtime's kind and the bits of a channel.
const FORMATS: [(ArrayFormat, Kind, i32); 20] = [
    (ArrayFormat::Signed8, Kind::Signed, 8),
    (ArrayFormat::Signed16, Kind::Signed, 16),
    (ArrayFormat::Signed32, Kind::Signed, 32),
    (ArrayFormat::Unsigned8, Kind::Unsigned, 8),
    (ArrayFormat::Unsigned16, Kind::Unsigned, 16),
    (ArrayFormat::Unsigned32, Kind::Unsigned, 32),
    (ArrayFormat::Half, Kind::Float, 16),
    (ArrayFormat::Float, Kind::Float, 32),
    (ArrayFormat::Unorm8x1, Kind::Unorm8x1, 8),
    (ArrayFormat::Unorm8x2, Kind::Unorm8x2, 8),
    (ArrayFormat::Unorm8x4, Kind::Unorm8x4, 8),
    (ArrayFormat::Unorm16x1, Kind::Unorm16x1, 16),
    (ArrayFormat::Unorm16x2, Kind::Unorm16x2, 16),
    (ArrayFormat::Unorm16x4, Kind::Unorm16x4, 16),
    (ArrayFormat::Snorm8x1, Kind::Snorm8x1, 8),
    (ArrayFormat::Snorm8x2, Kind::Snorm8x2, 8),
    (ArrayFormat::Snorm8x4, Kind::Snorm8x4, 8),
    (ArrayFormat::Snorm16x1, Kind::Snorm16x1, 16),
    (ArrayFormat::Snorm16x2, Kind::Snorm16x2, 16),
    (ArrayFormat::Snorm16x4, Kind::Snorm16x4, 16),
];

impl ChannelFormat {
    pub fn for_driver(self) -> Result<Channels> {
        if is_packed(self.kind) {
            return Err(unsupported(format_args!("the compressed, planar or packed format {:?}", self.kind)));
        }
        let wrong = || {
            Error::new(
                codes::INVALID_CHANNELS,
                format_args!("no texel is {:?} with {:?} bits", self.kind, self.bits),
            )
        };
        let [bits, ..] = self.bits;
        let count =
            [1, 2, 4].into_iter().find(|&count| self.bits == channel_bits(bits, count)).ok_or_else(wrong)?;
        let found =
            FORMATS.into_iter().find(|&(_, kind, own_bits)| self.kind == kind.into() && bits == own_bits);
        let (format, ..) = found.ok_or_else(wrong)?;
        Ok(Channels { format: format.into(), count })
    }

    pub fn from_driver(Channels { format, count }: Channels) -> Result<ChannelFormat> {
        let found = FORMATS.into_iter().find(|&(own, ..)| format == own.into());
        let (_, kind, bits) = found.ok_or_else(|| unsupported(format_args!("the format {format:?}")))?;
        Ok(ChannelFormat { bits: channel_bits(bits, count), kind: kind.into() })
    }

    fn texel_bytes(self) -> u64 {
        self.bits.iter().sum::<i32>() as u64 / 8
    }
}

fn channel_bits(bits: i32, count: u32) -> [i32; 4] {
    [0, 1, 2, 3].map(|channel| if channel < count { bits } else { 0 })
}

/// The shape and the format of an array.
pub fn description(array: Handle) -> Result<ArrayDescription> {
    let mut found = ArrayDescription2d { width: 0, height: 0, channels: Channels::default() }.into();
    cuArray3DGetDescriptor_v2(&mut found, array)?;
    Ok(found)
}

pub fn element_bytes(array: Handle) -> Result<u64> {
    Ok(ChannelFormat::from_driver(description(array)?.channels)?.texel_bytes())
}

pub fn row_bytes(array: Handle) -> Result<u64> {
    Ok(description(array)?.width as u64 * element_bytes(array)?)
}
