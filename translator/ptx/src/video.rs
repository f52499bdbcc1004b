//! The video instructions, scalar and SIMD.

use super::Relations;

/// The types of the first two sources say how their parts are extended, and the result's type how it is
/// saturated and how the third source is read.
#[derive(Clone, Copy)]
pub struct Video {
    pub op: VideoOp,
    /// 1, 2 or 4.
    pub lanes: u8,
    /// What each lane takes as its first and its second operand.
    pub operands: [[Part; 2]; 4],
    /// Where each lane's result goes in the third source, if anywhere.
    pub results: [Option<Part>; 4],
    pub saturate: bool,
    /// Joins the results to the third source, instead of merging them in.
    pub secondary: Option<Secondary>,
}

impl Video {
    /// The width of the signed result that saturation and the secondary operation see. `vshl` can overflow it, and
    /// loses the bits above. `vmad` has a wider one of its own.
    pub const INTERMEDIATE_BITS: u32 = 34;
}

/// Bits of a register. For an operand, positions from 32 up are in the second source.
#[derive(Clone, Copy)]
pub struct Part {
    pub position: u8,
    pub bits: u8,
}

#[derive(Clone, Copy, PartialEq)]
pub enum VideoOp {
    Add,
    Subtract,
    AbsoluteDifference,
    Minimum,
    Maximum,
    Average,
    Shift { left: bool, clamp: bool },
    Set(Relations),
    MultiplyAdd { negate_product: bool, negate_addend: bool, plus_one: bool, shift: u8 },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Secondary {
    Add,
    Minimum,
    Maximum,
}
