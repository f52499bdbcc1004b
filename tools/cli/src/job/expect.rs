//! Compares results with what a launch file expects.

use serde::Serialize;

use super::file::MemorySpec;
use crate::array::Array;
use crate::number::Number;

pub struct Expectation {
    values: Array,
    /// `atol` and `rtol`, if either is given.
    tolerance: Option<(f64, f64)>,
    ulp: Option<u64>,
}

#[derive(Serialize)]
pub struct Difference {
    /// How many elements differ.
    pub count: usize,
    /// The first that does.
    pub index: usize,
    pub got: String,
    pub expected: String,
}

impl Expectation {
    pub(super) fn new(values: Option<Array>, spec: &MemorySpec) -> Result<Option<Expectation>, String> {
        let tolerance = spec.atol.or(spec.rtol).map(|_| (spec.atol.unwrap_or(0.0), spec.rtol.unwrap_or(0.0)));
        if tolerance.is_some_and(|(absolute, relative)| !(absolute >= 0.0 && relative >= 0.0)) {
            return Err("a tolerance cannot be negative".to_owned());
        }
        if values.is_none() && (tolerance.is_some() || spec.ulp.is_some()) {
            return Err("it has a tolerance, but no `expect`".to_owned());
        }
        Ok(values.map(|values| Expectation { values, tolerance, ulp: spec.ulp }))
    }

    pub fn difference(&self, results: &Array) -> Option<Difference> {
        let pairs = results.bits().zip(self.values.bits()).enumerate();
        let mut differing = pairs.filter(|&(_, (got, expected))| !self.allows(got, expected));
        let (index, (got, expected)) = differing.next()?;
        let show = |bits| self.values.element.show(bits);
        Some(Difference { count: 1 + differing.count(), index, got: show(got), expected: show(expected) })
    }

    fn allows(&self, got_bits: u64, expected_bits: u64) -> bool {
        if got_bits == expected_bits {
            return true;
        }
        let element = self.values.element;
        let (got, expected) = (element.decode(got_bits), element.decode(expected_bits));
        let (distance, steps) = match (got, expected) {
            (Number::Integer(a), Number::Integer(b)) => (a.abs_diff(b) as f64, a.abs_diff(b)),
            _ => {
                let (a, b) = (got.to_f64(), expected.to_f64());
                if !a.is_finite() || !b.is_finite() {
                    return a.is_nan() && b.is_nan();
                }
                let sign = 1_i128 << (8 * element.bytes - 1);
                let rank =
                    |bits: u64| if i128::from(bits) < sign { bits.into() } else { sign - i128::from(bits) };
                ((a - b).abs(), rank(got_bits).abs_diff(rank(expected_bits)))
            }
        };
        self.tolerance
            .is_some_and(|(absolute, relative)| distance <= absolute + relative * expected.to_f64().abs())
            || self.ulp.is_some_and(|ulp| steps <= ulp.into())
    }
}
