//! Texture objects, from the translator's description of a texture.

use std::ptr::null;
use std::sync::Arc;

use ptxvk_cuda_abi::Handle;
use ptxvk_cuda_abi::textures::array::{ArrayDescription2d, Channels};
use ptxvk_cuda_abi::textures::format::ArrayFormat;
use ptxvk_cuda_abi::textures::resource::Resource;
use ptxvk_cuda_abi::textures::sampling::{self, FilterMode, Sampling, SamplingFlags};
use ptxvk_translator::texture::{AddressMode, Descriptor, Element, Filter};

use super::context::{Context, unsupported};
use crate::error::Result;
use crate::interface::Texture;
use crate::memory::Memory;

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
    unsafe {
        context.enter()?.cuTexObjectCreate(&mut handle, &resource.into(), &sampling(descriptor)?, null())
    }?;
    Ok(Texture { handle, backing: Arc::new(rows) })
}

fn sampling(descriptor: &Descriptor) -> Result<Sampling> {
    let sampler = descriptor.sampler;
    let is_integer = !matches!(descriptor.element, Element::F16 | Element::F32);
    let is_normalized = descriptor.normalized_coordinates && !sampler.force_unnormalized;
    let mut flags = SamplingFlags::empty();
    flags.set(SamplingFlags::READ_AS_INTEGER, is_integer && !descriptor.normalized_read);
    flags.set(SamplingFlags::NORMALIZED_COORDINATES, is_normalized);
    let [x, y, z] = sampler.address.map(address_mode);
    let filter = if sampler.filter == Filter::Linear { FilterMode::Linear } else { FilterMode::Point };
    Ok(Sampling {
        address_modes: [x?, y?, z?].map(Into::into),
        filter: filter.into(),
        flags,
        ..Default::default()
    })
}

fn line(context: &Context, descriptor: &Descriptor, texels: &[u8]) -> Result<Resource> {
    let description =
        ArrayDescription2d { width: descriptor.width as usize, height: 0, channels: channels(descriptor)? };
    let api = context.enter()?;
    let mut array = Handle::NULL;
    // SAFETY: the description has the driver's layout, and the driver reads only the slice.
    unsafe {
        api.cuArrayCreate_v2(&mut array, &description)?;
        api.cuMemcpyHtoA_v2(array, 0, texels.as_ptr(), texels.len())?;
    }
    Ok(Resource::Array(array))
}

/// Also gives the memory that holds the rows.
fn pitched(context: &Arc<Context>, descriptor: &Descriptor, texels: &[u8]) -> Result<(Resource, Memory)> {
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
    let resource =
        Resource::Pitched { pointer: address, channels: channels(descriptor)?, width, height, pitch };
    Ok((resource, rows))
}

fn address_mode(mode: AddressMode) -> Result<sampling::AddressMode> {
    Ok(match mode {
        AddressMode::Wrap => sampling::AddressMode::Wrap,
        AddressMode::Clamp => sampling::AddressMode::Clamp,
        AddressMode::Mirror => sampling::AddressMode::Mirror,
        AddressMode::Border => sampling::AddressMode::Border,
        other => return Err(unsupported(format_args!("the address mode {other:?}"))),
    })
}

fn channels(descriptor: &Descriptor) -> Result<Channels> {
    let format = match descriptor.element {
        Element::U8 => ArrayFormat::Unsigned8,
        Element::U16 => ArrayFormat::Unsigned16,
        Element::U32 => ArrayFormat::Unsigned32,
        Element::S8 => ArrayFormat::Signed8,
        Element::S16 => ArrayFormat::Signed16,
        Element::S32 => ArrayFormat::Signed32,
        Element::F16 => ArrayFormat::Half,
        Element::F32 => ArrayFormat::Float,
        other => return Err(unsupported(format_args!("textures of {other:?}"))),
    };
    Ok(Channels { format: format.into(), count: descriptor.channels })
}
