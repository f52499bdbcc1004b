//! Tensor maps: the 128 bytes that tell a tensor copy where its tensor lies and what box of it to move.
//!
//! PTX leaves them opaque, so the layout is our own. Each field is a word or two, which `tensormap.replace` simply stores,
//! and has the value that that instruction gives it. Zero means the default, since compilers start from zeroed bytes.

/// The size of a map.
pub const BYTES: usize = 128;
/// The most dimensions that a tensor has.
pub const DIMENSIONS: usize = 5;
/// A bulk copy moves *chunks* of this size, between addresses that are aligned to it.
pub const CHUNK_BYTES: u32 = 16;
/// The most elements of a box in one dimension.
pub const LONGEST_BOX: u32 = 256;
/// The greatest distance between the elements that a copy takes.
pub const LONGEST_STEP: u32 = 8;
/// Each word of what a load gives outside its tensor, if that is to be a NaN. It is one in every format.
pub const NAN_FILL: u32 = 0x7ff7_7ff7;

/// Byte offsets in a map. Dimensions count from the innermost.
pub mod layout {
    use super::DIMENSIONS;

    /// The global pointer to the tensor, in 64 bits.
    pub const ADDRESS: usize = 0;
    /// One less than the number of dimensions. Triton and CUTLASS clear bit 21 of this word, to work around a driver.
    pub const RANK: usize = 8;
    /// An [`Element`](super::Element).
    pub const ELEMENT: usize = 12;
    /// Zero, since no interleaved layout is supported.
    pub const INTERLEAVE: usize = 16;
    /// 1, 2 or 3 for a swizzle over 32, 64 or 128 bytes.
    pub const SWIZZLE: usize = 20;
    /// 0, 1 or 3 for a swizzle that keeps 16, 32 or 64 bytes together.
    pub const ATOMICITY: usize = 24;
    /// 1 for [`NAN_FILL`](super::NAN_FILL).
    pub const FILL: usize = 28;
    /// The bytes between neighbours in each dimension after the first, in 64 bits.
    pub const STRIDES: [usize; DIMENSIONS - 1] = [48, 64, 80, 96];
    /// The elements of the tensor.
    pub const SIZES: [usize; DIMENSIONS] = [40, 56, 72, 88, 104];
    /// Those of the box.
    pub const BOX_SIZES: [usize; DIMENSIONS] = [44, 60, 76, 92, 108];
    /// CUDA's element strides. That of the first dimension is ignored.
    pub const STEPS: [usize; DIMENSIONS] = [32, 112, 116, 120, 124];
}

/// The type of a tensor's elements, with PTX's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Element {
    U8 = 0,
    U16 = 1,
    U32 = 2,
    S32 = 3,
    U64 = 4,
    S64 = 5,
    F16 = 6,
    F32 = 7,
    F32Ftz = 8,
    F64 = 9,
    Bf16 = 10,
    Tf32 = 11,
    Tf32Ftz = 12,
    /// `.b4x16`, which is packed in both memories.
    U4 = 13,
    /// `.b4x16_p64` and `.b6x16_p32`, which are packed in the tensor. A load pads each 16 to a chunk.
    PaddedU4 = 14,
    PaddedU6 = 15,
}

impl Element {
    /// In the order of their numbers.
    pub const ALL: [Element; 16] = {
        use Element::*;
        [U8, U16, U32, S32, U64, S64, F16, F32, F32Ftz, F64, Bf16, Tf32, Tf32Ftz, U4, PaddedU4, PaddedU6]
    };

    /// Its size in the tensor.
    pub fn bits(self) -> u32 {
        use Element::*;
        match self {
            U4 | PaddedU4 => 4,
            PaddedU6 => 6,
            U8 => 8,
            U16 | F16 | Bf16 => 16,
            U32 | S32 | F32 | F32Ftz | Tf32 | Tf32Ftz => 32,
            U64 | S64 | F64 => 64,
        }
    }

    /// The same in whole bytes.
    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// Whether it takes more room in shared memory. Such a tensor can only be loaded.
    pub fn is_padded(self) -> bool {
        matches!(self, Element::PaddedU4 | Element::PaddedU6)
    }

    /// The room that it takes in shared memory, with its share of the padding.
    pub fn shared_bits(self) -> u32 {
        if self.is_padded() { 8 } else { self.bits() }
    }

    /// The bytes at the start of a chunk of shared memory that are no padding.
    pub fn chunk_bytes(self) -> u32 {
        CHUNK_BYTES * self.bits() / self.shared_bits()
    }

    /// Whether it has a NaN.
    pub fn is_float(self) -> bool {
        (Element::F16 as u32..=Element::Tf32Ftz as u32).contains(&(self as u32))
    }
}

/// How a box is shuffled in shared memory: pieces of some size change places within a span.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Swizzle {
    None,
    Span32,
    Span64,
    Span128,
    Span128Pieces32,
    Span128Pieces64,
}

impl Swizzle {
    /// Each with the words at [`layout::SWIZZLE`] and [`layout::ATOMICITY`].
    pub const ALL: [(Swizzle, [u32; 2]); 6] = [
        (Swizzle::None, [0, 0]),
        (Swizzle::Span32, [1, 0]),
        (Swizzle::Span64, [2, 0]),
        (Swizzle::Span128, [3, 0]),
        (Swizzle::Span128Pieces32, [3, 1]),
        (Swizzle::Span128Pieces64, [3, 3]),
    ];

    /// The bytes within which pieces move. Each row of a box takes up one span, however short it is.
    pub fn span(self) -> Option<u32> {
        match self {
            Swizzle::None => None,
            Swizzle::Span32 => Some(32),
            Swizzle::Span64 => Some(64),
            Swizzle::Span128 | Swizzle::Span128Pieces32 | Swizzle::Span128Pieces64 => Some(128),
        }
    }

    /// The bytes that stay together.
    pub fn piece(self) -> u32 {
        match self {
            Swizzle::None | Swizzle::Span32 | Swizzle::Span64 | Swizzle::Span128 => 16,
            Swizzle::Span128Pieces32 => 32,
            Swizzle::Span128Pieces64 => 64,
        }
    }
}

/// One dimension of a tensor, and of its box.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimension {
    /// The tensor's elements.
    pub size: u64,
    /// The bytes between neighbours. That of the first dimension is ignored.
    pub stride: u64,
    /// The elements that the box spans.
    pub box_size: u32,
    /// A copy takes every element of the box, or every second, and so on. That of the first dimension is ignored.
    pub step: u32,
}

/// What a map says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorMap {
    /// The global pointer to the tensor.
    pub address: u64,
    /// What that holds.
    pub element: Element,
    /// The innermost comes first.
    pub dimensions: Vec<Dimension>,
    /// The layout of the box in shared memory.
    pub swizzle: Swizzle,
    /// Whether a load gives NaNs outside the tensor, and not zeros.
    pub fills_with_nan: bool,
}

impl TensorMap {
    /// Its bytes, or the rule of `cuTensorMapEncodeTiled` that it breaks.
    pub fn encode(&self) -> Result<[u8; BYTES], String> {
        self.check()?;
        if let Some(dimension) = self.dimensions.iter().find(|one| !(1..=1 << 32).contains(&one.size)) {
            return Err(format!("a tensor's size must be from 1 to 2^32, and not {}", dimension.size));
        }
        let width = self.dimensions[0].size;
        if !(width * u64::from(self.element.bits())).is_multiple_of(8) {
            return Err(format!("a row of the tensor has {width} elements, which do not fill whole bytes"));
        }
        if !(1..=LONGEST_STEP).contains(&self.dimensions[0].step) {
            return Err(bad_step(self.dimensions[0].step));
        }
        if let Some(dimension) = self.dimensions[1..].iter().find(|one| one.stride >= 1 << 40) {
            return Err(format!("a stride must be less than 2^40 bytes, and not {}", dimension.stride));
        }

        let mut bytes = [0; BYTES];
        let mut put = |at: usize, field: &[u8]| bytes[at..][..field.len()].copy_from_slice(field);
        let (_, [swizzle, atomicity]) = Swizzle::ALL[self.swizzle as usize];
        put(layout::ADDRESS, &self.address.to_le_bytes());
        put(layout::RANK, &(self.dimensions.len() as u32 - 1).to_le_bytes());
        put(layout::ELEMENT, &(self.element as u32).to_le_bytes());
        put(layout::SWIZZLE, &swizzle.to_le_bytes());
        put(layout::ATOMICITY, &atomicity.to_le_bytes());
        put(layout::FILL, &u32::from(self.fills_with_nan).to_le_bytes());
        for (index, dimension) in self.dimensions.iter().enumerate() {
            // No coordinate reaches as far as the element that this may cut off.
            let size = u32::try_from(dimension.size).unwrap_or(u32::MAX);
            put(layout::SIZES[index], &size.to_le_bytes());
            put(layout::BOX_SIZES[index], &dimension.box_size.to_le_bytes());
            put(layout::STEPS[index], &dimension.step.to_le_bytes());
        }
        for (at, dimension) in layout::STRIDES.into_iter().zip(&self.dimensions[1..]) {
            put(at, &dimension.stride.to_le_bytes());
        }
        Ok(bytes)
    }

    /// The map in these bytes, or why no copy can use them.
    pub fn decode(bytes: &[u8; BYTES]) -> Result<TensorMap, String> {
        let word = |at: usize| u32::from_le_bytes(bytes.as_chunks().0[at / 4]);
        let double_word = |at: usize| u64::from_le_bytes(bytes.as_chunks().0[at / 8]);
        let rank = word(layout::RANK) as usize + 1;
        if rank > DIMENSIONS {
            return Err(bad_rank(rank));
        }
        if word(layout::INTERLEAVE) != 0 {
            return Err("interleaved layouts are not supported".to_owned());
        }
        let element = Element::ALL.get(word(layout::ELEMENT) as usize);
        let modes = [word(layout::SWIZZLE), word(layout::ATOMICITY)];
        let swizzle = Swizzle::ALL.into_iter().find(|&(_, words)| words == modes);
        let dimension = |index: usize| Dimension {
            size: word(layout::SIZES[index]).into(),
            stride: index.checked_sub(1).map_or(0, |index| double_word(layout::STRIDES[index])),
            box_size: word(layout::BOX_SIZES[index]),
            step: word(layout::STEPS[index]),
        };
        let map = TensorMap {
            address: double_word(layout::ADDRESS),
            element: *element.ok_or("its type of element is not supported")?,
            dimensions: (0..rank).map(dimension).collect(),
            swizzle: swizzle.ok_or("its swizzle is not supported")?.0,
            fills_with_nan: word(layout::FILL) != 0,
        };
        map.check().map(|()| map)
    }

    /// The bytes of one row of the box, in shared memory.
    pub fn row_bytes(&self) -> u32 {
        self.row_bits() / 8
    }

    fn row_bits(&self) -> u32 {
        self.dimensions[0].box_size * self.element.shared_bits()
    }

    /// The rules on which a copy depends.
    fn check(&self) -> Result<(), String> {
        let chunk = u64::from(CHUNK_BYTES);
        if !(1..=DIMENSIONS).contains(&self.dimensions.len()) {
            return Err(bad_rank(self.dimensions.len()));
        }
        if !self.address.is_multiple_of(chunk) {
            return Err(format!("the tensor's address {:#x} is not aligned to 16 bytes", self.address));
        }
        if let Some(one) = self.dimensions.iter().find(|one| !(1..=LONGEST_BOX).contains(&one.box_size)) {
            return Err(format!("a box's size must be from 1 to {LONGEST_BOX}, and not {}", one.box_size));
        }
        for dimension in &self.dimensions[1..] {
            if !dimension.stride.is_multiple_of(chunk) {
                return Err(format!("a stride of {} bytes is not a multiple of 16", dimension.stride));
            }
            if !(1..=LONGEST_STEP).contains(&dimension.step) {
                return Err(bad_step(dimension.step));
            }
        }
        if !self.row_bits().is_multiple_of(8 * CHUNK_BYTES) {
            let row = f64::from(self.row_bits()) / 8.0;
            return Err(format!("a row of the box has {row} bytes, which is not a multiple of 16"));
        }
        let row = self.row_bytes();
        if let Some(span) = self.swizzle.span().filter(|&span| row > span) {
            return Err(format!("a row of the box has {row} bytes, and its swizzle spans only {span}"));
        }
        if self.fills_with_nan && !self.element.is_float() {
            return Err("only floats can be filled with NaN".to_owned());
        }
        Ok(())
    }
}

fn bad_rank(rank: usize) -> String {
    format!("a tensor has 1 to {DIMENSIONS} dimensions, and not {rank}")
}

fn bad_step(step: u32) -> String {
    format!("an element stride must be from 1 to {LONGEST_STEP}, and not {step}")
}
