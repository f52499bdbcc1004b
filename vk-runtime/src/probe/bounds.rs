//! Holds the device's own functions to the bounds that the PTX manual gives their `.approx` forms.

use std::f64::consts::{PI, TAU};

use ptxvk_translator::Capability::{self, *};
use ptxvk_translator::{Math, Target};

use super::apply::apply;
use crate::Device;
use crate::error::Result;

const SAMPLES: u32 = 4096;

const SPECIAL: [f32; 8] = [0.0, -0.0, 1.0, -1.0, 200.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];

/// The capabilities that a device's results bear out, beyond those of its target.
pub fn probe(device: &Device, target: &Target) -> Result<Vec<Capability>> {
    if !target.capabilities.contains(&Arithmetic32) {
        return Ok(Vec::new());
    }
    let mut on_trial = target.clone();
    on_trial.capabilities.extend([CloseExp2, CloseLog2, CloseSine]);
    // A softmax masks with such exponents.
    let masks = [-200.0, f32::MIN].map(|exponent| [exponent, 1.0, 0.0]);
    let operands =
        Vec::from_iter(SPECIAL.map(|x| [x; 3]).into_iter().chain(masks).chain((0..SAMPLES).map(operands)));
    let instructions = [
        "ex2.approx.f32 %d, %a;",
        "lg2.approx.f32 %d, %b;",
        "sin.approx.f32 %d, %c;",
        "cos.approx.f32 %d, %c;",
    ];
    let bits = Vec::from_iter(operands.iter().map(|row| row.map(f32::to_bits)));
    let [powers, logarithms, sines, cosines] = apply(device, &on_trial, Math::Fast, instructions, &bits)?;

    let all = |column: usize, results: &[u32], test: fn(f32, f32) -> bool| {
        operands.iter().zip(results).all(|(row, &result)| test(row[column], f32::from_bits(result)))
    };
    let sines = all(2, &sines, |x, got| is_close_wave(x, got, f64::sin) && (x != 0.0 || is_same(got, x)));
    let cosines = all(2, &cosines, |x, got| is_close_wave(x, got, f64::cos));
    let verdicts = [
        (CloseExp2, all(0, &powers, is_close_power)),
        (CloseLog2, all(1, &logarithms, is_close_logarithm)),
        (CloseSine, sines && cosines),
    ];
    Ok(verdicts.into_iter().filter_map(|(capability, holds)| holds.then_some(capability)).collect())
}

/// An exponent, a positive number and an angle: by turns from the whole range, and from where the bound is tightest.
fn operands(index: u32) -> [f32; 3] {
    // Multiples of the golden ratio spread evenly over [-1, 1].
    let spread = (f64::from(index) * 0.618_033_988_749_895).fract().mul_add(2.0, -1.0);
    let [exponent, angle] = if index.is_multiple_of(2) { [125.9, 100.0 * PI] } else { [1.5, TAU] };
    [spread * exponent, (spread * exponent).exp2(), spread * angle].map(|operand| operand as f32)
}

fn is_same(got: f32, expected: f32) -> bool {
    got.to_bits() == expected.to_bits() || (got.is_nan() && expected.is_nan())
}

fn is_close_power(x: f32, got: f32) -> bool {
    let rounded = f64::from(x).exp2() as f32;
    is_same(got, rounded)
        || (x != 0.0 && rounded.is_normal() && got.to_bits().abs_diff(rounded.to_bits()) <= 2)
}

fn is_close_logarithm(x: f32, got: f32) -> bool {
    let exact = f64::from(x).log2();
    // The bound is absolute between 0.5 and 2, and relative outside.
    let is_within = (f64::from(got) - exact).abs() <= (-22_f64).exp2() * exact.abs().max(1.0);
    is_same(got, exact as f32) || (exact.is_finite() && is_within)
}

fn is_close_wave(x: f32, got: f32, function: fn(f64) -> f64) -> bool {
    let exact = function(x.into());
    let log2_of_bound: f64 = if f64::from(x).abs() <= TAU { -20.5 } else { -14.7 };
    is_same(got, exact as f32) || (f64::from(got) - exact).abs() <= log2_of_bound.exp2()
}
