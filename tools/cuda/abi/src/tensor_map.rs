//! What describes a tensor map.

use crate::named;

/// `CUtensorMap`, which is opaque.
pub type TensorMap = [u8; 128];

/// What the address of one must be a multiple of.
pub const ALIGNMENT: u64 = 64;

named! {
    /// `CUtensorMapDataType`
    pub enum DataType {
        Uint8 = 0,
        Uint16 = 1,
        Uint32 = 2,
        Int32 = 3,
        Uint64 = 4,
        Int64 = 5,
        Float16 = 6,
        Float32 = 7,
        Float64 = 8,
        Bfloat16 = 9,
        Float32Ftz = 10,
        Tfloat32 = 11,
        Tfloat32Ftz = 12,
        U4Align8 = 13,
        U4Align16 = 14,
        U6Align16 = 15,
    }
}

named! {
    /// `CUtensorMapInterleave`
    pub enum Interleave {
        None = 0,
        Bytes16 = 1,
        Bytes32 = 2,
    }
}

named! {
    /// `CUtensorMapSwizzle`
    pub enum Swizzle {
        None = 0,
        Bytes32 = 1,
        Bytes64 = 2,
        Bytes128 = 3,
        Bytes128Atom32 = 4,
        Bytes128Atom32Flip8 = 5,
        Bytes128Atom64 = 6,
    }
}

named! {
    /// `CUtensorMapL2promotion`
    pub enum Promotion {
        None = 0,
        Bytes64 = 1,
        Bytes128 = 2,
        Bytes256 = 3,
    }
}

named! {
    /// `CUtensorMapFloatOOBfill`
    pub enum Fill {
        None = 0,
        NanRequestZeroFma = 1,
    }
}
