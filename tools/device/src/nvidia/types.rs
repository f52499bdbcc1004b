//! The driver API's structures.

use std::ffi::c_uint;

#[repr(C)]
pub struct ArrayDescription {
    pub width: usize,
    pub height: usize,
    pub format: c_uint,
    pub channels: c_uint,
}

/// The union is spelled as its pitched member; an array's handle takes the place of the address.
#[repr(C)]
#[derive(Default)]
pub struct ResourceDescription {
    pub kind: c_uint,
    pub address: u64,
    pub format: c_uint,
    pub channels: c_uint,
    pub width: usize,
    pub height: usize,
    pub pitch: usize,
    pub reserved_and_flags: [u32; 24],
}

#[repr(C)]
#[derive(Default)]
pub struct TextureDescription {
    pub address_modes: [c_uint; 3],
    pub filter: c_uint,
    pub flags: c_uint,
    pub mipmaps_border_and_reserved: [u32; 21],
}
