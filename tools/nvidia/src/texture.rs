//! Texture objects, from the translator's description of a texture.

use std::ffi::c_uint;
use std::ptr::{null, null_mut};

use ptxvk_translator::texture::{Descriptor, Element, Filter};

use crate::{Error, Gpu, Result};

const RESOURCE_ARRAY: c_uint = 0;
const RESOURCE_PITCH_2D: c_uint = 3;
const READ_AS_INTEGER: c_uint = 1;
const NORMALIZED_COORDINATES: c_uint = 2;
/// For a texture's address and its pitch. The driver refuses the texture if a device wants more.
const ALIGNMENT: usize = 512;

#[repr(C)]
pub struct ArrayDescription {
    width: usize,
    height: usize,
    format: c_uint,
    channels: c_uint,
}

/// The union is spelled as its pitched member; an array's handle takes the place of the address.
#[repr(C)]
#[derive(Default)]
pub struct ResourceDescription {
    kind: c_uint,
    address: u64,
    format: c_uint,
    channels: c_uint,
    width: usize,
    height: usize,
    pitch: usize,
    reserved_and_flags: [u32; 24],
}

#[repr(C)]
#[derive(Default)]
pub struct TextureDescription {
    address_modes: [c_uint; 3],
    filter: c_uint,
    flags: c_uint,
    mipmaps_border_and_reserved: [u32; 21],
}

impl Gpu {
    /// The handle of a new texture object. One of height 1 is one-dimensional.
    pub fn texture(&self, descriptor: &Descriptor, texels: &[u8]) -> Result<u64> {
        let (resource, sampler) = (self.resource(descriptor, texels)?, descriptor.sampler);
        let is_integer = !matches!(descriptor.element, Element::F16 | Element::F32);
        let as_integer = if is_integer && !descriptor.normalized_read { READ_AS_INTEGER } else { 0 };
        let is_normalized = descriptor.normalized_coordinates && !sampler.force_unnormalized;
        let sampling = TextureDescription {
            // The translator numbers these as the driver does.
            address_modes: sampler.address.map(|mode| mode as c_uint),
            filter: (sampler.filter == Filter::Linear).into(),
            flags: as_integer | if is_normalized { NORMALIZED_COORDINATES } else { 0 },
            ..Default::default()
        };
        let mut handle = 0;
        // SAFETY: both descriptions have the driver's layout, and the view may be left out.
        unsafe { self.api.cuTexObjectCreate(&mut handle, &resource, &sampling, null()) }?;
        Ok(handle)
    }

    fn resource(&self, descriptor: &Descriptor, texels: &[u8]) -> Result<ResourceDescription> {
        let (format, channels) = (format(descriptor.element)?, descriptor.channels);
        let (width, height) = (descriptor.width as usize, descriptor.height as usize);
        if channels == 3 || width == 0 || height == 0 {
            return Err(Error::Unsupported("textures that are empty or have three channels".to_owned()));
        }
        if height == 1 {
            let (mut array, description) =
                (null_mut(), ArrayDescription { width, height: 0, format, channels });
            // SAFETY: the description has the driver's layout, and the driver reads only the slice.
            unsafe {
                self.api.cuArrayCreate_v2(&mut array, &description)?;
                self.api.cuMemcpyHtoA_v2(array, 0, texels.as_ptr(), texels.len())?;
            }
            let address = array.expose_provenance() as u64;
            return Ok(ResourceDescription { kind: RESOURCE_ARRAY, address, ..Default::default() });
        }
        let row_bytes = width * (channels * descriptor.element.bytes()) as usize;
        let pitch = row_bytes.next_multiple_of(ALIGNMENT);
        let address = self.allocate(pitch * height + ALIGNMENT)?.next_multiple_of(ALIGNMENT as u64);
        for (y, row) in texels.chunks(row_bytes).take(height).enumerate() {
            self.write(address + (y * pitch) as u64, row)?;
        }
        let kind = RESOURCE_PITCH_2D;
        Ok(ResourceDescription {
            kind,
            address,
            format,
            channels,
            width,
            height,
            pitch,
            ..Default::default()
        })
    }
}

fn format(element: Element) -> Result<c_uint> {
    Ok(match element {
        Element::U8 => 0x01,
        Element::U16 => 0x02,
        Element::U32 => 0x03,
        Element::S8 => 0x08,
        Element::S16 => 0x09,
        Element::S32 => 0x0a,
        Element::F16 => 0x10,
        Element::F32 => 0x20,
        other => return Err(Error::Unsupported(format!("textures of {other:?}"))),
    })
}
