//! The functions for f64.

#[rustfmt::skip]
mod fitted;
#[path = "../functions/mod.rs"]
mod functions;

use fitted::*;
pub use functions::*;

type Float = f64;
type Bits = u64;
type Signed = i64;

const WIDTH: i32 = 64;
const FRACTION_BITS: i32 = 52;

// For f32, these two are instructions.

pub fn rsqrt(x: Float) -> Float {
    reciprocal_root(x)
}

pub fn exp2(x: Float) -> Float {
    let x = x.clamp(-1100.0, 1100.0);
    let (whole, exponent) = nearest(x);
    scale(exp_near_zero((LN_2 * (x - whole)).rounded()), exponent)
}
