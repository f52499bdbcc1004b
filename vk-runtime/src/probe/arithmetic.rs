//! Finds out how a device's arithmetic behaves, by trying it: no feature bit says whether `Fma` is fused,
//! and drivers flush subnormals whatever they report.

use std::collections::BTreeSet;

use ptxvk_translator::{Capability, Target, Workaround};

use crate::Device;
use crate::error::Result;

const ROWS: usize = 1024;

/// Three operands, and from column 4 the results.
type Row<F> = [F; 16];

/// The device's target, with the behaviours that its results bear out.
pub fn probe(device: &Device) -> Result<Target> {
    use Capability::*;
    let mut hopeful = device.clone();
    let behaviours =
        [Arithmetic32, Subnormals32, FusedFma32, CloseDivision32, Arithmetic64, Subnormals64, FusedFma64];
    hopeful.target.capabilities.extend(behaviours);

    let mut findings = Findings::default();
    findings.judge(&run::<f32>(&hopeful)?);
    if hopeful.target.capabilities.contains(&Float64) {
        findings.judge(&run::<f64>(&hopeful)?);
    } else {
        findings.disproved.extend([Arithmetic64, Subnormals64, FusedFma64, ExactDivision64]);
    }
    let mut target = hopeful.target;
    target.capabilities.retain(|capability| !findings.disproved.contains(capability));
    target.workarounds.extend(findings.workarounds);
    Ok(target)
}

trait Float: bytemuck::Pod + Into<f64> {
    const NAME: &str;
    const FRACTION_BITS: i32;
    const SMALLEST_NORMAL: f64;
    const NARROW: &str;
    /// Arithmetic, subnormals, fused fma, exact division.
    const CAPABILITIES: [Capability; 4];

    fn round(value: f64) -> Self;
    fn fma(self, b: Self, c: Self) -> Self;
}

impl Float for f32 {
    const NAME: &str = "f32";
    const FRACTION_BITS: i32 = 23;
    const SMALLEST_NORMAL: f64 = f32::MIN_POSITIVE as f64;
    const NARROW: &str = "rsqrt.approx.f32 %r9, %a;";
    const CAPABILITIES: [Capability; 4] = [
        Capability::Arithmetic32,
        Capability::Subnormals32,
        Capability::FusedFma32,
        Capability::ExactDivision32,
    ];

    fn round(value: f64) -> f32 {
        value as f32
    }

    fn fma(self, b: f32, c: f32) -> f32 {
        self.mul_add(b, c)
    }
}

impl Float for f64 {
    const NAME: &str = "f64";
    const FRACTION_BITS: i32 = 52;
    const SMALLEST_NORMAL: f64 = f64::MIN_POSITIVE;
    const NARROW: &str = "cvt.rn.f32.f64 %single, %a; cvt.f64.f32 %r9, %single;";
    const CAPABILITIES: [Capability; 4] = [
        Capability::Arithmetic64,
        Capability::Subnormals64,
        Capability::FusedFma64,
        Capability::ExactDivision64,
    ];

    fn round(value: f64) -> f64 {
        value
    }

    fn fma(self, b: f64, c: f64) -> f64 {
        self.mul_add(b, c)
    }
}

fn run<F: Float>(device: &Device) -> Result<Vec<Row<F>>> {
    let text = include_str!("arithmetic.ptx").replace("NARROW", F::NARROW).replace("FLOAT", F::NAME);
    super::run(device, &text.replace("SIZE", &size_of::<F>().to_string()), ROWS as u32 / 64, &operands::<F>())
}

/// All pairs of some special values, and then ordinary numbers. An unfused `a * b + c` is zero in each.
fn operands<F: Float>() -> Vec<Row<F>> {
    let (tiny, step) = (F::SMALLEST_NORMAL, 0.5_f64.powi(F::FRACTION_BITS));
    let special = [
        0.0,
        -0.0,
        1.0,
        -1.0,
        0.25,
        step / 2.0,
        1.0 + step,
        1e-40,
        tiny,
        -1.5 * tiny,
        tiny / 8.0,
        f64::INFINITY,
        f64::NAN,
    ];
    let pairs = special.into_iter().flat_map(|a| special.map(|b| (a, b)));
    let scattered = |index: u32, factor: f64| (f64::from(index) * factor).fract().mul_add(3.0, 1.0);
    let ordinary =
        (1..).map(|index| (scattered(index, std::f64::consts::E), scattered(index, std::f64::consts::PI)));
    let row = |(a, b): (f64, f64)| {
        let mut row = [F::round(0.0); 16];
        row[..2].copy_from_slice(&[F::round(a), F::round(b)]);
        row[2] = F::round(-(row[0].into() * row[1].into()));
        row
    };
    pairs.chain(ordinary).take(ROWS).map(row).collect()
}

#[derive(Default)]
struct Findings {
    disproved: BTreeSet<Capability>,
    workarounds: BTreeSet<Workaround>,
}

impl Findings {
    fn judge<F: Float>(&mut self, rows: &[Row<F>]) {
        let [arithmetic, subnormals, fused, division] = F::CAPABILITIES;
        let is_tiny = |value: f64| value != 0.0 && value.abs() < F::SMALLEST_NORMAL;
        for row in rows {
            let [a, b, c, _, got @ ..] = row.map(Into::<f64>::into);
            // Computing in f64 first does not change an f32 sum, product, quotient or root.
            let rounded = |exact: f64| F::round(exact).into();
            let differs = |column: usize, wanted: f64| {
                got[column].to_bits() != rounded(wanted).to_bits()
                    && !(got[column].is_nan() && wanted.is_nan())
            };
            let fma = row[0].fma(row[1], row[2]).into();
            let results = [
                (a + b, arithmetic),
                (a * b, arithmetic),
                (fma, fused),
                (a / b, division),
                (a.sqrt(), division),
                (if a < b { a } else { c }, arithmetic),
            ];
            let has_tiny_operand = [a, b, c].into_iter().any(is_tiny);
            for (column, (wanted, capability)) in results.into_iter().enumerate() {
                if !differs(column, wanted) {
                    continue;
                }
                let is_flushed = has_tiny_operand || is_tiny(wanted) || is_tiny(a * b);
                // Where the operation is inexact anyway, only a result that has vanished shows a flush.
                if !is_flushed || capability == arithmetic || (got[column] == 0.0 && capability == division) {
                    self.disproved.insert(if is_flushed { subnormals } else { capability });
                }
            }
            if has_tiny_operand {
                continue;
            }
            if differs(6, a + 0.0) || differs(7, a * 0.0) || differs(8, 0.0 - a) {
                self.workarounds.insert(Workaround::FloatFolding);
            }
            if F::FRACTION_BITS > 23 {
                let single = a as f32;
                if differs(9, single.into()) {
                    self.disproved.insert(if single.is_subnormal() {
                        Capability::Subnormals32
                    } else {
                        arithmetic
                    });
                }
            } else if !is_tiny(a / b) {
                // The manual's bounds, as relative errors; a quotient is held to that of a reciprocal.
                let is_close = |column: usize, exact: f64, bound: f64| {
                    !differs(column, exact) || (got[column] / exact - 1.0).abs() <= bound.exp2()
                };
                if !(is_close(3, a / b, -23.0)
                    && is_close(4, a.sqrt(), -23.0)
                    && is_close(9, a.sqrt().recip(), -22.9))
                {
                    self.disproved.insert(Capability::CloseDivision32);
                }
            }
        }
    }
}
