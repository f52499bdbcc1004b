//! How a texture is described to a kernel.
//!
//! Texels lie in linear memory and are sampled in the shader, so that all devices agree. A texture
//! reference is a variable that holds a [`Descriptor`], and a texture object is a pointer to one.

/// The size of an encoded [`Descriptor`].
pub const DESCRIPTOR_BYTES: u64 = 32;

/// Byte offsets within a descriptor, and bit positions within its words.
pub(crate) mod layout {
    pub const TEXELS: u64 = 0;
    pub const SIZE: [u64; 2] = [8, 12];
    pub const ROW_BYTES: u64 = 20;

    pub const FORMAT: u64 = 24;
    pub const CHANNELS_BIT: u64 = 4;
    pub const NORMALIZED_READ_BIT: u64 = 8;
    pub const NORMALIZED_COORDINATES_BIT: u64 = 9;

    pub const SAMPLER: u64 = 28;
    pub const ADDRESS_MODE_BITS: [u64; 3] = [0, 2, 4];
    pub const LINEAR_BIT: u64 = 6;
    pub const FORCE_UNNORMALIZED_BIT: u64 = 7;
}

/// The type of one channel of a texel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Element {
    U8 = 0,
    U16 = 1,
    U32 = 2,
    S8 = 4,
    S16 = 5,
    S32 = 6,
    F16 = 9,
    F32 = 10,
}

impl Element {
    /// Its size.
    pub fn bytes(self) -> u32 {
        1 << (self as u32 & 3)
    }
}

/// What is read between the centres of texels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Filter {
    /// The nearest texel.
    #[default]
    Nearest,
    /// A blend, with weights of 8 fraction bits.
    Linear,
}

/// What is read outside the texture. The two that repeat need normalised coordinates, and otherwise clamp.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum AddressMode {
    /// The texture repeats.
    Wrap = 0,
    /// The texel at the edge.
    #[default]
    Clamp = 1,
    /// The texture repeats, mirrored every other time.
    Mirror = 2,
    /// Zero.
    Border = 3,
}

/// How a texture is sampled. In PTX's independent mode a `.samplerref` overrides the texture's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sampler {
    /// Between texels.
    pub filter: Filter,
    /// Outside the texture, for x, y and z.
    pub address: [AddressMode; 3],
    /// Overrides [`Descriptor::normalized_coordinates`].
    pub force_unnormalized: bool,
}

impl Sampler {
    pub(crate) fn encode(self) -> u32 {
        let modes =
            self.address.iter().zip(layout::ADDRESS_MODE_BITS).map(|(&mode, bit)| (mode as u32) << bit);
        modes.sum::<u32>()
            | u32::from(self.filter == Filter::Linear) << layout::LINEAR_BIT
            | u32::from(self.force_unnormalized) << layout::FORCE_UNNORMALIZED_BIT
    }
}

/// A texture whose rows follow one another without padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Descriptor {
    /// Texels in a row.
    pub width: u32,
    /// Rows; 1 for a one-dimensional texture.
    pub height: u32,
    /// 1 to 4.
    pub channels: u32,
    /// The type of each channel.
    pub element: Element,
    /// Whether integers of 8 and 16 bits are read as floats in 0..1, or in -1..1 if signed.
    pub normalized_read: bool,
    /// Whether coordinates run from 0 to 1, rather than to the size.
    pub normalized_coordinates: bool,
    /// How it is sampled.
    pub sampler: Sampler,
}

impl Descriptor {
    /// A texture with CUDA's defaults: nearest texels, clamped, read as they are stored.
    pub fn new(width: u32, height: u32, channels: u32, element: Element) -> Descriptor {
        let sampler = Sampler::default();
        Descriptor {
            width,
            height,
            channels,
            element,
            normalized_read: false,
            normalized_coordinates: false,
            sampler,
        }
    }

    /// The bytes that a kernel reads, for texels at this device address.
    pub fn encode(&self, texels: u64) -> Vec<u8> {
        let format = self.element as u32
            | self.channels << layout::CHANNELS_BIT
            | u32::from(self.normalized_read) << layout::NORMALIZED_READ_BIT
            | u32::from(self.normalized_coordinates) << layout::NORMALIZED_COORDINATES_BIT;
        let row_bytes = self.width.wrapping_mul(self.channels).wrapping_mul(self.element.bytes());
        let depth = 1;
        let words = [self.width, self.height, depth, row_bytes, format, self.sampler.encode()];
        texels.to_le_bytes().into_iter().chain(words.into_iter().flat_map(u32::to_le_bytes)).collect()
    }
}
