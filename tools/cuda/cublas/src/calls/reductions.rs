//! The routines of level 1 that give a number.

use super::prelude::*;
use crate::kernels::measure::Measure::{self, *};
use crate::kernels::reduction::Reduction;
use crate::reducing::reduce;

calls! {
    #[export_with_64(cublasSdot_v2[F32], cublasDdot_v2[F64])]
    fn dot[ty: Type](handle: Handle, n: Int, x: u64, incx: Int, y: u64, incy: Int, result: Out<u8>) -> Result {
        let length = size("n", n.max(0))?;
        let x = Data::single(ty, x).vector(length, incx);
        let y = Data::single(ty, y).vector(length, incy);
        let reduction = Reduction { measure: Dot, length, x, y, result_type: ty };
        Session::with(handle, |session| reduce(session, reduction, result))
    }

    #[export_with_64(cublasDotEx, cublasDotcEx)]
    fn dot_ex(
        handle: Handle, n: Int, x: u64, x_type: Raw<DataType>, incx: Int, y: u64, y_type: Raw<DataType>, incy: Int,
        result: Out<u8>, result_type: Raw<DataType>, execution: Raw<DataType>,
    ) -> Result {
        dot(float_type(&[x_type, y_type, result_type], &[execution])?, handle, n, x, incx, y, incy, result)
    }

    #[export_with_64(cublasSasum_v2[Asum, F32, F32], cublasDasum_v2[Asum, F64, F64],
                     cublasSnrm2_v2[Nrm2, F32, F32], cublasDnrm2_v2[Nrm2, F64, F64],
                     cublasIsamax_v2[Amax, F32, INT], cublasIdamax_v2[Amax, F64, INT],
                     cublasIsamin_v2[Amin, F32, INT], cublasIdamin_v2[Amin, F64, INT])]
    fn of_vector[measure: Measure, ty: Type, result_type: Type](
        handle: Handle, n: Int, x: u64, incx: Int, result: Out<u8>,
    ) -> Result {
        let length = if incx > 0 { size("n", n.max(0))? } else { 0 };
        let x = Data::single(ty, x).vector(length, incx);
        Session::with(handle, |session| reduce(session, Reduction { measure, length, x, y: x, result_type }, result))
    }

    #[export_with_64(cublasAsumEx[Asum], cublasNrm2Ex[Nrm2])]
    fn norm_ex[measure: Measure](
        handle: Handle, n: Int, x: u64, x_type: Raw<DataType>, incx: Int,
        result: Out<u8>, result_type: Raw<DataType>, execution: Raw<DataType>,
    ) -> Result {
        let ty = float_type(&[x_type, result_type], &[execution])?;
        of_vector(measure, ty, ty, handle, n, x, incx, result)
    }

    #[export_with_64(cublasIamaxEx[Amax, INT], cublasIaminEx[Amin, INT])]
    fn index_ex[measure: Measure, index_type: Type](
        handle: Handle, n: Int, x: u64, x_type: Raw<DataType>, incx: Int, result: Out<u8>,
    ) -> Result {
        of_vector(measure, float_type(&[x_type], &[])?, index_type, handle, n, x, incx, result)
    }
}
