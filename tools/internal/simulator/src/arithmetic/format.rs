//! The three float formats, and how one instruction reads and rounds them. Values are held as `f64` in between.

use half::f16;

#[derive(Clone, Copy)]
pub struct Format {
    /// 16, 32 or 64.
    pub bits: u8,
    pub flushes_operands: bool,
    /// Which results are flushed, if any are.
    pub tininess: Option<Tininess>,
    /// Whether an f16 or an f32 is rounded toward zero.
    pub truncates: bool,
}

/// When a result just below the smallest normal number counts as subnormal. Vulkan leaves that to the device.
#[derive(Clone, Copy)]
pub enum Tininess {
    BeforeRounding,
    /// After rounding to the full precision, as if the exponent had no bound.
    Unbounded,
    AfterRounding,
}

/// The largest power of two that is no larger in magnitude.
fn binade(x: f64) -> f64 {
    f64::from_bits(x.to_bits() & f64::INFINITY.to_bits())
}

impl Format {
    /// The one of three that goes with its width.
    pub fn pick<T>(self, half: T, single: T, double: T) -> T {
        match self.bits {
            16 => half,
            32 => single,
            _ => double,
        }
    }

    pub fn smallest_normal(self) -> f64 {
        self.pick(f16::MIN_POSITIVE.to_f64_const(), f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE)
    }

    pub fn largest(self) -> f64 {
        self.pick(f16::MAX.to_f64_const(), f32::MAX.into(), f64::MAX)
    }

    /// An f64 has that of an f32, since Vulkan asks no more precision of it.
    fn epsilon(self) -> f64 {
        if self.bits == 16 { f16::EPSILON.to_f64_const() } else { f32::EPSILON.into() }
    }

    /// The unit in which Vulkan bounds errors. At a power of two, it is that of the numbers below.
    pub fn ulp(self, x: f64) -> f64 {
        binade(x.abs().next_down()) * self.epsilon()
    }

    #[inline]
    pub fn read(self, bits: u64) -> f64 {
        let x = match self.bits {
            16 => f16::from_bits(bits as u16).to_f64(),
            32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        };
        if self.flushes_operands && x.abs() < self.smallest_normal() { 0.0_f64.copysign(x) } else { x }
    }

    /// Rounding a narrower sum, product, quotient or root to f64 first does not change it.
    #[inline]
    pub fn round(self, x: f64) -> f64 {
        match self.bits {
            _ if x.abs() < self.smallest_normal() && self.is_flushed(x) => 0.0_f64.copysign(x),
            64 => x,
            32 if !self.truncates => (x as f32).into(),
            _ => self.quantise(x, self.smallest_normal()),
        }
    }

    #[inline]
    pub fn write(self, x: f64) -> u64 {
        let x = self.round(x);
        match self.bits {
            16 => f16::from_f64(x).to_bits().into(),
            32 => (x as f32).to_bits().into(),
            _ => x.to_bits(),
        }
    }

    /// For a result below the smallest normal number.
    fn is_flushed(self, x: f64) -> bool {
        let smallest = self.smallest_normal();
        match self.tininess {
            None => false,
            // An f64 has been rounded already.
            Some(_) if self.bits == 64 => true,
            Some(Tininess::BeforeRounding) => true,
            Some(Tininess::Unbounded) => self.quantise(x, smallest / 2.0).abs() < smallest,
            Some(Tininess::AfterRounding) => self.quantise(x, smallest).abs() < smallest,
        }
    }

    /// Rounds to the precision of an f16 or an f32, whose spacing stops shrinking at `lowest_binade`.
    fn quantise(self, x: f64, lowest_binade: f64) -> f64 {
        if !x.is_finite() {
            return x;
        }
        let spacing = binade(x).max(lowest_binade) * self.epsilon();
        if self.truncates {
            return ((x / spacing).trunc() * spacing).clamp(-self.largest(), self.largest());
        }
        let nearest = (x / spacing).round_ties_even() * spacing;
        if nearest.abs() > self.largest() { f64::INFINITY.copysign(x) } else { nearest }
    }
}
