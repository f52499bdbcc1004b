//! What a product's kernel is specialised for, and what is left to its arguments.

use crate::kernels::launch::arguments;
use crate::kernels::operand::BatchForm;
use crate::kernels::scalar::ScalarForm;
use crate::ptx::Type;

arguments!(a, b, c, a_pitch, b_pitch, c_pitch, a_distance, b_distance, c_distance, alpha, beta, m, n, k);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub method: Method,
    pub tile: Tile,
    /// Whether tiles cover the problem exactly, so that no bound is tested.
    pub is_whole: bool,
    /// Whether the grid's first axis counts columns of tiles, since there are too many for its second.
    pub is_wide: bool,
    /// Whether `wmma` can store its results straight to C.
    pub stores_fragments: bool,
    /// That of the pitches: u32 if they all fit, which makes products with them cheaper.
    pub pitch_type: Type,
    pub batch: BatchForm,
    pub a: Layout,
    /// Of B's transpose, so that both factors have a line for each row or column of C, and a column for each term.
    pub b: Layout,
    pub c: Layout,
    pub alpha: ScalarForm,
    pub beta: ScalarForm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    /// Each result is one chain of `fma`, in the order of its terms, whatever the tile.
    Scalar,
    /// By `wmma`.
    Tensor,
}

/// The results that a block makes, and the terms that it adds to each between two barriers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tile {
    pub rows: u32,
    pub columns: u32,
    pub depth: u32,
    pub threads: u32,
}

/// How a matrix lies in global memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    pub ty: Type,
    pub is_transposed: bool,
    /// The elements of one access. Such a vector is aligned, and lies wholly inside the matrix or wholly outside.
    pub width: u32,
}

impl Variant {
    /// That of the sums.
    pub fn arithmetic(&self) -> Type {
        self.alpha.ty.arithmetic()
    }
}
