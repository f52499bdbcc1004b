//! `wgmma`: the products that four warps make together, of factors in shared memory.

use super::MatrixElement;

/// The threads of a warpgroup.
pub const WARPGROUP_SIZE: u32 = 128;
/// One instruction multiplies this much of each row of A and of each column of B.
pub const LINE_BYTES: u32 = 32;

#[derive(Clone, Copy)]
pub enum WarpgroupOp {
    /// `wgmma.mma_async`. See [`WarpgroupProduct::operands`] for its sources.
    Multiply(WarpgroupProduct),
    Fence,
    Commit,
    /// Waits until no more than this many groups are pending.
    Wait(u32),
}

/// A product of 64 rows, of which each warp has 16.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WarpgroupProduct {
    /// `n`
    pub columns: u16,
    pub a: MatrixElement,
    pub b: MatrixElement,
    pub sum: MatrixElement,
    /// Otherwise A has a descriptor, as B always does.
    pub a_in_registers: bool,
    /// Whether a factor is M-major or N-major in shared memory, and not K-major.
    pub transposes_a: bool,
    pub transposes_b: bool,
    /// Whether just one of the factors is negated.
    pub negates: bool,
    /// `.satfinite`
    pub saturates: bool,
}

/// The sources of a product, by their roles.
pub struct WarpgroupOperands<'a, T> {
    pub sums: &'a [T],
    /// Four registers, or one descriptor.
    pub a: &'a [T],
    pub b: &'a T,
    /// `scale-d`. Unless it holds, the sums are not read.
    pub accumulates: &'a T,
}

impl WarpgroupProduct {
    /// `k`
    pub fn depth(self) -> u32 {
        8 * LINE_BYTES / self.a.bits()
    }

    /// The registers in which a lane holds its sums.
    pub fn registers(self) -> usize {
        (u32::from(self.columns) / 2 * self.sum.bits() / 32) as usize
    }

    pub fn operands<T>(self, sources: &[T]) -> WarpgroupOperands<'_, T> {
        let (sums, rest) = sources.split_at(self.registers());
        let (a, rest) = rest.split_at(if self.a_in_registers { 4 } else { 1 });
        WarpgroupOperands { sums, a, b: &rest[0], accumulates: &rest[1] }
    }
}
