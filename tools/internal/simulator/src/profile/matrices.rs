//! The cooperative matrix products that each driver reports, but for those of bfloat16 and 8-bit floats.

use ash::vk::ComponentTypeKHR as Component;

const F16: Component = Component::FLOAT16;
const F32: Component = Component::FLOAT32;
const S8: Component = Component::SINT8;
const S32: Component = Component::SINT32;
const U8: Component = Component::UINT8;
const U32: Component = Component::UINT32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Product {
    /// M, N and K.
    pub shape: [u32; 3],
    /// Of A, of B, and of both C and the result.
    pub components: [Component; 3],
    pub saturates: bool,
}

const fn plain(shape: [u32; 3], components: [Component; 3]) -> Product {
    Product { shape, components, saturates: false }
}

const fn saturating(shape: [u32; 3], components: [Component; 3]) -> Product {
    Product { shape, components, saturates: true }
}

pub const NVK: &[Product] = &[
    plain([16, 16, 16], [F16, F16, F16]),
    plain([16, 8, 16], [F16, F16, F16]),
    plain([16, 8, 8], [F16, F16, F16]),
    plain([16, 16, 16], [F16, F16, F32]),
    plain([16, 8, 16], [F16, F16, F32]),
    plain([16, 8, 8], [F16, F16, F32]),
    plain([16, 16, 32], [U8, U8, U32]),
    plain([16, 16, 32], [S8, S8, S32]),
    plain([16, 8, 32], [U8, U8, U32]),
    plain([16, 8, 32], [S8, S8, S32]),
    // NVIDIA's own driver is given only those above.
    plain([16, 8, 16], [U8, U8, U32]),
    plain([16, 8, 16], [S8, S8, S32]),
    plain([8, 8, 16], [U8, U8, U32]),
    plain([8, 8, 16], [S8, S8, S32]),
    saturating([16, 16, 32], [S8, S8, S32]),
    saturating([16, 8, 32], [S8, S8, S32]),
    saturating([16, 8, 16], [S8, S8, S32]),
    saturating([8, 8, 16], [S8, S8, S32]),
];

pub const NVIDIA: &[Product] = NVK.split_at(10).0;

pub const RDNA3: &[Product] = &[
    plain([16; 3], [U8, U8, U32]),
    plain([16; 3], [U8, U8, S32]),
    saturating([16; 3], [U8, U8, S32]),
    plain([16; 3], [U8, S8, U32]),
    plain([16; 3], [U8, S8, S32]),
    saturating([16; 3], [U8, S8, S32]),
    plain([16; 3], [S8, U8, U32]),
    plain([16; 3], [S8, U8, S32]),
    saturating([16; 3], [S8, U8, S32]),
    plain([16; 3], [S8, S8, U32]),
    plain([16; 3], [S8, S8, S32]),
    saturating([16; 3], [S8, S8, S32]),
    plain([16; 3], [F16, F16, F16]),
    plain([16; 3], [F16, F16, F32]),
];

pub const ARC: &[Product] =
    &[plain([8, 8, 16], [F16, F16, F32]), plain([8, 8, 32], [S8, S8, S32]), plain([8, 8, 32], [U8, U8, U32])];
