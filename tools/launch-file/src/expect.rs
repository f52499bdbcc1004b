//! How far results may be from what is expected of them, and how far they are.

use serde::Serialize;

use crate::array::Array;
use crate::file::MemorySpec;
use crate::number::{Element, Number};

/// How far an element may be off.
#[derive(Clone, Copy)]
pub struct Tolerance {
    /// `atol` and `rtol`, if either is given.
    distance: Option<(f64, f64)>,
    ulp: Option<u64>,
}

/// How two arrays differ.
#[derive(Clone, Serialize)]
pub struct Difference {
    /// How many elements differ.
    pub count: usize,
    /// The first that does.
    pub index: usize,
    /// What it is.
    pub got: String,
    /// What it should be.
    pub expected: String,
    /// Among those that differ.
    pub largest_ulps: u64,
    /// The same in value. It is infinite if one is not finite.
    pub largest_error: f64,
}

/// An element that is beyond the tolerance.
pub struct Outlier {
    /// Which one.
    pub index: usize,
    /// How far off it is.
    pub ulps: u64,
    error: f64,
}

impl Tolerance {
    pub(crate) fn new(spec: &MemorySpec) -> Result<Tolerance, String> {
        let distance = spec.atol.or(spec.rtol).map(|_| (spec.atol.unwrap_or(0.0), spec.rtol.unwrap_or(0.0)));
        if distance.is_some_and(|(absolute, relative)| !(absolute >= 0.0 && relative >= 0.0)) {
            return Err("a tolerance cannot be negative".to_owned());
        }
        Ok(Tolerance { distance, ulp: spec.ulp })
    }

    /// The elements that are too far off.
    pub fn outliers(self, got: &Array, expected: &Array) -> impl Iterator<Item = Outlier> {
        let pairs =
            got.bits().zip(expected.bits()).enumerate().filter(|(_, (got, expected))| got != expected);
        pairs.filter_map(move |(index, pair)| {
            let (error, ulps) = distance(expected.element, pair)?;
            let size = expected.element.decode(pair.1).to_f64().abs();
            let is_near =
                self.distance.is_some_and(|(absolute, relative)| error <= absolute + relative * size)
                    || self.ulp.is_some_and(|most| ulps <= most);
            (!is_near || error.is_infinite()).then_some(Outlier { index, ulps, error })
        })
    }

    /// None if all elements are near enough.
    pub fn difference(self, got: &Array, expected: &Array) -> Option<Difference> {
        let mut outliers = self.outliers(got, expected).peekable();
        let index = outliers.peek()?.index;
        let [got, expected] =
            [got, expected].map(|array| array.element.show(array.bits().nth(index).unwrap_or(0)));
        let (count, largest_ulps, largest_error) = outliers
            .fold((0, 0, 0.0), |(count, ulps, error), next| {
                (count + 1, next.ulps.max(ulps), next.error.max(error))
            });
        Some(Difference { count, index, got, expected, largest_ulps, largest_error })
    }
}

/// In value and in steps. None between two NaNs.
fn distance(element: Element, (a, b): (u64, u64)) -> Option<(f64, u64)> {
    let (error, ulps) = match (element.decode(a), element.decode(b)) {
        (Number::Integer(x), Number::Integer(y)) => (x.abs_diff(y) as f64, x.abs_diff(y)),
        (x, y) if x.to_f64().is_nan() && y.to_f64().is_nan() => return None,
        (x, y) => {
            let sign = 1_i128 << (8 * element.bytes - 1);
            let rank =
                |bits: u64| if i128::from(bits) < sign { bits.into() } else { sign - i128::from(bits) };
            ((x.to_f64() - y.to_f64()).abs().min(f64::INFINITY), rank(a).abs_diff(rank(b)))
        }
    };
    Some((error, ulps as u64))
}
