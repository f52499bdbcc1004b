//! Products of matrices.

use super::prelude::*;
use crate::kernels::gemm::Gemm;
use crate::multiplying::multiply;

calls! {
    #[export_with_64(cublasSgemm_v2[F32], cublasDgemm_v2[F64], cublasHgemm[F16])]
    fn gemm[ty: Type](
        handle: Handle, transa: Raw<Operation>, transb: Raw<Operation>, m: Int, n: Int, k: Int,
        alpha: In<u8>, a: u64, lda: Int, b: u64, ldb: Int, beta: In<u8>, c: u64, ldc: Int,
    ) -> Result {
        let [a, b, c] = [a, b, c].map(|address| Data::single(ty, address));
        Product { transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, count: 1 }.run(handle, Sums::of(ty))
    }

    #[export_with_64(cublasSgemmBatched[F32], cublasDgemmBatched[F64], cublasHgemmBatched[F16])]
    fn gemm_batched[ty: Type](
        handle: Handle, transa: Raw<Operation>, transb: Raw<Operation>, m: Int, n: Int, k: Int,
        alpha: In<u8>, a: u64, lda: Int, b: u64, ldb: Int, beta: In<u8>, c: u64, ldc: Int, count: Int,
    ) -> Result {
        let [a, b, c] = [a, b, c].map(|array| Data::listed(ty, array));
        Product { transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, count }.run(handle, Sums::of(ty))
    }

    #[export_with_64(cublasSgemmStridedBatched[F32], cublasDgemmStridedBatched[F64], cublasHgemmStridedBatched[F16])]
    fn gemm_strided[ty: Type](
        handle: Handle, transa: Raw<Operation>, transb: Raw<Operation>, m: Int, n: Int, k: Int,
        alpha: In<u8>, a: u64, lda: Int, a_stride: i64, b: u64, ldb: Int, b_stride: i64,
        beta: In<u8>, c: u64, ldc: Int, c_stride: i64, count: Int,
    ) -> Result {
        let a = Data::strided(ty, a, a_stride);
        let b = Data::strided(ty, b, b_stride);
        let c = Data::strided(ty, c, c_stride);
        Product { transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, count }.run(handle, Sums::of(ty))
    }

    #[export_with_64(cublasSgemmEx)]
    fn sgemm_ex(
        handle: Handle, transa: Raw<Operation>, transb: Raw<Operation>, m: Int, n: Int, k: Int,
        alpha: In<u8>, a: u64, a_type: Raw<DataType>, lda: Int, b: u64, b_type: Raw<DataType>, ldb: Int,
        beta: In<u8>, c: u64, c_type: Raw<DataType>, ldc: Int,
    ) -> Result {
        let a = Data::single(element(a_type)?, a);
        let b = Data::single(element(b_type)?, b);
        let c = Data::single(element(c_type)?, c);
        Product { transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, count: 1 }.run(handle, Sums::of(F32))
    }

    #[export_with_64(cublasGemmEx)]
    fn gemm_ex(
        handle: Handle, transa: Raw<Operation>, transb: Raw<Operation>, m: Int, n: Int, k: Int,
        alpha: In<u8>, a: u64, a_type: Raw<DataType>, lda: Int, b: u64, b_type: Raw<DataType>, ldb: Int,
        beta: In<u8>, c: u64, c_type: Raw<DataType>, ldc: Int, compute: Raw<Compute>, algorithm: i32,
    ) -> Result {
        let a = Data::single(element(a_type)?, a);
        let b = Data::single(element(b_type)?, b);
        let c = Data::single(element(c_type)?, c);
        let sums = Sums::chosen(compute, algorithm)?;
        Product { transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, count: 1 }.run(handle, sums)
    }

    #[export_with_64(cublasGemmBatchedEx)]
    fn gemm_batched_ex(
        handle: Handle, transa: Raw<Operation>, transb: Raw<Operation>, m: Int, n: Int, k: Int,
        alpha: In<u8>, a: u64, a_type: Raw<DataType>, lda: Int, b: u64, b_type: Raw<DataType>, ldb: Int,
        beta: In<u8>, c: u64, c_type: Raw<DataType>, ldc: Int, count: Int, compute: Raw<Compute>, algorithm: i32,
    ) -> Result {
        let a = Data::listed(element(a_type)?, a);
        let b = Data::listed(element(b_type)?, b);
        let c = Data::listed(element(c_type)?, c);
        let sums = Sums::chosen(compute, algorithm)?;
        Product { transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, count }.run(handle, sums)
    }

    #[export_with_64(cublasGemmStridedBatchedEx)]
    fn gemm_strided_ex(
        handle: Handle, transa: Raw<Operation>, transb: Raw<Operation>, m: Int, n: Int, k: Int, alpha: In<u8>,
        a: u64, a_type: Raw<DataType>, lda: Int, a_stride: i64,
        b: u64, b_type: Raw<DataType>, ldb: Int, b_stride: i64, beta: In<u8>,
        c: u64, c_type: Raw<DataType>, ldc: Int, c_stride: i64, count: Int, compute: Raw<Compute>, algorithm: i32,
    ) -> Result {
        let a = Data::strided(element(a_type)?, a, a_stride);
        let b = Data::strided(element(b_type)?, b, b_stride);
        let c = Data::strided(element(c_type)?, c, c_stride);
        let sums = Sums::chosen(compute, algorithm)?;
        Product { transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, count }.run(handle, sums)
    }
}

/// How a product is to be computed.
#[derive(Clone, Copy)]
struct Sums {
    /// That of `alpha` and `beta`.
    scale: Type,
    is_pedantic: bool,
}

impl Sums {
    fn of(scale: Type) -> Sums {
        Sums { scale, is_pedantic: false }
    }

    /// The algorithm is a hint, and none is followed.
    fn chosen(compute: Raw<Compute>, algorithm: i32) -> Result<Sums> {
        if !matches!(algorithm, -1..=23 | 99..=115 | 999) {
            return Err(invalid(format_args!("{algorithm} is no known algorithm")));
        }
        let compute = Compute::of(compute)?;
        Ok(Sums { scale: compute.scale_type(), is_pedantic: compute.is_pedantic() })
    }
}

/// The arguments that all the calls share.
struct Product {
    transa: Raw<Operation>,
    transb: Raw<Operation>,
    m: Int,
    n: Int,
    k: Int,
    alpha: In<u8>,
    a: Data,
    lda: Int,
    b: Data,
    ldb: Int,
    beta: In<u8>,
    c: Data,
    ldc: Int,
    count: Int,
}

impl Product {
    fn run(self, handle: Handle, sums: Sums) -> Result {
        Session::with(handle, |session| {
            self.check_types(sums.scale)?;
            let (m, n, k) = (size("m", self.m)?, size("n", self.n)?, size("k", self.k)?);
            let count = size("batchCount", self.count)?;
            let a = self.a.matrix(self.transa, [m, k], "lda", self.lda)?;
            let b = self.b.matrix(self.transb, [k, n], "ldb", self.ldb)?;
            let c = self.c.plain([m, n], "ldc", self.ldc)?;
            if m == 0 || n == 0 || count == 0 {
                return Ok(());
            }
            let alpha =
                if k == 0 { Scalar::zero(sums.scale) } else { session.scalar(sums.scale, self.alpha)? };
            let beta = session.scalar(sums.scale, self.beta)?;
            if alpha.is_zero() && beta.is_one() {
                return Ok(());
            }
            multiply(session, Gemm { m, n, k, count, alpha, a, b, beta, c }, sums.is_pedantic)
        })
    }

    fn check_types(&self, scale: Type) -> Result {
        let (a, b, c) = (self.a.ty, self.b.ty, self.c.ty);
        let is_documented = matches!(
            (scale, a, c),
            (F16, F16, F16)
                | (F32, F16, F16)
                | (F32, BF16, BF16)
                | (F32, S8 | F16 | BF16 | F32, F32)
                | (F64, F64, F64)
                | (S32, S8, S32)
        );
        if a == b && is_documented {
            return Ok(());
        }
        Err(unsupported(format_args!(
            "a product of {a} and {b} that is computed in {scale} and stored as {c}"
        )))
    }
}
