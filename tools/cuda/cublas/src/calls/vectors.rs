//! The routines of level 1 that change vectors.

use super::prelude::*;
use crate::kernels::elementwise::{Elementwise, Formula, View};

calls! {
    #[export_with_64(cublasScopy_v2[F32, Formula::Copy], cublasDcopy_v2[F64, Formula::Copy],
                     cublasSswap_v2[F32, Formula::Swap], cublasDswap_v2[F64, Formula::Swap])]
    fn transfer[ty: Type, formula: Formula](handle: Handle, n: Int, x: u64, incx: Int, y: u64, incy: Int) -> Result {
        Session::with(handle, |session| session.launch(on_vectors(formula, ty, n, x, incx, y, incy)?.launch()))
    }

    #[export_with_64(cublasCopyEx[Formula::Copy], cublasSwapEx[Formula::Swap])]
    fn transfer_ex[formula: Formula](
        handle: Handle, n: Int, x: u64, x_type: Raw<DataType>, incx: Int, y: u64, y_type: Raw<DataType>, incy: Int,
    ) -> Result {
        transfer(same_type(&[x_type, y_type])?, formula, handle, n, x, incx, y, incy)
    }

    #[export_with_64(cublasSscal_v2[F32], cublasDscal_v2[F64])]
    fn scal[ty: Type](handle: Handle, n: Int, alpha: In<u8>, x: u64, incx: Int) -> Result {
        Session::with(handle, |session| {
            if n <= 0 || incx <= 0 {
                return Ok(());
            }
            let alpha = session.scalar(ty.arithmetic(), alpha)?;
            session.launch(Elementwise { alpha, ..on_vectors(Formula::Scal, ty, n, x, incx, x, incx)? }.launch())
        })
    }

    #[export_with_64(cublasScalEx)]
    fn scal_ex(
        handle: Handle, n: Int, alpha: In<u8>, alpha_type: Raw<DataType>,
        x: u64, x_type: Raw<DataType>, incx: Int, execution: Raw<DataType>,
    ) -> Result {
        scal(float_type(&[x_type], &[alpha_type, execution])?, handle, n, alpha, x, incx)
    }

    #[export_with_64(cublasSaxpy_v2[F32], cublasDaxpy_v2[F64])]
    fn axpy[ty: Type](handle: Handle, n: Int, alpha: In<u8>, x: u64, incx: Int, y: u64, incy: Int) -> Result {
        Session::with(handle, |session| {
            let alpha = session.scalar(ty.arithmetic(), alpha)?;
            session.launch(Elementwise { alpha, ..on_vectors(Formula::Axpy, ty, n, x, incx, y, incy)? }.launch())
        })
    }

    #[export_with_64(cublasAxpyEx)]
    fn axpy_ex(
        handle: Handle, n: Int, alpha: In<u8>, alpha_type: Raw<DataType>, x: u64, x_type: Raw<DataType>, incx: Int,
        y: u64, y_type: Raw<DataType>, incy: Int, execution: Raw<DataType>,
    ) -> Result {
        axpy(float_type(&[x_type, y_type], &[alpha_type, execution])?, handle, n, alpha, x, incx, y, incy)
    }

    #[export_with_64(cublasSrot_v2[F32], cublasDrot_v2[F64])]
    fn rot[ty: Type](handle: Handle, n: Int, x: u64, incx: Int, y: u64, incy: Int, c: In<u8>, s: In<u8>) -> Result {
        Session::with(handle, |session| {
            let (alpha, beta) = (session.scalar(ty, c)?, session.scalar(ty, s)?);
            session.launch(Elementwise { alpha, beta, ..on_vectors(Formula::Rot, ty, n, x, incx, y, incy)? }.launch())
        })
    }

    #[export_with_64(cublasRotEx)]
    fn rot_ex(
        handle: Handle, n: Int, x: u64, x_type: Raw<DataType>, incx: Int, y: u64, y_type: Raw<DataType>, incy: Int,
        c: In<u8>, s: In<u8>, angle_type: Raw<DataType>, execution: Raw<DataType>,
    ) -> Result {
        rot(float_type(&[x_type, y_type, angle_type], &[execution])?, handle, n, x, incx, y, incy, c, s)
    }
}

/// With `x` as the formula's `a`, and `y` as its `c`.
fn on_vectors(
    formula: Formula,
    ty: Type,
    n: Int,
    x: u64,
    incx: Int,
    y: u64,
    incy: Int,
) -> Result<Elementwise> {
    let n = size("n", n.max(0))?;
    let writes_x = matches!(formula, Formula::Swap | Formula::Rot);
    // Threads would race for the one element.
    if n > 1 && (incy == 0 || writes_x && incx == 0) {
        return Err(unsupported("an increment of zero in a vector that is written"));
    }
    let view = |address, increment| View::as_column(Data::single(ty, address).vector(n, increment));
    Ok(Elementwise { a: view(x, incx), ..Elementwise::new(formula, ty, [n, 1], view(y, incy)) })
}
