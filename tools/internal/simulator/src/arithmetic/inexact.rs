//! Division, roots and transcendental functions, at the edge of the error that Vulkan or the vendor allows.
//!
//! The error depends on the exact result alone, as it does in hardware. `None` is a result that is undefined.

use std::f64::consts::{LN_2, LOG2_E, PI, TAU};
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::float::Operation;
use crate::profile::Maker;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    Exp2,
    Exp,
    Log2,
    Log,
    Pow,
    Sin,
    Cos,
    Tanh,
}

/// Past this an f32 `tanh` is 1. Compilers clamp the operand, so that the powers of e stay finite.
const SATURATED_TANH: f64 = 10.0;

impl Operation {
    /// The number furthest from an exact result, on one side, that is less than `error` away.
    fn off_by(&self, exact: f64, error: f64) -> f64 {
        if !exact.is_finite() {
            return exact;
        }
        let direction = if FxBuildHasher.hash_one(exact.to_bits()) & 1 == 0 { 1.0 } else { -1.0 };
        let ulp = self.format.ulp(exact + direction * error);
        let distances = [error, error - ulp / 2.0, error - ulp];
        let mut candidates =
            distances.map(|distance| self.format.round(exact + direction * distance)).into_iter();
        candidates.find(|candidate| (candidate - exact).abs() < error).unwrap_or(exact)
    }

    fn off_by_ulps(&self, exact: f64, ulps: f64) -> f64 {
        if exact.is_normal() { self.off_by(exact, ulps * self.format.ulp(exact)) } else { exact }
    }

    /// The maker whose documented bounds hold, where they replace Vulkan's.
    fn documented_by(&self) -> Maker {
        if self.is_worst || self.format.bits != 32 { Maker::Other } else { self.maker }
    }

    pub(super) fn divide(&self, a: f64, b: f64) -> f64 {
        // Vulkan promises nothing where the reciprocal is subnormal, and hardware flushes it.
        let is_huge = b.abs() > self.format.smallest_normal().recip();
        match self.format.bits {
            32 if is_huge => a * 0.0_f64.copysign(b),
            16 if is_huge && self.is_worst => a * 0.0_f64.copysign(b),
            _ if self.is_worst => self.off_by_ulps(a / b, 2.5),
            32 => a * self.estimate(b.recip()),
            _ => a / b,
        }
    }

    pub(super) fn sqrt(&self, a: f64) -> Option<f64> {
        match self.is_worst {
            true if a < 0.0 => None,
            // Vulkan bounds a root only as the reciprocal of the inverse one.
            true => Some(self.divide(1.0, self.estimate(a.sqrt().recip()))),
            false => Some(self.estimate(a.sqrt())),
        }
    }

    pub(super) fn inverse_sqrt(&self, a: f64) -> Option<f64> {
        if self.is_worst && a <= 0.0 { None } else { Some(self.estimate(a.sqrt().recip())) }
    }

    /// A reciprocal or a root. Vendors document one unit in the last place, and refine f64 to the end.
    fn estimate(&self, exact: f64) -> f64 {
        match self.format.bits {
            _ if self.is_worst => self.off_by_ulps(exact, 2.0),
            64 => exact,
            _ => self.off_by_ulps(exact, 1.0),
        }
    }

    pub(super) fn transcendental(&self, function: Function, a: f64, b: f64) -> Option<f64> {
        match function {
            Function::Exp2 => Some(self.power(a, a.exp2())),
            Function::Exp => Some(self.exp(a)),
            Function::Log2 => self.logarithm(a, a.log2()),
            Function::Log if self.documented_by() == Maker::Other => self.logarithm(a, a.ln()),
            Function::Log => Some(self.logarithm(a, a.log2())? * LN_2),
            Function::Pow => {
                let exponent = self.format.round(b * self.logarithm(a, a.log2())?);
                Some(self.power(exponent, exponent.exp2()))
            }
            Function::Sin => self.wave(a, a.sin()),
            Function::Cos => self.wave(a, a.cos()),
            Function::Tanh => Some(self.tanh(a)),
        }
    }

    fn power(&self, x: f64, exact: f64) -> f64 {
        let ulps = match self.documented_by() {
            _ if x == 0.0 && !self.is_worst => return exact,
            Maker::Nvidia => 2.0,
            Maker::Amd => 1.0,
            Maker::Other => self.format.pick(1.0, 3.0, 3.0) + 2.0 * x.abs(),
        };
        self.off_by_ulps(exact, ulps)
    }

    fn exp(&self, x: f64) -> f64 {
        if self.documented_by() == Maker::Other {
            return self.power(x, x.exp());
        }
        let exponent = self.format.round(x * LOG2_E);
        self.power(exponent, exponent.exp2())
    }

    fn logarithm(&self, x: f64, exact: f64) -> Option<f64> {
        let is_near_one = (0.5..=2.0).contains(&x);
        Some(match self.documented_by() {
            _ if self.is_worst && x <= 0.0 => return None,
            Maker::Nvidia => self.off_by(exact, 2_f64.powi(-22) * exact.abs().max(1.0)),
            Maker::Amd => self.off_by_ulps(exact, 1.0),
            Maker::Other if is_near_one => self.off_by(exact, 2_f64.powi(self.format.pick(-7, -21, -21))),
            Maker::Other => self.off_by_ulps(exact, 3.0),
        })
    }

    /// A sine or a cosine. Hardware takes a rounded number of turns, so its error grows with the angle.
    fn wave(&self, angle: f64, exact: f64) -> Option<f64> {
        let turns = angle.abs() / TAU;
        let error = match self.documented_by() {
            _ if self.is_worst && angle.abs() > PI => return None,
            _ if angle == 0.0 && !self.is_worst => return Some(exact),
            Maker::Nvidia => (-20.5_f64).exp2() * turns.max(1.0),
            Maker::Amd | Maker::Other => {
                2_f64.powi(self.format.pick(-7, -11, -11)).max(TAU * self.format.ulp(turns))
            }
        };
        let result = self.off_by(exact, error);
        Some(if self.is_worst { result } else { result.clamp(-1.0, 1.0) })
    }

    /// Vulkan bounds it only as `sinh / cosh`, which cancels near zero and overflows far from it.
    fn tanh(&self, x: f64) -> f64 {
        let x = if self.is_worst { x } else { x.clamp(-SATURATED_TANH, SATURATED_TANH) };
        let round = |value| self.format.round(value);
        let (up, down) = (round(self.exp(x)), round(self.exp(-x)));
        self.divide(round(up - down), round(up + down))
    }
}
