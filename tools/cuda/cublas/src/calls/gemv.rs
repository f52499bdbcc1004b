//! Products of matrices and vectors.

use super::prelude::*;
use crate::kernels::gemv::Gemv;

calls! {
    #[export_with_64(cublasSgemv_v2[F32], cublasDgemv_v2[F64])]
    fn gemv[ty: Type](
        handle: Handle, trans: Raw<Operation>, m: Int, n: Int, alpha: In<u8>, a: u64, lda: Int,
        x: u64, incx: Int, beta: In<u8>, y: u64, incy: Int,
    ) -> Result {
        gemv_strided(ty, ty, handle, trans, m, n, alpha, a, lda, 0, x, incx, 0, beta, y, incy, 0, 1)
    }

    #[export_with_64(cublasSgemvBatched[F32, F32], cublasDgemvBatched[F64, F64],
                     cublasHSHgemvBatched[F16, F16], cublasHSSgemvBatched[F16, F32],
                     cublasTSTgemvBatched[BF16, BF16], cublasTSSgemvBatched[BF16, F32])]
    fn gemv_batched[input: Type, output: Type](
        handle: Handle, trans: Raw<Operation>, m: Int, n: Int, alpha: In<u8>, a: u64, lda: Int,
        x: u64, incx: Int, beta: In<u8>, y: u64, incy: Int, count: Int,
    ) -> Result {
        let (a, x, y) = (Data::listed(input, a), Data::listed(input, x), Data::listed(output, y));
        Product { trans, m, n, alpha, a, lda, x, incx, beta, y, incy, count }.run(handle)
    }

    #[export_with_64(cublasSgemvStridedBatched[F32, F32], cublasDgemvStridedBatched[F64, F64],
                     cublasHSHgemvStridedBatched[F16, F16], cublasHSSgemvStridedBatched[F16, F32],
                     cublasTSTgemvStridedBatched[BF16, BF16], cublasTSSgemvStridedBatched[BF16, F32])]
    fn gemv_strided[input: Type, output: Type](
        handle: Handle, trans: Raw<Operation>, m: Int, n: Int, alpha: In<u8>, a: u64, lda: Int, a_stride: i64,
        x: u64, incx: Int, x_stride: i64, beta: In<u8>, y: u64, incy: Int, y_stride: i64, count: Int,
    ) -> Result {
        let a = Data::strided(input, a, a_stride);
        let x = Data::strided(input, x, x_stride);
        let y = Data::strided(output, y, y_stride);
        Product { trans, m, n, alpha, a, lda, x, incx, beta, y, incy, count }.run(handle)
    }
}

/// The arguments that all the calls share.
struct Product {
    trans: Raw<Operation>,
    m: Int,
    n: Int,
    alpha: In<u8>,
    a: Data,
    lda: Int,
    x: Data,
    incx: Int,
    beta: In<u8>,
    y: Data,
    incy: Int,
    count: Int,
}

impl Product {
    fn run(self, handle: Handle) -> Result {
        Session::with(handle, |session| {
            // Unlike those of a product of matrices, the sizes are A's before the operation.
            let (rows, columns) = (size("m", self.m)?, size("n", self.n)?);
            let (m, k) =
                if self.trans.known()? == Operation::None { (rows, columns) } else { (columns, rows) };
            let count = size("batchCount", self.count)?;
            let a = self.a.matrix(self.trans, [m, k], "lda", self.lda)?;
            let x = self.x.vector(k, nonzero("incx", self.incx)?);
            let y = self.y.vector(m, nonzero("incy", self.incy)?);
            if m == 0 || k == 0 || count == 0 {
                return Ok(());
            }
            let alpha = session.scalar(a.ty.arithmetic(), self.alpha)?;
            let beta = session.scalar(a.ty.arithmetic(), self.beta)?;
            if alpha.is_zero() && beta.is_one() {
                return Ok(());
            }
            session.launch(Gemv { m, k, count, alpha, a, x, beta, y }.launches())
        })
    }
}
