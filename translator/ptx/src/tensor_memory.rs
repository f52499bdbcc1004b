//! `tcgen05`: tensor memory, and the products that one thread issues into it.
//!
//! An address there has a lane in its upper half and a column in its lower. As an operand it is two sources, a base and
//! an offset.

use super::Access;
use super::types::keywords;

/// Tensor memory has so many lanes and columns, with a word in each cell.
pub const TENSOR_LANES: u32 = 128;
pub const TENSOR_COLUMNS: u32 = 512;
/// Columns are allocated in multiples of this.
pub const TENSOR_GRANULE: u32 = 32;

#[derive(Clone, Copy)]
pub enum TensorMemoryOp {
    /// The sources are where in shared memory the address goes, and the columns.
    Allocate(Access),
    /// `tcgen05.dealloc`. The sources are an address, in one, and the columns.
    Free,
    Relinquish,
    /// The sources are the address, and for a store the registers.
    Load(Transfer),
    Store(Transfer),
    WaitForLoads,
    WaitForStores,
    /// `tcgen05.cp`. The sources are the address and a descriptor.
    Copy {
        shape: CopyShape,
        /// `.cta_group::2`: it is made in both blocks of the thread's pair.
        is_paired: bool,
    },
    /// `tcgen05.mma`. See [`TensorOperands`] for its sources.
    Multiply(TensorProduct),
}

keywords! {
    TransferShape {
        Lanes32 = "32x32b", Pairs = "16x64b", Quads = "16x128b", Octets = "16x256b", Halves = "16x32bx2",
    }
}

/// How `tcgen05.ld` or `tcgen05.st` spreads cells over a warp's registers.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub shape: TransferShape,
    /// Whether a register holds the low halves of two neighbouring cells.
    pub is_packed: bool,
    /// For [`TransferShape::Halves`]: what the upper half of the warp adds to the address.
    pub split: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CopyShape {
    /// `.128x256b` and `.128x128b`: a row to each lane, of so many units of 16 bytes.
    Whole { units: u32 },
    /// `.64x128b.warpx2::02_13`: the first 32 rows go to quarters 0 and 2.
    AlternateQuarters,
    /// `.64x128b.warpx2::01_23`: they go to quarters 0 and 1.
    NeighbouringQuarters,
    /// `.32x128b.warpx4`
    EveryQuarter,
}

keywords! {
    ProductKind {
        F16 = "kind::f16", Tf32 = "kind::tf32", I8 = "kind::i8", F8f6f4 = "kind::f8f6f4",
        Mxf8f6f4 = "kind::mxf8f6f4", Mxf4 = "kind::mxf4", Mxf4nvf4 = "kind::mxf4nvf4",
    }
}

impl ProductKind {
    pub fn is_scaled(self) -> bool {
        self == ProductKind::Mxf8f6f4 || self.packs_nibbles()
    }

    /// Whether its factors have four bits and no padding.
    pub fn packs_nibbles(self) -> bool {
        matches!(self, ProductKind::Mxf4 | ProductKind::Mxf4nvf4)
    }
}

/// What the opcode says of a product. Its shape and its types are in the instruction descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TensorProduct {
    pub kind: ProductKind,
    /// `.cta_group::2`: each block of the thread's pair holds half of A's rows, of B's columns and of the result's rows.
    pub is_paired: bool,
    /// Otherwise A has a descriptor, as B always does.
    pub a_in_tensor_memory: bool,
    /// The scale factors of each line: 1, 2 or 4 for a kind that is scaled, and else none.
    pub scales: u8,
    /// `scale-input-d`: D is first divided by two to this power.
    pub sum_shift: u8,
}

/// The sources of a product, by their roles.
pub struct TensorOperands<T> {
    pub d: [T; 2],
    /// An address, or a descriptor and a zero.
    pub a: [T; 2],
    pub b: T,
    pub instruction: T,
    /// The addresses of the scale factors of A and of B. For a kind that is not scaled, `disable-output-lane`. Zeros
    /// fill it up.
    pub scales_or_mask: [T; 8],
    /// `enable-input-d`
    pub accumulates: T,
}

impl<T: Copy> TensorOperands<T> {
    pub fn new(sources: &[T]) -> Self {
        TensorOperands {
            d: [sources[0], sources[1]],
            a: [sources[2], sources[3]],
            b: sources[4],
            instruction: sources[5],
            scales_or_mask: std::array::from_fn(|index| sources[6 + index]),
            accumulates: sources[14],
        }
    }
}
