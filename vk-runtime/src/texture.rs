//! Textures.

use ptxvk_translator::texture::{DESCRIPTOR_BYTES, Descriptor};

use crate::device::ALIGN;
use crate::error::{Error, Result};
use crate::{Buffer, Device};

/// The shader's index arithmetic needs four times a side to fit in 31 bits.
const LONGEST_SIDE: u32 = 1 << 27;

/// Texels with the way to sample them. Bind it to a `.texref`, or pass it as a texture object.
#[derive(Clone)]
pub struct Texture {
    pub(crate) texels: Buffer,
    pub(crate) encoded: Vec<u8>,
    handle: Buffer,
}

impl Texture {
    /// A texture that reads a buffer of this device. For a 32-bit module, that must be in the low arena.
    pub fn new(device: &Device, texels: &Buffer, descriptor: &Descriptor) -> Result<Texture> {
        device.context.check_owns(&texels.context, "buffer")?;
        let Descriptor { width, height, channels, element, .. } = *descriptor;
        if ![width, height].iter().all(|side| (1..=LONGEST_SIDE).contains(side))
            || !(1..=4).contains(&channels)
        {
            return Err(Error::Invalid(format!(
                "a texture has sides of 1 to {LONGEST_SIDE} and 1 to 4 channels, not {width} by {height} with {channels}"
            )));
        }
        let bytes: u64 = [width, height, channels, element.bytes()].into_iter().map(u64::from).product();
        if texels.size() < bytes || !texels.address().is_multiple_of(element.bytes().into()) {
            return Err(Error::Invalid(format!("the texture needs {bytes} bytes, aligned to its elements")));
        }
        let address_bits = if texels.pointer(32).is_ok() { 32 } else { 64 };
        let (handle, encoded) = (
            device.allocate_for(address_bits, DESCRIPTOR_BYTES, ALIGN)?,
            descriptor.encode(texels.address()),
        );
        device.at_once(|stream| stream.write(&handle, &encoded))?;
        Ok(Texture { texels: texels.clone(), encoded, handle })
    }

    /// The memory whose pointer is the texture object's handle.
    pub fn handle(&self) -> &Buffer {
        &self.handle
    }
}
