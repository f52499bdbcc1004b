//! How a texture is described to a kernel.
//!
//! Texels lie in linear memory and are sampled in the shader, so that all devices agree. A texture
//! reference is a variable that holds a [`Descriptor`], and a texture object is a pointer to one.

/// The size of an encoded [`Descriptor`].
pub const DESCRIPTOR_BYTES: u64 = 64;

/// The newest [`Descriptor::revision`], which is what this release's kernels can sample.
pub const REVISION: u32 = 2;

/// The layers that one cube takes.
pub const CUBE_FACES: u32 = 6;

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
    pub const SRGB_BIT: u64 = 10;
    /// Whether there is a colour at [`BORDER`].
    pub const BORDER_BIT: u64 = 11;
    pub const CUBE_BIT: u64 = 12;
    pub const LAYERED_CUBE_BIT: u64 = 13;
    pub const SEAMLESS_BIT: u64 = 14;
    pub const LINEAR_LEVELS_BIT: u64 = 15;
    /// Zero without mipmaps, and then there is no [`LEVEL_RANGE`].
    pub const LEVELS_BIT: u64 = 16;
    pub const LEVELS_BITS: u32 = 5;

    pub const SAMPLER: u64 = 28;
    pub const ADDRESS_MODE_BITS: [u64; 3] = [0, 2, 4];
    pub const LINEAR_BIT: u64 = 6;
    pub const FORCE_UNNORMALIZED_BIT: u64 = 7;
    pub const LEVEL_BIAS_BIT: u64 = 16;

    /// Zero unless it is layered.
    pub const LAYERS: u64 = 32;
    pub const CHANNEL_TYPE: u64 = 36;
    pub const CHANNEL_ORDER: u64 = 40;

    // A descriptor of revision 1 may end here, so a kernel reads on only where a bit above says so.
    /// The lowest level of detail, and above it the highest, in 16 bits each.
    pub const LEVEL_RANGE: u64 = 44;
    pub const BORDER: [u64; 4] = [48, 52, 56, 60];
}

/// The type of one channel of a texel. Its number is the one that an encoded descriptor holds.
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
        match self {
            Element::U8 | Element::S8 => 1,
            Element::U16 | Element::S16 | Element::F16 => 2,
            Element::U32 | Element::S32 | Element::F32 => 4,
        }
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
    /// [`Descriptor::border`].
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

/// Makes each six layers the faces of a cube, in the order +x, -x, +y, -y, +z, -z.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cube {
    /// Whether it is an array of cubes, if only of one.
    pub layered: bool,
    /// Whether a blend reaches over a face's edge to the next face. The address modes then have no effect.
    pub seamless: bool,
}

impl Cube {
    /// One whose faces are sampled apart.
    pub fn new(layered: bool) -> Cube {
        Cube { layered, seamless: false }
    }
}

/// Further levels, each half as large as the one before, and how `tex.level` and `tex.grad` choose among them.
///
/// Levels of detail count in 256ths of a level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mipmaps {
    /// How many there are, with the first.
    pub levels: u32,
    /// What is read between two levels.
    pub filter: Filter,
    /// Is added to the level of detail that an instruction asks for.
    pub bias: i16,
    /// The sum is raised to this,
    pub lowest: u16,
    /// and then lowered to this, and to the last level.
    pub highest: u16,
}

impl Mipmaps {
    /// A whole level, as a level of detail.
    pub const ONE_LEVEL: u16 = 256;

    /// So many levels, of which the nearest is read.
    pub fn new(levels: u32) -> Mipmaps {
        Mipmaps { levels, filter: Filter::Nearest, bias: 0, lowest: 0, highest: u16::MAX }
    }
}

/// A texture or a surface. Its rows, and then its slices, its layers and its levels, follow one another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Descriptor {
    /// Texels in a row.
    pub width: u32,
    /// Rows; 1 for a one-dimensional texture.
    pub height: u32,
    /// Slices; 1 unless it has three dimensions.
    pub depth: u32,
    /// 0 unless it is layered. Each face of a cube is a layer.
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
    /// The bits that each channel reads in the border, as they are: a float's, unless integers are read.
    pub border: [u32; 4],
    /// Whether the first three channels are in sRGB, and are read as linear. It needs normalised `U8`.
    pub srgb: bool,
    /// Present if it is a cube, or an array of them.
    pub cube: Option<Cube>,
    /// Present if it has levels. It cannot have a pitch then.
    pub mipmaps: Option<Mipmaps>,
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
            border: [0; 4],
            srgb: false,
            cube: None,
            mipmaps: None,
        }
    }

    /// What a kernel's translator must have known to sample it: 1 for what the first release had, and 2 for a
    /// border colour, sRGB, a cube or mipmaps.
    pub fn revision(&self) -> u32 {
        let is_plain = self.border == [0; 4] && !self.srgb && self.cube.is_none() && self.mipmaps.is_none();
        if is_plain { 1 } else { 2 }
    }

    /// One of its levels, as a texture without mipmaps.
    pub fn level(&self, level: u32) -> Descriptor {
        let sides = [self.width, self.height, self.depth];
        let [width, height, depth] = sides.map(|side| side.unbounded_shr(level).max(1));
        Descriptor { width, height, depth, mipmaps: None, ..*self }
    }

    /// The levels of a whole pyramid, whose last has one texel in each layer.
    pub fn most_levels(&self) -> u32 {
        self.width.max(self.height).max(self.depth).max(1).ilog2() + 1
    }

    /// The bytes from the first texel to that of a level, if [`Descriptor::bytes`] finds no fault.
    pub fn level_offset(&self, level: u32) -> u64 {
        let earlier = (0..level).map(|earlier| self.level(earlier));
        earlier.map(|level| level.rows() * level.row_bytes()).fold(0, u64::saturating_add)
    }

    /// The rows of all slices and layers of the first level.
    fn rows(&self) -> u64 {
        [self.height, self.depth, self.layers.max(1)].into_iter().map(u64::from).fold(1, u64::saturating_mul)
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
        if !sides.iter().all(|side| (1..=LONGEST_SIDE).contains(side))
            || !(1..=4).contains(&self.channels)
            || self.rows() >= u32::MAX.into()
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
        self.check_sampling()?;
        Ok(match self.mipmaps {
            Some(mipmaps) => self.level_offset(mipmaps.levels),
            None => (self.rows() - 1) * self.row_bytes() + self.packed_row_bytes(),
        })
    }

    fn check_sampling(&self) -> Result<(), String> {
        if self.srgb && !(self.element == Element::U8 && self.normalized_read) {
            return Err("a texture in sRGB has unsigned bytes that are read as floats".to_owned());
        }
        if let Some(cube) = self.cube {
            let cubes = if cube.layered { (self.layers / CUBE_FACES).max(1) } else { 1 };
            if self.width != self.height || self.depth != 1 || self.layers != cubes * CUBE_FACES {
                return Err("a cube has six square layers, and an array of cubes has six for each".to_owned());
            }
        }
        if let Some(Mipmaps { levels, .. }) = self.mipmaps {
            let most = self.most_levels();
            if !(1..=most).contains(&levels) || self.pitch.is_some() {
                return Err(format!("mipmaps of this size have 1 to {most} levels, and no pitch"));
            }
        }
        Ok(())
    }

    /// What `txq` and `suq` give for the channels' type and order: OpenCL's numbers.
    pub fn opencl_format(&self) -> [u32; 2] {
        // From `CL_SNORM_INT8` to `CL_FLOAT`.
        let ty = match (self.element, self.normalized_read) {
            (Element::S8, true) => 0x10d0,
            (Element::S16, true) => 0x10d1,
            (Element::U8, true) => 0x10d2,
            (Element::U16, true) => 0x10d3,
            (Element::S8, false) => 0x10d7,
            (Element::S16, false) => 0x10d8,
            (Element::S32, _) => 0x10d9,
            (Element::U8, false) => 0x10da,
            (Element::U16, false) => 0x10db,
            (Element::U32, _) => 0x10dc,
            (Element::F16, _) => 0x10dd,
            (Element::F32, _) => 0x10de,
        };
        // `CL_R`, `CL_RG`, `CL_RGB` and `CL_RGBA`.
        let order = match self.channels {
            ..=1 => 0x10b0,
            2 => 0x10b2,
            3 => 0x10b4,
            4.. => 0x10b5,
        };
        [ty, order]
    }

    /// The bytes that a kernel reads, for texels at this device address.
    pub fn encode(&self, texels: u64) -> Vec<u8> {
        let mut bytes = vec![0; DESCRIPTOR_BYTES as usize];
        bytes[layout::TEXELS as usize..][..8].copy_from_slice(&texels.to_le_bytes());
        let mut put =
            |offset: u64, word: u32| bytes[offset as usize..][..4].copy_from_slice(&word.to_le_bytes());
        for (offset, side) in layout::SIZE.into_iter().zip([self.width, self.height, self.depth]) {
            put(offset, side);
        }
        put(layout::ROW_BYTES, self.row_bytes() as u32);
        put(layout::FORMAT, self.format_word());
        let bias = self.mipmaps.map_or(0, |mipmaps| mipmaps.bias.cast_unsigned());
        put(layout::SAMPLER, self.sampler.encode() | u32::from(bias) << layout::LEVEL_BIAS_BIT);
        put(layout::LAYERS, self.layers);
        let [ty, order] = self.opencl_format();
        put(layout::CHANNEL_TYPE, ty);
        put(layout::CHANNEL_ORDER, order);
        if let Some(mipmaps) = self.mipmaps {
            let last_level = mipmaps.levels.saturating_sub(1).saturating_mul(Mipmaps::ONE_LEVEL.into());
            let highest = last_level.min(mipmaps.highest.into());
            put(layout::LEVEL_RANGE, u32::from(mipmaps.lowest) | highest << 16);
        }
        for (offset, channel) in layout::BORDER.into_iter().zip(self.border) {
            put(offset, channel);
        }
        bytes
    }

    fn format_word(&self) -> u32 {
        let flags = [
            (layout::NORMALIZED_READ_BIT, self.normalized_read),
            (layout::NORMALIZED_COORDINATES_BIT, self.normalized_coordinates),
            (layout::SRGB_BIT, self.srgb),
            (layout::BORDER_BIT, self.border != [0; 4]),
            (layout::CUBE_BIT, self.cube.is_some()),
            (layout::LAYERED_CUBE_BIT, self.cube.is_some_and(|cube| cube.layered)),
            (layout::SEAMLESS_BIT, self.cube.is_some_and(|cube| cube.seamless)),
            (layout::LINEAR_LEVELS_BIT, self.mipmaps.is_some_and(|mipmaps| mipmaps.filter == Filter::Linear)),
        ];
        let levels = self.mipmaps.map_or(0, |mipmaps| mipmaps.levels);
        let numbers =
            self.element as u32 | self.channels << layout::CHANNELS_BIT | levels << layout::LEVELS_BIT;
        flags.into_iter().fold(numbers, |word, (bit, is_set)| word | u32::from(is_set) << bit)
    }
}
