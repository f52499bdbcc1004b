//! Operations that combine a word from each of several lanes.

use super::{Binary, Builder, Float, FloatOp, Value};
use crate::ptx::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reduction {
    pub op: Combine,
    pub extent: Extent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Combine {
    /// Add, minimum, maximum, and, or, xor.
    Integer(Binary),
    /// Of f32, as the device adds and in any order.
    FloatAdd,
}

/// Whose words a lane gets, of the lanes that are there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extent {
    /// Those of its warp or subgroup.
    Whole,
    /// Those of its aligned group of this many lanes.
    Tile(u8),
    /// Its own, and those of lower lanes.
    Prefix,
}

impl Extent {
    pub fn of_tile(width: u32, warp_size: u32) -> Extent {
        if width == warp_size { Extent::Whole } else { Extent::Tile(width as u8) }
    }
}

impl Combine {
    /// The word that changes nothing.
    pub fn identity(self) -> u64 {
        match self {
            Combine::Integer(Binary::And | Binary::Minimum { signed: false }) => u32::MAX.into(),
            Combine::Integer(Binary::Minimum { signed: true }) => i32::MAX as u64,
            Combine::Integer(Binary::Maximum { signed: true }) => 1 << 31,
            Combine::Integer(Binary::Add | Binary::Or | Binary::Xor | Binary::Maximum { signed: false }) => 0,
            Combine::Integer(other) => unreachable!("no reduction combines by {other:?}"),
            Combine::FloatAdd => Format::F32.sign_bit(),
        }
    }

    pub fn apply(self, b: &mut Builder, x: Value, y: Value) -> Value {
        match self {
            Combine::Integer(op) => b.binary(op, x, y),
            Combine::FloatAdd => b.float(Float::new(FloatOp::Add, Format::F32), &[x, y]),
        }
    }
}
