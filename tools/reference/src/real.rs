//! Exact numbers, and their rounding to a binary format.

use std::cmp::Ordering;

use num_bigint::{BigInt, BigUint, Sign};
use ptxvk_ptx::Rounding;

pub(crate) const NEAREST: Rounding = Rounding::Nearest;

/// Quotients and roots get this many bits, and one more that says whether they are exact.
const PRECISION: u64 = 160;

/// A float's value, or the exact result of an operation on such values.
#[derive(Clone)]
#[allow(missing_docs)]
pub enum Real {
    Nan,
    Infinite {
        negative: bool,
    },
    /// `size * 2^exponent`
    Finite {
        negative: bool,
        size: BigUint,
        exponent: i64,
    },
}
use Real::{Finite, Infinite, Nan};

impl Real {
    /// An integer.
    pub fn of(integer: i128) -> Real {
        Finite { negative: integer < 0, size: integer.unsigned_abs().into(), exponent: 0 }
    }

    pub(crate) fn is_negative(&self) -> bool {
        matches!(self, Infinite { negative: true } | Finite { negative: true, .. })
    }

    fn is_zero(&self) -> bool {
        matches!(self, Finite { size, .. } if size.bits() == 0)
    }

    /// With the other sign.
    pub fn negated(&self) -> Real {
        self.times(&Real::of(-1))
    }

    /// The rounding decides only the sign of a zero.
    pub fn plus(&self, other: &Real, rounding: Rounding) -> Real {
        match (self, other) {
            (Nan, _) | (_, Nan) => Nan,
            (Infinite { negative: a }, Infinite { negative: b }) if a != b => Nan,
            (infinite @ Infinite { .. }, _) | (_, infinite @ Infinite { .. }) => infinite.clone(),
            (Finite { negative: a, size: x, exponent: p }, Finite { negative: b, size: y, exponent: q }) => {
                let exponent = *p.min(q);
                let term = |negative, size: &BigUint, own: i64| {
                    BigInt::from_biguint(
                        if negative { Sign::Minus } else { Sign::Plus },
                        size << (own - exponent),
                    )
                };
                let (sign, size) = (term(*a, x, *p) + term(*b, y, *q)).into_parts();
                let zero_is_negative = if a == b { *a } else { rounding == Rounding::Down };
                Finite {
                    negative: sign == Sign::Minus || (sign == Sign::NoSign && zero_is_negative),
                    size,
                    exponent,
                }
            }
        }
    }

    /// The product.
    pub fn times(&self, other: &Real) -> Real {
        let negative = self.is_negative() != other.is_negative();
        match (self, other) {
            (Nan, _) | (_, Nan) => Nan,
            (Finite { size: x, exponent: p, .. }, Finite { size: y, exponent: q, .. }) => {
                Finite { negative, size: x * y, exponent: p + q }
            }
            _ if self.is_zero() || other.is_zero() => Nan,
            _ => Infinite { negative },
        }
    }

    /// The quotient, closely enough for any rounding.
    pub fn over(&self, other: &Real) -> Real {
        let negative = self.is_negative() != other.is_negative();
        match (self, other) {
            (Nan, _) | (_, Nan) | (Infinite { .. }, Infinite { .. }) => Nan,
            _ if self.is_zero() && other.is_zero() => Nan,
            (_, Infinite { .. }) => Finite { negative, size: BigUint::ZERO, exponent: 0 },
            (Finite { size: x, exponent: p, .. }, Finite { size: y, exponent: q, .. })
                if !other.is_zero() =>
            {
                let dividend = x << PRECISION;
                let size = &dividend / y * 2_u32 + u32::from(&dividend % y != BigUint::ZERO);
                Finite { negative, size, exponent: p - q - PRECISION as i64 - 1 }
            }
            _ => Infinite { negative },
        }
    }

    /// The square root, closely enough for any rounding.
    pub fn sqrt(&self) -> Real {
        match self {
            _ if self.is_zero() => self.clone(),
            _ if self.is_negative() => Nan,
            Finite { size, exponent, .. } => {
                let radicand = size << (2 * PRECISION as i64 + exponent.rem_euclid(2));
                let root = radicand.sqrt();
                let size = &root * 2_u32 + u32::from(&root * &root != radicand);
                Finite { negative: false, size, exponent: exponent.div_euclid(2) - PRECISION as i64 - 1 }
            }
            _ => self.clone(),
        }
    }

    /// The nearest multiple of 2^unit in the direction of the rounding.
    pub fn rounded_to(&self, unit: i64, rounding: Rounding) -> Real {
        let &Finite { negative, ref size, exponent } = self else { return self.clone() };
        if exponent >= unit {
            return Finite { negative, size: size << (exponent - unit), exponent: unit };
        }
        let kept = size >> (unit - exponent);
        let one = BigUint::from(1_u32);
        let rest = size - (&kept << (unit - exponent));
        let goes_up = rest != BigUint::ZERO
            && match (rounding, rest.cmp(&(one << (unit - exponent - 1)))) {
                (Rounding::Nearest, Ordering::Equal) => kept.bit(0),
                (Rounding::Nearest, against_half) => against_half.is_gt(),
                (Rounding::Zero, _) => false,
                (Rounding::Down, _) => negative,
                (Rounding::Up, _) => !negative,
            };
        Finite { negative, size: kept + u32::from(goes_up), exponent: unit }
    }

    /// Rounded to an integer, and held within 2^100; none for a NaN.
    pub fn to_integer(&self, rounding: Rounding) -> Option<i128> {
        let size = match self.rounded_to(0, rounding) {
            Nan => return None,
            Finite { size, .. } if size.bits() <= 100 => i128::try_from(size).ok()?,
            _ => 1 << 100,
        };
        Some(if self.is_negative() { -size } else { size })
    }

    /// None if either is a NaN.
    pub fn compare(&self, other: &Real) -> Option<Ordering> {
        match (self.plus(&other.negated(), NEAREST), self, other) {
            (_, Nan, _) | (_, _, Nan) => None,
            (Nan, ..) => Some(Ordering::Equal),
            (difference, ..) if difference.is_zero() => Some(Ordering::Equal),
            (difference, ..) => {
                Some(if difference.is_negative() { Ordering::Less } else { Ordering::Greater })
            }
        }
    }
}

/// A binary floating-point format.
#[derive(Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub struct Format {
    pub exponent_bits: u32,
    pub fraction_bits: u32,
}

/// The one format without infinities: only its largest magnitude is a NaN.
pub const E4M3: Format = Format { exponent_bits: 4, fraction_bits: 3 };
/// Eight bits.
pub const E5M2: Format = Format { exponent_bits: 5, fraction_bits: 2 };
/// Half precision.
pub const F16: Format = Format { exponent_bits: 5, fraction_bits: 10 };
/// bfloat16.
pub const BF16: Format = Format { exponent_bits: 8, fraction_bits: 7 };
/// The top 19 bits of a tf32.
pub const TF32: Format = Format { exponent_bits: 8, fraction_bits: 10 };
/// Single precision.
pub const F32: Format = Format { exponent_bits: 8, fraction_bits: 23 };
/// Double precision.
pub const F64: Format = Format { exponent_bits: 11, fraction_bits: 52 };

impl Format {
    pub(crate) fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    pub(crate) fn nan(self) -> u64 {
        self.sign() - 1
    }

    /// One more than the largest finite magnitude.
    pub(crate) fn infinity(self) -> u64 {
        if self == E4M3 { self.nan() } else { self.sign() - (1 << self.fraction_bits) }
    }

    pub(crate) fn one(self) -> u64 {
        (self.bias() as u64) << self.fraction_bits
    }

    fn bias(self) -> i64 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    pub(crate) fn is_nan(self, bits: u64) -> bool {
        bits & self.nan() > self.infinity() || bits & self.nan() == self.nan()
    }

    /// A subnormal becomes the zero of its sign.
    pub(crate) fn flushed(self, bits: u64, flush: bool) -> u64 {
        if flush && (bits & self.nan()) >> self.fraction_bits == 0 { bits & self.sign() } else { bits }
    }

    /// What the bits stand for.
    pub fn value(self, bits: u64) -> Real {
        let negative = bits & self.sign() != 0;
        let magnitude = bits & self.nan();
        let field = magnitude >> self.fraction_bits;
        match magnitude {
            _ if self.is_nan(bits) => Nan,
            _ if magnitude == self.infinity() => Infinite { negative },
            _ => Finite {
                negative,
                size: (magnitude - (field.saturating_sub(1) << self.fraction_bits)).into(),
                exponent: field.max(1) as i64 - self.bias() - i64::from(self.fraction_bits),
            },
        }
    }

    /// With `flush`, a result is zero if it is subnormal after rounding with an unbounded exponent.
    pub fn round(self, real: &Real, rounding: Rounding, flush: bool) -> u64 {
        let sign = if real.is_negative() { self.sign() } else { 0 };
        let Finite { size, exponent, negative } = real else {
            return if let Nan = real { self.nan() } else { sign | self.infinity() };
        };
        let fraction = i64::from(self.fraction_bits);
        let least_unit = 1 - self.bias() - i64::from(self.fraction_bits);
        let own_unit = size.bits() as i64 + exponent - 1 - fraction;
        let unit = if flush { own_unit } else { own_unit.max(least_unit) };
        let Finite { size, .. } = real.rounded_to(unit, rounding) else { unreachable!("it is finite") };
        let steps = i128::try_from(size).expect("it has the format's precision");
        let magnitude = (i128::from(unit - least_unit) << fraction) + steps;
        let stays_finite =
            rounding == Rounding::Zero || rounding == if *negative { Rounding::Up } else { Rounding::Down };
        match magnitude {
            _ if steps == 0 || (flush && magnitude < 1 << fraction) => sign,
            _ => sign | magnitude.min(i128::from(self.infinity()) - i128::from(stays_finite)) as u64,
        }
    }
}
