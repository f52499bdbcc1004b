//! How a texture is sampled.

use bitflags::bitflags;

use crate::named;
use crate::named::Raw;

/// `CU_TRSA_OVERRIDE_FORMAT`
pub const OVERRIDE_FORMAT: u32 = 1;

/// `CU_PARAM_TR_DEFAULT`
pub const DEFAULT_TEXTURE_UNIT: i32 = -1;

named! {
    /// `CUaddress_mode`
    pub enum AddressMode {
        Wrap = 0,
        Clamp = 1,
        Mirror = 2,
        Border = 3,
    }
}

named! {
    /// `CUfilter_mode`
    pub enum FilterMode {
        Point = 0,
        Linear = 1,
    }
}

bitflags! {
    /// `CU_TRSF_READ_AS_INTEGER` and its like
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct SamplingFlags: u32 {
        const READ_AS_INTEGER = 0x01;
        const NORMALIZED_COORDINATES = 0x02;
        const SRGB = 0x10;
        const DISABLE_TRILINEAR_OPTIMIZATION = 0x20;
        const SEAMLESS_CUBEMAP = 0x40;
    }
}

/// `CUDA_TEXTURE_DESC`
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Sampling {
    pub address_modes: [Raw<AddressMode>; 3],
    pub filter: Raw<FilterMode>,
    pub flags: SamplingFlags,
    pub max_anisotropy: u32,
    pub level_filter: Raw<FilterMode>,
    pub level_bias: f32,
    pub lowest_level: f32,
    pub highest_level: f32,
    /// The bits of four floats, or of integers if those are read.
    pub border: [u32; 4],
    pub reserved: [u32; 12],
}

const _: () = assert!(size_of::<Sampling>() == 104);
