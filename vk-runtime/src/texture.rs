//! Textures.

use std::sync::Arc;

use ptxvk_translator::texture::{DESCRIPTOR_BYTES, Descriptor};

use crate::error::{Error, Result};
use crate::memory::ALIGN;
use crate::texture_revisions::Listing;
use crate::{Buffer, Device};

/// Texels with the way to sample them. Bind it to a `.texref` or a `.surfref`, or pass it as a texture or
/// surface object.
#[derive(Clone)]
pub struct Texture {
    pub(crate) texels: Buffer,
    pub(crate) encoded: Vec<u8>,
    /// Declared before the handle, so that it is dropped while no other texture can have that address.
    pub(crate) listing: Arc<Listing>,
    handle: Buffer,
}

impl Texture {
    /// A texture that reads a buffer of this device. For a 32-bit module, that must be in the low arena.
    pub fn new(device: &Device, texels: &Buffer, descriptor: &Descriptor) -> Result<Texture> {
        device.context.check_owns(&texels.context, "buffer")?;
        let bytes = descriptor.bytes().map_err(Error::Invalid)?;
        if texels.size() < bytes || !texels.address().is_multiple_of(descriptor.element.bytes().into()) {
            return Err(Error::Invalid(format!("the texture needs {bytes} bytes, aligned to its elements")));
        }
        let address_bits = if texels.pointer(32).is_ok() { 32 } else { 64 };
        let handle = device.allocate_for(address_bits, DESCRIPTOR_BYTES, ALIGN)?;
        let encoded = descriptor.encode(texels.address());
        device.setup.write(&handle, &encoded)?;
        let listing = device.context.textures.list(handle.pointer(address_bits)?, descriptor.revision());
        Ok(Texture { texels: texels.clone(), encoded, listing: Arc::new(listing), handle })
    }

    /// The memory whose pointer is the texture object's handle.
    pub fn handle(&self) -> &Buffer {
        &self.handle
    }
}
