//! What the capabilities for cooperative matrices stand for.

use super::Capability;

/// The types in a product of cooperative matrices. C has the type of the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MatrixSums {
    /// Factors of f16, and sums of f32.
    Single,
    /// Factors and sums of f16.
    Half,
    /// Both factors of s8 with sums of s32, and factors of u8 with sums of u32. Sums wrap.
    Integer,
}

/// A product that a device with some capability lists in `VkCooperativeMatrixPropertiesKHR`, for a subgroup.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct MatrixProduct {
    /// The capability.
    pub capability: Capability,
    /// Its types.
    pub sums: MatrixSums,
    /// `MSize`, `NSize` and `KSize`.
    pub size: [u8; 3],
}

impl Capability {
    /// All that stand for a product of cooperative matrices. A kernel uses the first that the target has for its
    /// types: those that are as narrow as `mma` come before those that would have to be filled up.
    pub const MATRIX_PRODUCTS: &[MatrixProduct] = {
        use Capability::*;
        use MatrixSums::*;
        const fn product(capability: Capability, sums: MatrixSums, size: [u8; 3]) -> MatrixProduct {
            MatrixProduct { capability, sums, size }
        }
        &[
            product(MatrixF32M16n8k16, Single, [16, 8, 16]),
            product(MatrixF32M8n8k16, Single, [8, 8, 16]),
            product(MatrixF32M16n16k16, Single, [16, 16, 16]),
            product(MatrixF32M8n16k16, Single, [8, 16, 16]),
            product(MatrixF16M16n8k16, Half, [16, 8, 16]),
            product(MatrixF16M16n16k16, Half, [16, 16, 16]),
            product(MatrixI32M16n8k32, Integer, [16, 8, 32]),
            product(MatrixI32M8n8k32, Integer, [8, 8, 32]),
            product(MatrixI32M16n16k16, Integer, [16, 16, 16]),
            product(MatrixI32M8n16k32, Integer, [8, 16, 32]),
        ]
    };
}
