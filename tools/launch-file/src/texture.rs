//! Textures and surfaces, from their tables in a launch file.

use std::path::Path;

use ptxvk_translator::description::VariableKind;
use ptxvk_translator::texture::{self, AddressMode, Cube, Descriptor};

use crate::array::Array;
use crate::file::{self, Geometry, TextureSpec};
use crate::input;
use crate::job::{Job, Texels, Texture};
use crate::number::{Class, Element, Number};

pub fn texture(job: &Job, name: &str, spec: &TextureSpec, folder: &Path) -> Result<Texture, String> {
    let buffers = job.buffers.iter().map(|buffer| &buffer.name);
    let textures = job.textures.iter().map(|texture| &texture.name);
    if buffers.chain(textures).any(|other| other == name) {
        return Err("a buffer or a texture has the same name".to_owned());
    }
    let source = source(job, spec, folder)?;
    let descriptor = descriptor(spec, source.element, &source.shape)?;
    let bytes = descriptor.bytes()?;
    if bytes != source.bytes {
        return Err(format!("its shape takes {bytes} bytes, and it has {}", source.bytes));
    }
    let is_reference = job.declared(name, &[VariableKind::Texture, VariableKind::Surface]).is_some();
    Ok(Texture { name: name.to_owned(), descriptor, texels: source.texels, bytes, is_reference })
}

/// How a table has an array of this type and shape sampled.
pub fn descriptor(spec: &TextureSpec, element: Element, shape: &[u64]) -> Result<Descriptor, String> {
    let shape = spec.shape.as_deref().unwrap_or(shape);
    let mut descriptor = describe(shape, spec.geometry, channel_type(element)?)?;
    set_sampling(&mut descriptor, spec, element)?;
    Ok(descriptor)
}

/// The file or the buffer that holds the texels.
struct Source {
    texels: Texels,
    element: Element,
    shape: Vec<u64>,
    bytes: u64,
}

fn source(job: &Job, spec: &TextureSpec, folder: &Path) -> Result<Source, String> {
    match (&spec.file, &spec.buffer) {
        (Some(file), None) => {
            let Array { element, shape, bytes, .. } = input::read_array(&folder.join(file))?;
            Ok(Source { bytes: bytes.len() as u64, texels: Texels::Own(bytes), element, shape })
        }
        (None, Some(name)) => {
            let index = job.buffers.iter().position(|buffer| buffer.name == *name);
            let index = index.ok_or(format!("there is no buffer `{name}`"))?;
            let buffer = &job.buffers[index];
            let shape = buffer.shape.clone();
            Ok(Source {
                texels: Texels::Buffer(index),
                element: buffer.element,
                shape,
                bytes: buffer.bytes(),
            })
        }
        _ => Err("it needs either a `file` or a `buffer`".to_owned()),
    }
}

fn channel_type(element: Element) -> Result<texture::Element, String> {
    Ok(match (element.class, element.bytes) {
        (Class::Unsigned, 1) => texture::Element::U8,
        (Class::Unsigned, 2) => texture::Element::U16,
        (Class::Unsigned, 4) => texture::Element::U32,
        (Class::Signed, 1) => texture::Element::S8,
        (Class::Signed, 2) => texture::Element::S16,
        (Class::Signed, 4) => texture::Element::S32,
        (Class::Float, 2) => texture::Element::F16,
        (Class::Float, 4) => texture::Element::F32,
        _ => return Err(format!("a texture cannot hold {element}")),
    })
}

/// The last size may be the channels. Without a geometry, there are one or two others.
fn describe(
    shape: &[u64],
    geometry: Option<Geometry>,
    element: texture::Element,
) -> Result<Descriptor, String> {
    let sizes: Vec<_> = shape.iter().map(|&size| size.try_into().unwrap_or(u32::MAX)).collect();
    let geometry = geometry.unwrap_or(if sizes.len() == 1 { Geometry::Line } else { Geometry::Plane });
    let axes: &[&str] = match geometry {
        Geometry::Line => &["width"],
        Geometry::Plane => &["height", "width"],
        Geometry::Volume => &["depth", "height", "width"],
        Geometry::Lines => &["layers", "width"],
        Geometry::Planes => &["layers", "height", "width"],
        Geometry::Cube | Geometry::Cubes => &["faces", "height", "width"],
    };
    let channels = match sizes.get(axes.len()..) {
        Some([]) => 1,
        Some(&[channels @ 1..=4]) => channels,
        _ => {
            let axes = axes.join(", ");
            return Err(format!("its shape is {sizes:?}, not ({axes}) or ({axes}, up to 4 channels)"));
        }
    };
    let width = sizes[axes.len() - 1];
    let height = axes.iter().position(|&axis| axis == "height").map_or(1, |axis| sizes[axis]);
    let mut descriptor = Descriptor::new(width, height, channels, element);
    match geometry {
        Geometry::Line | Geometry::Plane => {}
        Geometry::Volume => descriptor.depth = sizes[0],
        Geometry::Lines | Geometry::Planes => descriptor.layers = sizes[0],
        Geometry::Cube | Geometry::Cubes => {
            descriptor.layers = sizes[0];
            descriptor.cube = Some(Cube::new(matches!(geometry, Geometry::Cubes)));
        }
    }
    Ok(descriptor)
}

fn set_sampling(descriptor: &mut Descriptor, spec: &TextureSpec, stored: Element) -> Result<(), String> {
    descriptor.normalized_coordinates = spec.normalized_coords;
    descriptor.normalized_read = spec.read == file::Read::Normalized;
    descriptor.srgb = spec.srgb;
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
    if spec.seamless {
        descriptor.cube.as_mut().ok_or("only a cube can be `seamless`")?.seamless = true;
    }

    if descriptor.normalized_read && stored.class != Class::Float && stored.bytes == 4 {
        return Err("only integers of 8 and 16 bits can be read as `normalized`".to_owned());
    }
    let read_as = if descriptor.normalized_read { Class::Float } else { stored.class };
    if descriptor.sampler.filter == texture::Filter::Linear && read_as != Class::Float {
        return Err("`linear` filtering needs floats, or `read = \"normalized\"`".to_owned());
    }
    if let Some(colour) = spec.border {
        if !matches!(spec.address, file::Address::Border) {
            return Err("a `border` needs `address = \"border\"`".to_owned());
        }
        descriptor.border = border(colour, read_as)?;
    }
    Ok(())
}

/// The bits of each channel, as a kernel reads them.
fn border(colour: [Number; 4], class: Class) -> Result<[u32; 4], String> {
    let channel = Element { class, bytes: 4 };
    let mut bits = [0; 4];
    for (bits, number) in bits.iter_mut().zip(colour) {
        *bits = bytemuck::pod_read_unaligned(&channel.encode(number)?);
    }
    Ok(bits)
}
