//! Routines that work on each element of a matrix.

use super::prelude::*;
use crate::kernels::elementwise::{Elementwise, Formula, View};

calls! {
    #[export_with_64(cublasSgeam[F32], cublasDgeam[F64])]
    fn geam[ty: Type](
        handle: Handle, transa: Raw<Operation>, transb: Raw<Operation>, m: Int, n: Int,
        alpha: In<u8>, a: u64, lda: Int, beta: In<u8>, b: u64, ldb: Int, c: u64, ldc: Int,
    ) -> Result {
        Session::with(handle, |session| {
            let shape = [size("m", m)?, size("n", n)?];
            let term = |address, operation, name, leading| {
                let matrix = Data::single(ty, address).matrix(operation, shape, name, leading)?;
                if address == c && c != 0 && (matrix.is_transposed || leading != ldc) {
                    return Err(invalid("a term that is also the result must have the result's layout"));
                }
                Ok(View::of(matrix))
            };
            let (a, b) = (term(a, transa, "lda", lda)?, term(b, transb, "ldb", ldb)?);
            let c = View::of(Data::single(ty, c).plain(shape, "ldc", ldc)?);
            let (alpha, beta) = (session.scalar(ty, alpha)?, session.scalar(ty, beta)?);
            session.launch(Elementwise { alpha, a, beta, b, ..Elementwise::new(Formula::Geam, ty, shape, c) }.launch())
        })
    }

    #[export_with_64(cublasSdgmm[F32], cublasDdgmm[F64])]
    fn dgmm[ty: Type](
        handle: Handle, side: Raw<Side>, m: Int, n: Int, a: u64, lda: Int, x: u64, incx: Int, c: u64, ldc: Int,
    ) -> Result {
        Session::with(handle, |session| {
            let shape @ [m, n] = [size("m", m)?, size("n", n)?];
            let a = View::of(Data::single(ty, a).plain(shape, "lda", lda)?);
            let b = match side.known()? {
                Side::Left => View::as_column(Data::single(ty, x).vector(m, incx)),
                Side::Right => View::as_row(Data::single(ty, x).vector(n, incx)),
            };
            let c = View::of(Data::single(ty, c).plain(shape, "ldc", ldc)?);
            session.launch(Elementwise { a, b, ..Elementwise::new(Formula::Dgmm, ty, shape, c) }.launch())
        })
    }

    #[export_with_64(cublasSger_v2[F32], cublasDger_v2[F64])]
    fn ger[ty: Type](
        handle: Handle, m: Int, n: Int, alpha: In<u8>, x: u64, incx: Int, y: u64, incy: Int, a: u64, lda: Int,
    ) -> Result {
        Session::with(handle, |session| {
            let shape @ [m, n] = [size("m", m)?, size("n", n)?];
            let c = View::of(Data::single(ty, a).plain(shape, "lda", lda)?);
            let a = View::as_column(Data::single(ty, x).vector(m, nonzero("incx", incx)?));
            let b = View::as_row(Data::single(ty, y).vector(n, nonzero("incy", incy)?));
            let alpha = session.scalar(ty, alpha)?;
            session.launch(Elementwise { alpha, a, b, ..Elementwise::new(Formula::Ger, ty, shape, c) }.launch())
        })
    }
}
