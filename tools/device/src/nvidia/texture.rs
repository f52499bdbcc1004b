//! Texture objects, from the translator's description of a texture.

use std::ffi::c_uint;
use std::ptr::null;
use std::sync::Arc;

use ptxvk_translator::texture::{AddressMode, Descriptor, Element, Filter};

use super::context::{Context, unsupported};
use super::types::{ArrayDescription, ResourceDescription, TextureDescription};
use crate::error::Result;
use crate::interface::Texture;
use crate::memory::Memory;

const RESOURCE_ARRAY: c_uint = 0;
const RESOURCE_PITCH_2D: c_uint = 3;
const READ_AS_INTEGER: c_uint = 1;
const NORMALIZED_COORDINATES: c_uint = 2;
/// For a texture's address and its pitch. The driver refuses the texture if a device wants more.
const ALIGNMENT: usize = 512;

/// A texture object over a copy of the texels as they are now. One of height 1 is one-dimensional.
///
/// Its array and its handle last as long as the context.
pub fn create(context: &Arc<Context>, descriptor: &Descriptor, texels: &Memory) -> Result<Texture> {
    if descriptor.depth != 1 || descriptor.layers != 0 {
        return Err(unsupported("textures that are layered or three-dimensional"));
    }
    if descriptor.revision() > 1 {
        return Err(unsupported("border colours, sRGB and mipmaps"));
    }
    if descriptor.channels == 3 || descriptor.width == 0 || descriptor.height == 0 {
        return Err(unsupported("textures that are empty or have three channels"));
    }
    let mut bytes = vec![0; texels.bytes() as usize];
    context.read(texels, &mut bytes)?;
    let (resource, rows) = if descriptor.height == 1 {
        (line(context, descriptor, &bytes)?, None)
    } else {
        let (resource, rows) = pitched(context, descriptor, &bytes)?;
        (resource, Some(rows))
    };
    let mut handle = 0;
    // SAFETY: both descriptions have the driver's layout, and the view may be left out.
    unsafe { context.enter()?.cuTexObjectCreate(&mut handle, &resource, &sampling(descriptor)?, null()) }?;
    Ok(Texture { handle, backing: Arc::new(rows) })
}

fn sampling(descriptor: &Descriptor) -> Result<TextureDescription> {
    let sampler = descriptor.sampler;
    let is_integer = !matches!(descriptor.element, Element::F16 | Element::F32);
    let mut flags = 0;
    if is_integer && !descriptor.normalized_read {
        flags |= READ_AS_INTEGER;
    }
    if descriptor.normalized_coordinates && !sampler.force_unnormalized {
        flags |= NORMALIZED_COORDINATES;
    }
    let [x, y, z] = sampler.address.map(address_mode);
    let filter = (sampler.filter == Filter::Linear).into();
    Ok(TextureDescription { address_modes: [x?, y?, z?], filter, flags, ..Default::default() })
}

fn line(context: &Context, descriptor: &Descriptor, texels: &[u8]) -> Result<ResourceDescription> {
    let description = ArrayDescription {
        width: descriptor.width as usize,
        height: 0,
        format: format(descriptor.element)?,
        channels: descriptor.channels,
    };
    let api = context.enter()?;
    let mut array = 0;
    // SAFETY: the description has the driver's layout, and the driver reads only the slice.
    unsafe {
        api.cuArrayCreate_v2(&mut array, &description)?;
        api.cuMemcpyHtoA_v2(array, 0, texels.as_ptr(), texels.len())?;
    }
    Ok(ResourceDescription { kind: RESOURCE_ARRAY, address: array as u64, ..Default::default() })
}

/// Also gives the memory that holds the rows.
fn pitched(
    context: &Arc<Context>,
    descriptor: &Descriptor,
    texels: &[u8],
) -> Result<(ResourceDescription, Memory)> {
    let width = descriptor.width as usize;
    let height = descriptor.height as usize;
    let row_bytes = width * (descriptor.channels * descriptor.element.bytes()) as usize;
    let pitch = row_bytes.next_multiple_of(ALIGNMENT);
    let rows = context.allocate((pitch * height + ALIGNMENT) as u64)?;
    let address = rows.pointer().next_multiple_of(ALIGNMENT as u64);
    for (y, row) in texels.chunks(row_bytes).take(height).enumerate() {
        let offset = address - rows.pointer() + (y * pitch) as u64;
        context.write(&rows.part(offset, row.len() as u64)?, row)?;
    }
    let resource = ResourceDescription {
        kind: RESOURCE_PITCH_2D,
        address,
        format: format(descriptor.element)?,
        channels: descriptor.channels,
        width,
        height,
        pitch,
        ..Default::default()
    };
    Ok((resource, rows))
}

fn address_mode(mode: AddressMode) -> Result<c_uint> {
    Ok(match mode {
        AddressMode::Wrap => 0,
        AddressMode::Clamp => 1,
        AddressMode::Mirror => 2,
        AddressMode::Border => 3,
        other => return Err(unsupported(format_args!("the address mode {other:?}"))),
    })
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
        other => return Err(unsupported(format_args!("textures of {other:?}"))),
    })
}
