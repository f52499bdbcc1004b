//! The functions for f32.

#[rustfmt::skip]
mod fitted;
#[path = "../functions/mod.rs"]
mod functions;

use fitted::*;
pub use functions::*;

type Float = f32;
type Bits = u32;
type Signed = i32;

const WIDTH: i32 = 32;
const FRACTION_BITS: i32 = 23;

/// `reciprocal_root` happens to round every f32 correctly, which the sweep confirms.
pub fn frsqrt_rn(x: Float) -> Float {
    reciprocal_root(x)
}

/// `lg2.approx` times log10 2 would miss CUDA's bound of 2^-24, as at 0.5214149.
pub fn fast_log10f(x: Float) -> Float {
    log10(x)
}
