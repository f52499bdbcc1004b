//! The formats of texels.

use std::ops::RangeInclusive;

use crate::named;

named! {
    /// `CUarray_format`, but for those of [`PACKED_ARRAY_FORMATS`].
    pub enum ArrayFormat {
        Unsigned8 = 0x01,
        Unsigned16 = 0x02,
        Unsigned32 = 0x03,
        Signed8 = 0x08,
        Signed16 = 0x09,
        Signed32 = 0x0a,
        Half = 0x10,
        Float = 0x20,
        Unorm8x1 = 0xc0,
        Unorm8x2 = 0xc1,
        Unorm8x4 = 0xc2,
        Unorm16x1 = 0xc3,
        Unorm16x2 = 0xc4,
        Unorm16x4 = 0xc5,
        Snorm8x1 = 0xc6,
        Snorm8x2 = 0xc7,
        Snorm8x4 = 0xc8,
        Snorm16x1 = 0xc9,
        Snorm16x2 = 0xca,
        Snorm16x4 = 0xcb,
    }
}

/// The numbers of the formats that are compressed, planar, for video, or of 10 bits.
pub const PACKED_ARRAY_FORMATS: [RangeInclusive<i32>; 4] =
    [0x50..=0x5e, 0x91..=0x9f, 0xa1..=0xa9, 0xb0..=0xb5];

named! {
    /// `CUresourceViewFormat`, but for those of [`COMPRESSED_VIEW_FORMATS`].
    pub enum ViewFormat {
        Unchanged = 0x00,
        Unsigned8x1 = 0x01,
        Unsigned8x2 = 0x02,
        Unsigned8x4 = 0x03,
        Signed8x1 = 0x04,
        Signed8x2 = 0x05,
        Signed8x4 = 0x06,
        Unsigned16x1 = 0x07,
        Unsigned16x2 = 0x08,
        Unsigned16x4 = 0x09,
        Signed16x1 = 0x0a,
        Signed16x2 = 0x0b,
        Signed16x4 = 0x0c,
        Unsigned32x1 = 0x0d,
        Unsigned32x2 = 0x0e,
        Unsigned32x4 = 0x0f,
        Signed32x1 = 0x10,
        Signed32x2 = 0x11,
        Signed32x4 = 0x12,
        Half1 = 0x13,
        Half2 = 0x14,
        Half4 = 0x15,
        Float1 = 0x16,
        Float2 = 0x17,
        Float4 = 0x18,
    }
}

/// The numbers of BC1 to BC7.
pub const COMPRESSED_VIEW_FORMATS: RangeInclusive<i32> = 0x19..=0x22;
