//! Triangular systems.

use super::prelude::*;
use crate::kernels::trsm::{Step, Trsm};
use crate::multiplying::multiply;

calls! {
    #[export_with_64(cublasStrsm_v2[F32], cublasDtrsm_v2[F64])]
    fn trsm[ty: Type](
        handle: Handle, side: Raw<Side>, fill: Raw<Fill>, trans: Raw<Operation>, diagonal: Raw<Diagonal>,
        m: Int, n: Int, alpha: In<u8>, a: u64, lda: Int, b: u64, ldb: Int,
    ) -> Result {
        let [a, b] = [a, b].map(|address| Data::single(ty, address));
        System { side, fill, trans, diagonal, m, n, alpha, a, lda, b, ldb, count: 1 }.solve(handle)
    }

    #[export_with_64(cublasStrsmBatched[F32], cublasDtrsmBatched[F64])]
    fn trsm_batched[ty: Type](
        handle: Handle, side: Raw<Side>, fill: Raw<Fill>, trans: Raw<Operation>, diagonal: Raw<Diagonal>,
        m: Int, n: Int, alpha: In<u8>, a: u64, lda: Int, b: u64, ldb: Int, count: Int,
    ) -> Result {
        let [a, b] = [a, b].map(|array| Data::listed(ty, array));
        System { side, fill, trans, diagonal, m, n, alpha, a, lda, b, ldb, count }.solve(handle)
    }
}

/// The arguments that the calls share.
struct System {
    side: Raw<Side>,
    fill: Raw<Fill>,
    trans: Raw<Operation>,
    diagonal: Raw<Diagonal>,
    m: Int,
    n: Int,
    alpha: In<u8>,
    a: Data,
    lda: Int,
    b: Data,
    ldb: Int,
    count: Int,
}

impl System {
    fn solve(self, handle: Handle) -> Result {
        Session::with(handle, |session| {
            let (m, n) = (size("m", self.m)?, size("n", self.n)?);
            let count = size("batchCount", self.count)?;
            let b = self.b.plain([m, n], "ldb", self.ldb)?;
            let triangle = |side| self.a.matrix(self.trans, [side, side], "lda", self.lda);
            // `X A = B` is solved as its transpose.
            let (m, n, a, b) = match self.side.known()? {
                Side::Left => (m, n, triangle(m)?, b),
                Side::Right => (n, m, triangle(n)?.transposed(), b.transposed()),
            };
            let is_lower = (self.fill.known()? == Fill::Lower) != a.is_transposed;
            let has_unit_diagonal = self.diagonal.known()? == Diagonal::Unit;
            if m == 0 || n == 0 || count == 0 {
                return Ok(());
            }
            let alpha = session.scalar(a.ty, self.alpha)?;
            let steps = Trsm { m, n, count, is_lower, has_unit_diagonal, alpha, a, b }.steps();
            steps.into_iter().try_for_each(|step| match step {
                Step::Multiply(product) => multiply(session, product, false),
                Step::Substitute(launch) => session.launch([launch]),
            })
        })
    }
}
