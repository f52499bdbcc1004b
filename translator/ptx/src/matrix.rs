//! The instructions that work on matrices spread over a warp.

use super::types::keywords;
use super::{Access, Logic, Narrow, Rounding, Type};

#[derive(Clone, Copy)]
pub enum MatrixOp {
    /// `mma` and `wmma.mma`. The sources are the registers of A, B and C.
    Multiply(Multiply),
    /// `mma` with `.sp` or `.kind`.
    MultiplyEncoded(Encoded),
    /// `wmma.load`. The sources are the address and the stride. Registers past the fragment's repeat it.
    Load(Stored, Access),
    /// `wmma.store`. The registers follow the address and the stride.
    Store(Stored, Access),
    /// `ldmatrix`
    LoadRows { transpose: bool, access: Access },
    /// `stmatrix`
    StoreRows { transpose: bool, access: Access },
    /// `ldmatrix` on elements of at most 8 bits. A register gets four of them.
    LoadBytes(ByteRows, Access),
    /// `stmatrix.m16n8`
    StoreBytes(Access),
    /// `movmatrix`
    Transpose,
}

keywords! {
    MatrixElement {
        F16 = "f16", Bf16 = "bf16", Tf32 = "tf32", F32 = "f32", F64 = "f64", E4m3 = "e4m3", E5m2 = "e5m2",
        B1 = "b1", U4 = "u4", S4 = "s4", U8 = "u8", S8 = "s8", S32 = "s32",
    }
}

impl MatrixElement {
    pub fn bits(self) -> u32 {
        use MatrixElement::*;
        match self {
            B1 => 1,
            U4 | S4 => 4,
            U8 | S8 | E4m3 | E5m2 => 8,
            F16 | Bf16 => 16,
            Tf32 | F32 | S32 => 32,
            F64 => 64,
        }
    }

    pub fn is_signed(self) -> bool {
        matches!(self, MatrixElement::S4 | MatrixElement::S8 | MatrixElement::S32)
    }

    /// The type of the registers that hold it.
    pub fn register(self) -> Type {
        if self == MatrixElement::F64 { Type::B64 } else { Type::B32 }
    }
}

/// A is `m` by `k`, B is `k` by `n`, and C and D are `m` by `n`.
#[derive(Clone, Copy, PartialEq)]
pub struct Shape {
    pub m: u32,
    pub n: u32,
    pub k: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    A,
    B,
    /// C or D
    Sum,
}

/// One matrix of a product, as a warp holds it.
#[derive(Clone, Copy, PartialEq)]
pub struct Fragment {
    pub role: Role,
    pub shape: Shape,
    pub element: MatrixElement,
    /// For `mma.m8n8k4` on f16 alone, in which four pairs of quads each have a matrix: whether it is `.col`.
    pub quad_pairs: Option<bool>,
}

impl Fragment {
    /// Its rows and columns.
    pub fn size(self) -> [u32; 2] {
        let Shape { m, n, k } = self.shape;
        match self.role {
            Role::A => [m, k],
            Role::B => [k, n],
            Role::Sum => [m, n],
        }
    }

    /// How many a lane holds.
    pub fn elements(self) -> u32 {
        self.size().iter().product::<u32>() / if self.quad_pairs.is_some() { 8 } else { 32 }
    }

    /// The 32-bit words that a lane holds.
    pub fn words(self) -> usize {
        (self.elements() * self.element.bits() / 32) as usize
    }

    pub fn registers(self) -> usize {
        (self.elements() * self.element.bits() / self.element.register().bits()) as usize
    }
}

#[derive(Clone, Copy)]
pub struct Stored {
    pub fragment: Fragment,
    pub by_columns: bool,
}

#[derive(Clone, Copy)]
pub struct Multiply {
    pub a: Fragment,
    pub b: Fragment,
    pub c: Fragment,
    pub d: Fragment,
    /// `.satfinite`
    pub saturate: bool,
    /// For f64.
    pub rounding: Rounding,
    /// What stands for the product of single bits.
    pub logic: Logic,
    /// The module's target, whose tensor cores are followed.
    pub architecture: u32,
}

/// A product whose factors must be decoded first.
///
/// Its sources are the registers of A, B and C; the metadata, if A is sparse; and if there are scales, those of A with
/// the numbers of their byte and their thread, and the same for B.
#[derive(Clone, Copy)]
pub struct Encoded {
    /// With A dense. For narrow factors, its elements are the integers that hold them.
    pub dense: Multiply,
    /// If A is sparse, which lanes of a quad have the metadata.
    pub selector: Option<u32>,
    /// The formats of A and B under `.kind`. An `e2m1` that has a byte to itself lies in the middle of that.
    pub narrow: Option<[Narrow; 2]>,
    pub scales: Option<Scales>,
}

/// `.block_scale`
#[derive(Clone, Copy)]
pub struct Scales {
    pub format: Narrow,
    /// How many a row of A, and a column of B, has.
    pub blocks: u32,
}

impl Encoded {
    /// How many registers of A are given.
    pub fn a_registers(self) -> usize {
        self.dense.a.registers() / if self.selector.is_some() { 2 } else { 1 }
    }
}

/// Rows of 16 elements, which are packed from the start of 16 bytes.
#[derive(Clone, Copy)]
pub struct ByteRows {
    pub bits: u32,
    pub is_signed: bool,
    /// `.m16n16.trans`, and else `.m8n16`.
    pub transpose: bool,
}
