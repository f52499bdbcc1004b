//! Textures and surfaces, from their tables in a launch file.

use std::path::Path;

use ptxvk_translator::description::VariableKind;
use ptxvk_translator::texture::{self, AddressMode, Descriptor};

use crate::array::Array;
use crate::file::{self, Geometry, TextureSpec};
use crate::input;
use crate::job::{Job, Texels, Texture};
use crate::number::Class;

pub fn texture(job: &Job, name: &str, spec: &TextureSpec, folder: &Path) -> Result<Texture, String> {
    if job
        .buffers
        .iter()
        .map(|buffer| &buffer.name)
        .chain(job.textures.iter().map(|texture| &texture.name))
        .any(|other| other == name)
    {
        return Err("a buffer or a texture has the same name".to_owned());
    }
    let (texels, held, shape, room) = match (&spec.file, &spec.buffer) {
        (Some(file), None) => {
            let Array { element, shape, bytes } = input::read_array(&folder.join(file))?;
            let room = bytes.len() as u64;
            (Texels::Own(bytes), element, shape, room)
        }
        (None, Some(name)) => {
            let index = job
                .buffers
                .iter()
                .position(|buffer| buffer.name == *name)
                .ok_or(format!("there is no buffer `{name}`"))?;
            let buffer = &job.buffers[index];
            (Texels::Buffer(index), buffer.element, buffer.shape.clone(), buffer.bytes())
        }
        _ => return Err("it needs either a `file` or a `buffer`".to_owned()),
    };
    let element = match (held.class, held.bytes) {
        (Class::Unsigned, 1) => texture::Element::U8,
        (Class::Unsigned, 2) => texture::Element::U16,
        (Class::Unsigned, 4) => texture::Element::U32,
        (Class::Signed, 1) => texture::Element::S8,
        (Class::Signed, 2) => texture::Element::S16,
        (Class::Signed, 4) => texture::Element::S32,
        (Class::Float, 2) => texture::Element::F16,
        (Class::Float, 4) => texture::Element::F32,
        _ => return Err(format!("a texture cannot hold {}", held)),
    };

    let mut descriptor = describe(spec.shape.as_ref().unwrap_or(&shape), spec.geometry, element)?;
    let bytes = descriptor.bytes()?;
    if bytes != room {
        return Err(format!("its shape takes {bytes} bytes, and it has {room}"));
    }
    descriptor.normalized_coordinates = spec.normalized_coords;
    descriptor.normalized_read = spec.read == file::Read::Normalized;
    descriptor.sampler.filter = match spec.filter {
        file::Filter::Nearest => texture::Filter::Nearest,
        file::Filter::Linear => texture::Filter::Linear,
    };
    descriptor.sampler.address.fill(match spec.address {
        file::Address::Clamp => AddressMode::Clamp,
        file::Address::Wrap => AddressMode::Wrap,
        file::Address::Mirror => AddressMode::Mirror,
        file::Address::Border => AddressMode::Border,
    });
    let is_float = held.class == Class::Float;
    if descriptor.normalized_read && !is_float && element.bytes() == 4 {
        return Err("only integers of 8 and 16 bits can be read as `normalized`".to_owned());
    }
    if descriptor.sampler.filter == texture::Filter::Linear && !is_float && !descriptor.normalized_read {
        return Err("`linear` filtering needs floats, or `read = \"normalized\"`".to_owned());
    }
    let is_reference = job.declared(name, &[VariableKind::Texture, VariableKind::Surface]).is_some();
    Ok(Texture { name: name.to_owned(), descriptor, texels, bytes, is_reference })
}

/// The last size may be the channels. Without a geometry, there are one or two others.
fn describe(
    shape: &[u64],
    geometry: Option<Geometry>,
    element: texture::Element,
) -> Result<Descriptor, String> {
    let sizes: Vec<_> = shape.iter().map(|&size| size.try_into().unwrap_or(u32::MAX)).collect();
    let (rank, names) =
        match geometry.unwrap_or(if sizes.len() == 1 { Geometry::Line } else { Geometry::Plane }) {
            Geometry::Line => (1, "width"),
            Geometry::Plane => (2, "height, width"),
            Geometry::Volume => (3, "depth, height, width"),
            Geometry::Lines => (2, "layers, width"),
            Geometry::Planes => (3, "layers, height, width"),
        };
    let channels = match sizes.get(rank..) {
        Some([]) => 1,
        Some(&[channels @ 1..=4]) => channels,
        _ => return Err(format!("its shape is {sizes:?}, not ({names}) or ({names}, up to 4 channels)")),
    };
    let mut descriptor =
        Descriptor::new(sizes[rank - 1], if rank > 1 { sizes[rank - 2] } else { 1 }, channels, element);
    match geometry {
        Some(Geometry::Volume) => descriptor.depth = sizes[0],
        Some(Geometry::Lines) => (descriptor.layers, descriptor.height) = (sizes[0], 1),
        Some(Geometry::Planes) => descriptor.layers = sizes[0],
        _ => {}
    }
    Ok(descriptor)
}
