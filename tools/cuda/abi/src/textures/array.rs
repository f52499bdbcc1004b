//! The shapes of arrays.

use bitflags::bitflags;

use super::format::ArrayFormat;
use crate::named::Raw;

bitflags! {
    /// `CUDA_ARRAY3D_LAYERED` and its like
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct ArrayFlags: u32 {
        const LAYERED = 0x01;
        const SURFACE_LDST = 0x02;
        const CUBEMAP = 0x04;
        const TEXTURE_GATHER = 0x08;
        const DEPTH_TEXTURE = 0x10;
        const COLOR_ATTACHMENT = 0x20;
        const SPARSE = 0x40;
        const DEFERRED_MAPPING = 0x80;
        const VIDEO_ENCODE_DECODE = 0x100;
    }
}

/// The two fields that give a texel's format, wherever they are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Channels {
    pub format: Raw<ArrayFormat>,
    pub count: u32,
}

/// `CUDA_ARRAY_DESCRIPTOR`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct ArrayDescription2d {
    pub width: usize,
    pub height: usize,
    pub channels: Channels,
}

/// `CUDA_ARRAY3D_DESCRIPTOR`. A side that the array lacks is 0, and the depth of a layered one counts its layers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct ArrayDescription {
    pub width: usize,
    pub height: usize,
    pub depth: usize,
    pub channels: Channels,
    pub flags: ArrayFlags,
}

impl From<ArrayDescription2d> for ArrayDescription {
    fn from(ArrayDescription2d { width, height, channels }: ArrayDescription2d) -> Self {
        ArrayDescription { width, height, depth: 0, channels, flags: ArrayFlags::empty() }
    }
}

impl From<ArrayDescription> for ArrayDescription2d {
    fn from(ArrayDescription { width, height, channels, .. }: ArrayDescription) -> Self {
        ArrayDescription2d { width, height, channels }
    }
}
