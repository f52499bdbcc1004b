//! Runs a product of matrices by the method that suits its shape, its types and the device.

use crate::kernels::gemm::{Gemm, Method};
use crate::session::Session;
use crate::status::Result;

/// A pedantic product keeps to IEEE arithmetic.
pub fn multiply(session: &mut Session, product: Gemm, is_pedantic: bool) -> Result {
    if let Some(product) = product.as_gemv() {
        return session.launch(product.launches());
    }
    // Without matrix units, `wmma` is emulated, and far slower than plain arithmetic.
    let is_tensor = product.suits_tensors() && !is_pedantic && session.may_use_matrix_units(product.a.ty)?;
    session.launch(product.launches(if is_tensor { Method::Tensor } else { Method::Scalar }))
}
