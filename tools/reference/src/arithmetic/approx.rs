//! The `.approx` instructions in every format, on the model of the special function unit.
//!
//! The manual's sections are "Floating-Point Instructions" and "Half Precision Floating-Point Instructions".

use ptxvk_ptx::{ApproxOp, Rounding};

use crate::real::{F16, F32, F64, Format, NEAREST};
use crate::sfu;

pub fn compute(op: ApproxOp, format: Format, flush: bool, operands: &[u64]) -> u64 {
    match format {
        F32 => single(op, flush, operands[0] as u32, operands[operands.len() - 1] as u32).into(),
        F64 if flush => on_high_word(op, f64::from_bits(operands[0])).to_bits(),
        F64 => refined_rsqrt(f64::from_bits(operands[0])).to_bits(),
        // The f32 result, truncated; but f16 overflows to infinity.
        _ => {
            let wide = F32.round(&format.value(operands[0]), NEAREST, false) as u32;
            let result = single(op, flush, wide, wide);
            let overflows = format == F16 && f32::from_bits(result) >= 65536.0;
            if overflows {
                F16.infinity()
            } else {
                format.round(&F32.value(result.into()), Rounding::Zero, false)
            }
        }
    }
}

fn single(op: ApproxOp, flush: bool, a: u32, b: u32) -> u32 {
    match op {
        ApproxOp::Divide => sfu::div_approx(a, b, flush),
        ApproxOp::DivideFull => sfu::div_full(a, b, flush),
        ApproxOp::Reciprocal => sfu::rcp(a, flush),
        ApproxOp::Sqrt => sfu::sqrt(a, flush),
        ApproxOp::ReciprocalSqrt => sfu::rsqrt(a, flush),
        ApproxOp::Exp2 => sfu::ex2(a, flush),
        ApproxOp::Log2 => sfu::lg2(a, flush),
        ApproxOp::Sin => sfu::sin(a, flush),
        ApproxOp::Cos => sfu::cos(a, flush),
        ApproxOp::Tanh => sfu::tanh(a),
    }
}

/// `rcp.approx.ftz.f64` and `rsqrt.approx.ftz.f64` read and write the high word alone.
fn on_high_word(op: ApproxOp, x: f64) -> f64 {
    let cut = |x: f64| f64::from_bits(F64.flushed(x.to_bits() >> 32 << 32, true));
    let x = cut(x);
    let degree = if op == ApproxOp::Reciprocal { 1 } else { 2 };
    // x is the operand times 2^(degree * power).
    let power = if x.is_normal() { ((x.abs().to_bits() >> 52) as i64 - 1023).div_euclid(degree) } else { 0 };
    let operand = f64::from_bits(x.to_bits().wrapping_add_signed((-degree * power) << 52)) as f32;
    let result = f32::from_bits(single(op, true, operand.to_bits(), 0));
    if result.is_nan() {
        f64::from_bits(0x7fff_ffff << 32)
    } else {
        cut(f64::from(result) * 0.5_f64.powi(power as i32))
    }
}

/// `rsqrt.approx.f64`
fn refined_rsqrt(x: f64) -> f64 {
    if x.is_subnormal() && x > 0.0 {
        return refined_rsqrt(x * 2_f64.powi(54)) * 2_f64.powi(27);
    }
    if x.is_nan() || x < 0.0 {
        return on_high_word(ApproxOp::ReciprocalSqrt, f64::NAN);
    }
    // One step of third order: seed * (1 + error / 2 + 3 * error^2 / 8).
    let seed = on_high_word(ApproxOp::ReciprocalSqrt, x);
    let error = (-x).mul_add(seed * seed, 1.0);
    if x.is_normal() { error.mul_add(0.375, 0.5).mul_add(seed * error, seed) } else { seed }
}
