//! The memory that a texture reads, with its shape.

use abi::textures::array::Channels;
use abi::textures::resource::Resource;
use ptxvk_device::{Memory, Texture};
use ptxvk_translator::texture::Descriptor;

use super::array::{self, Array, MipmappedArray};
use super::format::Format;
use super::limits::{ALIGNMENT, LARGEST_PITCH, LINEAR_TEXELS, LONGEST_SIDE, PITCH_ALIGNMENT};
use crate::context::Context;
use crate::error::{Result, invalid, require};
use crate::memory::allocation::Span;
use crate::memory::table::{self, Table};

#[derive(Clone)]
pub struct Texels {
    pub descriptor: Descriptor,
    /// It starts at the first texel.
    pub span: Span,
    pub source: Source,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Array,
    Linear,
    Pitched,
}

impl Texels {
    pub fn of_resource(context: &Context, resource: Resource) -> Result<Texels> {
        match resource {
            Resource::Array(handle) => Ok(Texels::of_array(&*array::argument(handle)?)),
            Resource::MipmappedArray(handle) => Ok(Texels::of_mipmaps(&*array::argument(handle)?)),
            Resource::Linear { pointer, channels, bytes } => {
                Texels::linear(find_aligned(context, pointer, bytes as u64)?, channels)
            }
            Resource::Pitched { pointer, channels, width, height, pitch } => {
                let descriptor = pitched(channels, [width, height], pitch)?;
                let span = find_aligned(context, pointer, descriptor.bytes().map_err(invalid)?)?;
                Ok(Texels { descriptor, span, source: Source::Pitched })
            }
        }
    }

    pub fn of_array(array: &Array) -> Texels {
        Texels { descriptor: array.shape, span: array.span.clone(), source: Source::Array }
    }

    pub fn of_mipmaps(array: &MipmappedArray) -> Texels {
        Texels { descriptor: array.shape, span: array.memory.span(), source: Source::Array }
    }

    /// As many whole texels as some memory holds.
    pub fn linear(span: Span, channels: Channels) -> Result<Texels> {
        let format = Format::new(channels)?;
        let count = span.bytes / u64::from(format.texel_bytes());
        require(
            (1..=LINEAR_TEXELS.into()).contains(&count),
            format_args!("a texture in linear memory has 1 to {LINEAR_TEXELS} texels, not {count}"),
        )?;
        Ok(Texels { descriptor: format.describe(count as u32, 1), span, source: Source::Linear })
    }

    /// A surface sees the faces of cubes as plain layers.
    pub fn for_surface(mut self) -> Texels {
        self.descriptor.cube = None;
        self
    }

    /// Their bytes as a context's kernels reach them.
    pub fn memory(&self, context: &Context) -> Result<Memory> {
        Table::of(context.driver()).map(&self.span, context.device())
    }

    pub fn texture(&self, context: &Context) -> Result<Texture> {
        let memory = self.memory(context)?;
        context.backend().texture(&self.descriptor, &memory).map_err(|error| context.note(error))
    }
}

fn find_aligned(context: &Context, pointer: u64, bytes: u64) -> Result<Span> {
    let span = table::find(context, pointer, bytes)?;
    // The host's pointer to pinned memory may be less aligned than the device's, and the program cannot help that.
    let on_device = span.allocation.address() + span.offset;
    require(
        [pointer, on_device].iter().any(|address| address.is_multiple_of(ALIGNMENT.into())),
        format_args!("a texture's address is a multiple of {ALIGNMENT}, which {pointer:#x} is not"),
    )?;
    Ok(span)
}

fn pitched(channels: Channels, sides: [usize; 2], pitch: usize) -> Result<Descriptor> {
    require(
        sides.iter().all(|side| (1..=LONGEST_SIDE as usize).contains(side)),
        format_args!("a pitched texture has sides of 1 to {LONGEST_SIDE}, not {sides:?}"),
    )?;
    require(
        pitch <= LARGEST_PITCH as usize && pitch.is_multiple_of(PITCH_ALIGNMENT as usize),
        format_args!(
            "a pitch is a multiple of {PITCH_ALIGNMENT} up to {LARGEST_PITCH}, which {pitch} is not"
        ),
    )?;
    let [width, height] = sides.map(|side| side as u32);
    let mut descriptor = Format::new(channels)?.describe(width, height);
    descriptor.pitch = Some(pitch as u32);
    Ok(descriptor)
}
