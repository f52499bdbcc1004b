//! Arithmetic of twice the precision, on sums of two floats (Dekker, 1971). It is for finite numbers.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::*;

/// `high + low`, where `low` is at most a few last places of `high`.
#[derive(Clone, Copy)]
pub(crate) struct Pair {
    pub high: Float,
    pub low: Float,
}

pub(crate) const fn pair(x: Float) -> Pair {
    Pair { high: x, low: 0.0 }
}

/// The exact sum.
pub(crate) fn sum(a: Float, b: Float) -> Pair {
    let high = a + b;
    let share_of_b = high - a;
    Pair { high, low: (a - (high - share_of_b)) + (b - share_of_b) }
}

/// The exact sum, if `a` is a multiple of the last place of `b`: as it is if it is the larger, or zero.
pub(crate) fn ordered_sum(a: Float, b: Float) -> Pair {
    let high = a + b;
    Pair { high, low: b - (high - a) }
}

/// The exact product.
pub(crate) fn product(a: Float, b: Float) -> Pair {
    let high = a * b;
    Pair { high, low: a.mul_add(b, -high) }
}

impl Pair {
    pub fn rounded(self) -> Float {
        self.high + self.low
    }

    /// The product with a power of two, or with its negative.
    pub fn scaled(self, factor: Float) -> Pair {
        Pair { high: self.high * factor, low: self.low * factor }
    }

    pub fn abs(self) -> Pair {
        if self.high < 0.0 { -self } else { self }
    }

    /// For a positive number.
    pub fn sqrt(self) -> Pair {
        let high = self.high.sqrt();
        let residual = high.mul_add(-high, self.high) + self.low;
        Pair { high, low: residual / (high + high) }
    }
}

impl Neg for Pair {
    type Output = Pair;

    fn neg(self) -> Pair {
        Pair { high: -self.high, low: -self.low }
    }
}

impl Add for Pair {
    type Output = Pair;

    fn add(self, other: Pair) -> Pair {
        let highs = sum(self.high, other.high);
        ordered_sum(highs.high, highs.low + (self.low + other.low))
    }
}

impl Add<Float> for Pair {
    type Output = Pair;

    fn add(self, other: Float) -> Pair {
        let highs = sum(self.high, other);
        ordered_sum(highs.high, highs.low + self.low)
    }
}

impl Sub for Pair {
    type Output = Pair;

    fn sub(self, other: Pair) -> Pair {
        self + -other
    }
}

impl Sub<Float> for Pair {
    type Output = Pair;

    fn sub(self, other: Float) -> Pair {
        self + -other
    }
}

/// If a product overflows, its `high` is infinite, and its `low` means nothing.
impl Mul for Pair {
    type Output = Pair;

    fn mul(self, other: Pair) -> Pair {
        let partial = self * other.high;
        Pair { high: partial.high, low: self.high.mul_add(other.low, partial.low) }
    }
}

impl Mul<Float> for Pair {
    type Output = Pair;

    fn mul(self, other: Float) -> Pair {
        let highs = product(self.high, other);
        Pair { high: highs.high, low: self.low.mul_add(other, highs.low) }
    }
}

impl Div for Pair {
    type Output = Pair;

    fn div(self, other: Pair) -> Pair {
        let reciprocal = 1.0 / other.high;
        let high = self.high * reciprocal;
        let residual = high.mul_add(-other.high, self.high) + high.mul_add(-other.low, self.low);
        Pair { high, low: residual * reciprocal }
    }
}
