//! The algorithms, for any `Float`. This module is compiled once for f32 and once for f64.
//!
//! All its files share one namespace. A `pub fn` is exported, as `__nv_NAME` for f64 and `__nv_NAMEf` for f32.
//!
//! Special operands are mostly computed like any other, and their results are chosen at the end. That costs a GPU less
//! than a branch does.
//!
//! Under `--math fast` a device may round a `mul_add` twice. So an argument reduction multiplies only by constants that
//! are short enough for the product to be exact.

mod bessel;
mod error;
mod exponential;
mod format;
mod gamma;
mod hyperbolic;
mod inverse_trigonometric;
mod logarithm;
mod manipulation;
mod pair;
mod polynomial;
mod power;
mod reduction;
mod remainder;
mod root;
mod trigonometric;

use super::*;
pub use bessel::*;
pub use error::*;
pub use exponential::*;
pub(crate) use format::*;
pub use gamma::*;
pub use hyperbolic::*;
pub use inverse_trigonometric::*;
pub use logarithm::*;
pub use manipulation::*;
pub(crate) use pair::*;
pub(crate) use polynomial::*;
pub use power::*;
use reduction::*;
pub use remainder::*;
pub use root::*;
pub use trigonometric::*;
