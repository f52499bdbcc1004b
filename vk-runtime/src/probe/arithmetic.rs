//! Finds out how a device's arithmetic behaves, by trying it: no feature bit says whether `Fma` is fused,
//! and drivers flush subnormals whatever they report.
//!
//! A capability is granted only if every result that bears on it has come back right.

use std::collections::BTreeSet;

use ptxvk_translator::Capability::{self, *};
use ptxvk_translator::{Math, Target, Workaround};

use super::float::{self, Float, ROWS, Row};
use crate::Device;
use crate::error::Result;

/// With these the probe's instructions are the device's own, with nothing around them.
const ON_TRIAL: [Capability; 4] = [Arithmetic32, CloseInverseSqrt32, CloseSqrt32, Arithmetic64];

/// The target that a device reports, with the behaviours that its results bear out.
pub fn probe(device: &Device, reported: &Target) -> Result<Target> {
    let mut on_trial = reported.clone();
    on_trial.capabilities.extend(ON_TRIAL);
    let singles = run::<f32>(device, &on_trial)?;
    let has_doubles = reported.capabilities.contains(&Float64);
    let doubles = if has_doubles { run::<f64>(device, &on_trial)? } else { Vec::new() };
    Ok(judge(reported, &singles, &doubles))
}

fn run<F: Float>(device: &Device, target: &Target) -> Result<Vec<Sample>> {
    let text = include_str!("arithmetic.ptx")
        .replace("OF_THIS_TYPE", F::OF_THIS_TYPE)
        .replace("FACTOR", &format!("{:?}", factor::<F>()))
        .replace("FLOAT", F::NAME)
        .replace("SIZE", &size_of::<F>().to_string());
    let rows =
        super::run(device, target, Math::Fast, &text, (ROWS / super::BLOCK) as u32, &float::rows::<F>())?;
    Ok(rows.iter().flat_map(samples).collect())
}

/// A constant whose square is not exact.
fn factor<F: Float>() -> f64 {
    1.0 + 0.5_f64.powi(F::FRACTION_BITS / 2 + 1)
}

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    /// Addition, multiplication and comparison.
    Basic,
    Fma,
    Quotient,
    Reciprocal,
    Sqrt,
    InverseSqrt,
    Minimum,
    WithConstantZero,
    WithConstantFactors,
    WithConstantDividend,
    /// From f64 to f32 and back.
    Narrowing,
}
use Operation::*;

/// One result of the device.
struct Sample {
    operation: Operation,
    got: f64,
    /// As f64, in which it is exact enough to judge an f32 by.
    unrounded: f64,
    rounded: f64,
    range: Range,
}

/// Whether a device that flushes subnormals may get a result wrong.
#[derive(Clone, Copy, PartialEq)]
enum Range {
    Normal,
    Subnormal,
    /// A finite f32 divisor past 2^126, whose reciprocal is subnormal.
    HugeDivisor,
}
use Range::*;

fn samples<F: Float>(row: &Row<F>) -> [Sample; 14] {
    let [a, b, c, _, got @ ..] = row.map(Into::<f64>::into);
    let is_single = size_of::<F>() == 4;
    let narrowed = f64::from(a as f32);
    let factor = F::round(factor::<F>());
    // Each with what it reads, and with what it computes on the way.
    let columns: [(_, f64, &[f64]); 14] = [
        (Basic, a + b, &[a, b]),
        (Basic, a * b, &[a, b]),
        (Fma, row[0].fma(row[1], row[2]).into(), &[a, b, c, a * b]),
        (Quotient, a / b, &[a, b]),
        (Sqrt, a.sqrt(), &[a]),
        (Basic, if a < b { a } else { c }, &[a, b]),
        (WithConstantZero, a + 0.0, &[a]),
        (WithConstantZero, a * 0.0, &[a]),
        (WithConstantZero, 0.0 - a, &[a]),
        (Reciprocal, b.recip(), &[b]),
        if is_single { (InverseSqrt, a.sqrt().recip(), &[a]) } else { (Narrowing, narrowed, &[a]) },
        (Minimum, a.min(b), &[a, b]),
        (WithConstantFactors, factor.fma(factor, row[0]).into(), &[a]),
        (WithConstantDividend, 0.0 / b, &[b]),
    ];
    std::array::from_fn(|column| {
        let (operation, unrounded, operands) = columns[column];
        let smallest = if operation == Narrowing { f32::SMALLEST_NORMAL } else { F::SMALLEST_NORMAL };
        let has_subnormal = operands.iter().chain([&unrounded]).any(|x| *x != 0.0 && x.abs() < smallest);
        let is_huge = is_single && b.is_finite() && b.abs() > 1.0 / smallest;
        let range = match operation {
            Quotient | Reciprocal | WithConstantDividend if is_huge => HugeDivisor,
            _ if has_subnormal => Subnormal,
            _ => Normal,
        };
        // Computing in f64 first does not change an f32 sum, product, quotient or root.
        Sample { operation, got: got[column], unrounded, rounded: F::round(unrounded).into(), range }
    })
}

impl Sample {
    fn is_right(&self) -> bool {
        self.got.to_bits() == self.rounded.to_bits() || (self.got.is_nan() && self.rounded.is_nan())
    }

    /// For f32. Special values must be exact.
    fn is_within_ulps(&self, most: u32) -> bool {
        let [got, rounded] = [self.got as f32, self.rounded as f32];
        self.is_right()
            || (got.is_normal() && rounded.is_normal() && got.to_bits().abs_diff(rounded.to_bits()) <= most)
    }

    fn is_within_relative(&self, log2_of_error: f64) -> bool {
        self.is_right() || (self.got / self.unrounded - 1.0).abs() <= log2_of_error.exp2()
    }
}

/// Whether there are samples of these operations, in a range, and all of them pass a test.
fn shows(samples: &[Sample], operations: &[Operation], range: Range, test: impl Fn(&Sample) -> bool) -> bool {
    let bears = |sample: &&Sample| operations.contains(&sample.operation) && sample.range == range;
    let mut evidence = samples.iter().filter(bears).peekable();
    evidence.peek().is_some() && evidence.all(test)
}

fn judge(reported: &Target, singles: &[Sample], doubles: &[Sample]) -> Target {
    let mut shown = behaviours::<f32>(reported, singles);
    if shown.contains(&Arithmetic32) {
        shown.extend(approximations(singles));
    }
    shown.extend(behaviours::<f64>(reported, doubles));
    if !doubles.is_empty() && !shows(doubles, &[Narrowing], Subnormal, Sample::is_right) {
        shown.remove(&Subnormals32);
    }

    let mut target = reported.clone();
    target.capabilities.retain(|capability| ![ExactDivision32, ExactDivision64].contains(capability));
    target.capabilities.extend(shown);
    let folds = |samples: &[Sample]| {
        !samples.is_empty() && !shows(samples, &[WithConstantZero], Normal, Sample::is_right)
    };
    if folds(singles) || folds(doubles) {
        target.workarounds.insert(Workaround::FloatFolding);
    }
    let misfolds = |samples: &[Sample], fused| {
        let is_wrong =
            |operation| !samples.is_empty() && !shows(samples, &[operation], Normal, Sample::is_right);
        is_wrong(WithConstantDividend)
            || (target.capabilities.contains(&fused) && is_wrong(WithConstantFactors))
    };
    if misfolds(singles, FusedFma32) || misfolds(doubles, FusedFma64) {
        target.workarounds.insert(Workaround::ConstantOperands);
    }
    target
}

fn behaviours<F: Float>(reported: &Target, samples: &[Sample]) -> BTreeSet<Capability> {
    let are_right = |operations: &[_], range| shows(samples, operations, range, Sample::is_right);
    if !are_right(&[Basic, Narrowing], Normal) {
        return BTreeSet::new();
    }
    let (mut shown, mut native) = (BTreeSet::from([F::ARITHMETIC]), vec![Basic]);
    if are_right(&[Fma], Normal) {
        shown.insert(F::FUSED_FMA);
        native.push(Fma);
    }
    // A sample cannot prove correct rounding. It can only bear out what is known of a driver.
    let division = [Quotient, Reciprocal, Sqrt];
    if reported.capabilities.contains(&F::EXACT_DIVISION) && are_right(&division, Normal) {
        shown.insert(F::EXACT_DIVISION);
        native.extend(division);
    }
    if reported.capabilities.contains(&FloatControls2) {
        native.push(Minimum);
    }
    if are_right(&native, Subnormal) {
        shown.insert(F::SUBNORMALS);
    }
    shown
}

/// Holds each operation to the bound that the PTX manual gives its `.approx` form.
fn approximations(singles: &[Sample]) -> Vec<Capability> {
    let keeps = |operation, bound: fn(&Sample) -> bool| shows(singles, &[operation], Normal, bound);
    let quotients = keeps(Quotient, |sample| sample.is_within_ulps(2));
    let reciprocals = keeps(Reciprocal, |sample| sample.is_within_ulps(1));
    let roots = keeps(Sqrt, |sample| sample.is_within_relative(-23.0));
    let inverse_roots = keeps(InverseSqrt, |sample| sample.is_within_relative(-22.9));
    // `div.approx` takes such a divisor for infinite.
    let huge = shows(singles, &[Quotient, Reciprocal], HugeDivisor, |sample| {
        let as_if_infinite = sample.got == 0.0 || (sample.got.is_nan() && sample.unrounded.is_infinite());
        as_if_infinite || sample.is_within_relative(-20.0)
    });
    let verdicts = [
        (CloseQuotient32, quotients && reciprocals && huge),
        (CloseSqrt32, roots),
        (CloseInverseSqrt32, inverse_roots),
        (CloseDivision32, quotients && reciprocals && roots && inverse_roots),
    ];
    verdicts.into_iter().filter_map(|(capability, holds)| holds.then_some(capability)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is granted to a device that is exact, but for what `spoil` does to the results of a row.
    fn granted(spoil: impl Fn([f32; 3], &mut [f32])) -> BTreeSet<Capability> {
        let execute = |mut row: Row<f32>| {
            let exact = samples(&row).map(|sample| sample.rounded as f32);
            row[4..18].copy_from_slice(&exact);
            spoil([row[0], row[1], row[2]], &mut row[4..]);
            samples(&row)
        };
        judge(&bare(), &Vec::from_iter(float::rows().into_iter().flat_map(execute)), &[]).capabilities
    }

    fn bare() -> Target {
        let mut target = Target::portable();
        target.capabilities.clear();
        target
    }

    fn lost(spoil: impl Fn([f32; 3], &mut [f32])) -> Vec<Capability> {
        granted(|_, _| {}).difference(&granted(spoil)).copied().collect()
    }

    #[test]
    fn a_device_that_executes_nothing_is_granted_nothing() {
        let mut reported = bare();
        reported.capabilities.extend([Float64, ExactDivision32, ExactDivision64]);
        let singles = Vec::from_iter(float::rows::<f32>().iter().flat_map(samples));
        let doubles = Vec::from_iter(float::rows::<f64>().iter().flat_map(samples));
        assert_eq!(judge(&reported, &singles, &doubles).capabilities, [Float64].into());
        assert_eq!(granted(|_, results| results.fill(0.0)), [].into());
    }

    #[test]
    fn an_exact_device_is_granted_all_that_a_sample_can_show() {
        let close = [CloseDivision32, CloseQuotient32, CloseSqrt32, CloseInverseSqrt32];
        assert_eq!(
            granted(|_, _| {}),
            [Arithmetic32, Subnormals32, FusedFma32].into_iter().chain(close).collect()
        );
    }

    #[test]
    fn an_fma_must_round_once() {
        let through_double = |[a, b, c]: [f32; 3]| (f64::from(a) * f64::from(b) + f64::from(c)) as f32;
        assert_eq!(lost(|operands, results| results[2] = through_double(operands)), [FusedFma32]);
        assert_eq!(lost(|[a, b, c], results| results[2] = a * b + c), [FusedFma32]);
    }

    #[test]
    fn subnormals_must_be_kept_by_fma_too() {
        let flush = |x: f32| if x.is_subnormal() { 0.0_f32.copysign(x) } else { x };
        assert_eq!(lost(|_, results| results[2] = flush(results[2])), [Subnormals32]);
    }

    #[test]
    fn a_product_with_a_truncated_reciprocal_is_a_close_quotient() {
        let truncated = |b: f32| {
            if f64::from(b.recip()).abs() > f64::from(b).recip().abs() && b.is_normal() {
                f32::from_bits(b.recip().to_bits() - 1)
            } else {
                b.recip()
            }
        };
        assert_eq!(
            lost(|[a, b, _], results| (results[3], results[9]) = (a * truncated(b), truncated(b))),
            []
        );
    }

    #[test]
    fn a_poor_root_costs_only_itself() {
        let spoil = |_, results: &mut [f32]| results[4] *= 1.0 + 4.0 * f32::EPSILON;
        assert_eq!(lost(spoil), [CloseDivision32, CloseSqrt32]);
    }
}
