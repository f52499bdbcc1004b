//! What CUDA's formats mean.

use abi::Raw;
use abi::textures::array::Channels;
use abi::textures::format::{ArrayFormat, COMPRESSED_VIEW_FORMATS, PACKED_ARRAY_FORMATS, ViewFormat};
use ptxvk_translator::texture::{Descriptor, Element};

use crate::error::{Result, require, unsupported};

/// The format of a texel.
#[derive(Clone, Copy)]
pub struct Format {
    element: Element,
    channels: u32,
    /// Whether its integers are read as floats, whatever a texture's flags say.
    is_normalized: bool,
}

impl Format {
    pub fn new(Channels { format, count }: Channels) -> Result<Format> {
        use ArrayFormat::*;
        if PACKED_ARRAY_FORMATS.iter().any(|numbers| numbers.contains(&format.number())) {
            return Err(unsupported(format_args!(
                "the compressed, planar or packed format {:#x}",
                format.number()
            )));
        }
        require(matches!(count, 1 | 2 | 4), format_args!("a texel has 1, 2 or 4 channels, not {count}"))?;
        let plain = |element| Format { element, channels: count, is_normalized: false };
        let normalized = |element, channels| Format { element, channels, is_normalized: true };
        let found = match format.known()? {
            Unsigned8 => plain(Element::U8),
            Unsigned16 => plain(Element::U16),
            Unsigned32 => plain(Element::U32),
            Signed8 => plain(Element::S8),
            Signed16 => plain(Element::S16),
            Signed32 => plain(Element::S32),
            Half => plain(Element::F16),
            Float => plain(Element::F32),
            Unorm8x1 => normalized(Element::U8, 1),
            Unorm8x2 => normalized(Element::U8, 2),
            Unorm8x4 => normalized(Element::U8, 4),
            Unorm16x1 => normalized(Element::U16, 1),
            Unorm16x2 => normalized(Element::U16, 2),
            Unorm16x4 => normalized(Element::U16, 4),
            Snorm8x1 => normalized(Element::S8, 1),
            Snorm8x2 => normalized(Element::S8, 2),
            Snorm8x4 => normalized(Element::S8, 4),
            Snorm16x1 => normalized(Element::S16, 1),
            Snorm16x2 => normalized(Element::S16, 2),
            Snorm16x4 => normalized(Element::S16, 4),
        };
        require(found.channels == count, format_args!("{format:?} does not have {count} channels"))?;
        Ok(found)
    }

    /// That of a view, unless it keeps its array's.
    pub fn of_view(format: Raw<ViewFormat>) -> Result<Option<Format>> {
        use ViewFormat::*;
        if COMPRESSED_VIEW_FORMATS.contains(&format.number()) {
            return Err(unsupported("a view in a compressed format"));
        }
        let plain = |element, channels| Some(Format { element, channels, is_normalized: false });
        Ok(match format.known()? {
            Unchanged => None,
            Unsigned8x1 => plain(Element::U8, 1),
            Unsigned8x2 => plain(Element::U8, 2),
            Unsigned8x4 => plain(Element::U8, 4),
            Signed8x1 => plain(Element::S8, 1),
            Signed8x2 => plain(Element::S8, 2),
            Signed8x4 => plain(Element::S8, 4),
            Unsigned16x1 => plain(Element::U16, 1),
            Unsigned16x2 => plain(Element::U16, 2),
            Unsigned16x4 => plain(Element::U16, 4),
            Signed16x1 => plain(Element::S16, 1),
            Signed16x2 => plain(Element::S16, 2),
            Signed16x4 => plain(Element::S16, 4),
            Unsigned32x1 => plain(Element::U32, 1),
            Unsigned32x2 => plain(Element::U32, 2),
            Unsigned32x4 => plain(Element::U32, 4),
            Signed32x1 => plain(Element::S32, 1),
            Signed32x2 => plain(Element::S32, 2),
            Signed32x4 => plain(Element::S32, 4),
            Half1 => plain(Element::F16, 1),
            Half2 => plain(Element::F16, 2),
            Half4 => plain(Element::F16, 4),
            Float1 => plain(Element::F32, 1),
            Float2 => plain(Element::F32, 2),
            Float4 => plain(Element::F32, 4),
        })
    }

    pub fn texel_bytes(self) -> u32 {
        self.channels * self.element.bytes()
    }

    /// Rows of such texels.
    pub fn describe(self, width: u32, height: u32) -> Descriptor {
        let mut descriptor = Descriptor::new(width, height, self.channels, self.element);
        descriptor.normalized_read = self.is_normalized;
        descriptor
    }

    /// Has the same bytes read in this format, which must be of the same size.
    pub fn reinterpret(self, descriptor: &mut Descriptor) -> Result {
        let (old, new) = (texel_bytes(descriptor), self.texel_bytes());
        require(old == new, format_args!("texels of {old} bytes cannot be read in a format of {new}"))?;
        descriptor.element = self.element;
        descriptor.channels = self.channels;
        descriptor.normalized_read |= self.is_normalized;
        Ok(())
    }
}

pub fn texel_bytes(descriptor: &Descriptor) -> u32 {
    descriptor.channels * descriptor.element.bytes()
}
