//! How a texture is described to a kernel.
//!
//! Texels lie in linear memory and are sampled in the shader, so that all devices agree. A texture
//! reference is a variable that holds a [`Descriptor`], and a texture object is a pointer to one.

/// The size of an encoded [`Descriptor`].
pub const DESCRIPTOR_BYTES: u64 = 64;

/// Byte offsets within a descriptor, and bit positions within its words.
#[allow(missing_docs)]
pub mod layout {
    pub const TEXELS: u64 = 0;
    pub const SIZE: [u64; 3] = [8, 12, 16];
    pub const ROW_BYTES: u64 = 20;

    pub const FORMAT: u64 = 24;
    pub const CHANNELS_BIT: u64 = 4;
    pub const NORMALIZED_READ_BIT: u64 = 8;
    pub const NORMALIZED_COORDINATES_BIT: u64 = 9;

    pub const SAMPLER: u64 = 28;
    pub const ADDRESS_MODE_BITS: [u64; 3] = [0, 2, 4];
    pub const LINEAR_BIT: u64 = 6;
    pub const FORCE_UNNORMALIZED_BIT: u64 = 7;

    /// Zero unless it is layered.
    pub const LAYERS: u64 = 32;
    pub const CHANNEL_TYPE: u64 = 36;
    pub const CHANNEL_ORDER: u64 = 40;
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
    /// The word at [`layout::SAMPLER`].
    pub fn encode(self) -> u32 {
        let modes =
            self.address.iter().zip(layout::ADDRESS_MODE_BITS).map(|(&mode, bit)| (mode as u32) << bit);
        modes.sum::<u32>()
            | u32::from(self.filter == Filter::Linear) << layout::LINEAR_BIT
            | u32::from(self.force_unnormalized) << layout::FORCE_UNNORMALIZED_BIT
    }
}

/// A texture or a surface. Its rows, and then its slices and its layers, follow one another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Descriptor {
    /// Texels in a row.
    pub width: u32,
    /// Rows; 1 for a one-dimensional texture.
    pub height: u32,
    /// Slices; 1 unless it has three dimensions.
    pub depth: u32,
    /// 0 unless it is layered.
    pub layers: u32,
    /// The bytes from one row to the next, if there is padding between them.
    pub pitch: Option<u32>,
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
            depth: 1,
            layers: 0,
            pitch: None,
            channels,
            element,
            normalized_read: false,
            normalized_coordinates: false,
            sampler,
        }
    }

    /// The bytes from one row to the next.
    pub fn row_bytes(&self) -> u64 {
        self.pitch.map_or(self.packed_row_bytes(), u64::from)
    }

    fn packed_row_bytes(&self) -> u64 {
        u64::from(self.width).saturating_mul(u64::from(self.channels) * u64::from(self.element.bytes()))
    }

    /// The bytes from the first texel to the end of the last. The error says why there can be no such texture.
    pub fn bytes(&self) -> Result<u64, String> {
        /// The shader's index arithmetic needs four times a side to fit in 31 bits.
        const LONGEST_SIDE: u32 = 1 << 27;
        let sides = [self.width, self.height, self.depth, self.layers.max(1)];
        let rows = sides[1..].iter().fold(1, |rows: u32, &side| rows.saturating_mul(side));
        if !sides.iter().all(|side| (1..=LONGEST_SIDE).contains(side))
            || !(1..=4).contains(&self.channels)
            || rows == u32::MAX
        {
            let channels = self.channels;
            return Err(format!(
                "a texture has sides of 1 to {LONGEST_SIDE} and 1 to 4 channels, not {sides:?} with {channels}"
            ));
        }
        if self.row_bytes() < self.packed_row_bytes()
            || !self.row_bytes().is_multiple_of(self.element.bytes().into())
        {
            return Err(format!(
                "a pitch of {} bytes does not hold whole rows of whole elements",
                self.row_bytes()
            ));
        }
        Ok(u64::from(rows - 1) * self.row_bytes() + self.packed_row_bytes())
    }

    /// What `txq` and `suq` give for the channels' type and order: OpenCL's numbers.
    pub fn opencl_format(&self) -> [u32; 2] {
        let size = self.element.bytes().ilog2();
        let ty = match (self.element as u32 >> 2, self.normalized_read && size < 2) {
            (1, true) => 0x10d0 + size,
            (0, true) => 0x10d2 + size,
            (1, false) => 0x10d7 + size,
            (0, false) => 0x10da + size,
            _ => 0x10dc + size,
        };
        [ty, [0x10b0, 0x10b2, 0x10b4, 0x10b5][self.channels.clamp(1, 4) as usize - 1]]
    }

    /// The bytes that a kernel reads, for texels at this device address.
    pub fn encode(&self, texels: u64) -> Vec<u8> {
        let format = self.element as u32
            | self.channels << layout::CHANNELS_BIT
            | u32::from(self.normalized_read) << layout::NORMALIZED_READ_BIT
            | u32::from(self.normalized_coordinates) << layout::NORMALIZED_COORDINATES_BIT;
        let [ty, order] = self.opencl_format();
        let sizes = [self.width, self.height, self.depth, self.row_bytes() as u32];
        let words = sizes.into_iter().chain([format, self.sampler.encode(), self.layers, ty, order]);
        let bytes = texels.to_le_bytes().into_iter().chain(words.flat_map(u32::to_le_bytes));
        bytes.chain(std::iter::repeat(0)).take(DESCRIPTOR_BYTES as usize).collect()
    }
}
