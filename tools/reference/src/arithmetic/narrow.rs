//! Numbers of at most eight bits. Rounding to one is a search among the few that there are.
//!
//! The manual's sections are "Alternate Floating-Point Data Formats" and "Fixed-point Data format".

use std::cmp::Ordering;

use ptxvk_ptx::{FloatMode, Narrow, Rounding};

use crate::real::{NEAREST, Real};

/// A format's magnitudes are numbered by *codes*, in rising order.
struct Codes {
    fraction_bits: u32,
    /// The last place of the least magnitudes is 2 to this power.
    least_unit: i64,
    /// The code of the greatest finite one.
    greatest: u64,
    /// Zero if there is none. All bits below it make the code of a NaN, if that is not finite.
    sign: u64,
}

impl Codes {
    fn of(narrow: Narrow) -> Codes {
        let (fraction_bits, least_unit, greatest, sign) = match narrow {
            Narrow::E4m3 => (3, -9, 0x7e, 0x80),
            Narrow::E5m2 => (2, -16, 0x7b, 0x80),
            Narrow::E3m2 => (2, -4, 0x1f, 0x20),
            Narrow::E2m3 => (3, -3, 0x1f, 0x20),
            Narrow::E2m1 => (1, -1, 0x7, 0x8),
            Narrow::Ue8m0 => (0, -127, 0xfe, 0),
            Narrow::Ue4m3 => (3, -9, 0x7e, 0),
            Narrow::Ue5m3 => (3, -17, 0xfe, 0),
            // As if all were subnormal.
            Narrow::S2f6 => (8, -6, 0x7f, 0x80),
        };
        Codes { fraction_bits, least_unit, greatest, sign }
    }

    /// The bits of a code.
    fn mask(&self) -> u64 {
        (self.greatest + 1).next_power_of_two() - 1
    }

    /// The series goes on past the greatest.
    fn magnitude(&self, code: u64) -> Real {
        let (size, doublings) = if self.fraction_bits == 0 {
            (1, code)
        } else {
            let doublings = (code >> self.fraction_bits).saturating_sub(1);
            (code - (doublings << self.fraction_bits), doublings)
        };
        Real::Finite { negative: false, size: size.into(), exponent: self.least_unit + doublings as i64 }
    }

    /// The code for a magnitude. One that is too large gets a code above the greatest.
    fn round(&self, size: &Real, rounding: Rounding) -> u64 {
        let against = |other: &Real| size.compare(other).expect("neither is a NaN");
        let codes: Vec<u64> = (1..=self.greatest + 2).collect();
        let below = codes.partition_point(|&code| against(&self.magnitude(code)).is_ge()) as u64;
        let goes_up = match rounding {
            Rounding::Zero | Rounding::Down => false,
            Rounding::Up => against(&self.magnitude(below)).is_gt(),
            Rounding::Nearest => {
                let both = self.magnitude(below).plus(&self.magnitude(below + 1), NEAREST);
                let against_middle = against(&both.over(&Real::of(2)));
                against_middle.is_gt() || (against_middle == Ordering::Equal && below % 2 == 1)
            }
        };
        below + u64::from(goes_up)
    }
}

/// What the low bits stand for.
pub fn value(narrow: Narrow, bits: u64) -> Real {
    let codes = Codes::of(narrow);
    let is_negative = bits & codes.sign != 0;
    let code = if narrow == Narrow::S2f6 { (bits as i8).unsigned_abs().into() } else { bits & codes.mask() };
    let size = match narrow {
        Narrow::E5m2 if code == codes.greatest + 1 => Real::Infinite { negative: false },
        _ if code > codes.greatest && narrow != Narrow::S2f6 => Real::Nan,
        _ => codes.magnitude(code),
    };
    if is_negative { size.negated() } else { size }
}

/// The bits for a number. A format without a sign takes its magnitude.
pub fn round(narrow: Narrow, mode: FloatMode, real: &Real) -> u64 {
    let codes = Codes::of(narrow);
    let rounding = mode.rounding.unwrap_or(NEAREST);
    // In a format that has no NaN, this is the greatest number.
    let nan = codes.mask();
    let is_negative = real.is_negative();
    match real {
        Real::Nan => return nan,
        _ if is_negative && mode.relu => return 0,
        _ => {}
    }
    let code = codes.round(&if is_negative { real.negated() } else { real.clone() }, rounding);
    if narrow == Narrow::S2f6 {
        let count = if is_negative { -(code as i64) } else { code as i64 };
        return count.clamp(i8::MIN.into(), i8::MAX.into()) as u8 as u64;
    }

    let stays_finite = mode.finite || (rounding == Rounding::Zero && matches!(real, Real::Finite { .. }));
    let code = match narrow {
        _ if code <= codes.greatest || stays_finite => code.min(codes.greatest),
        Narrow::E5m2 => codes.greatest + 1,
        _ => return nan,
    };
    let has_sign = is_negative && !(mode.positive_zero && code == 0);
    if has_sign { codes.sign | code } else { code }
}

/// `.rs`. The random bits are a fraction of the result's last place, which is added before the rest is cut off.
pub fn round_stochastically(narrow: Narrow, mode: FloatMode, real: &Real, random: u16) -> u64 {
    let truncating = FloatMode { rounding: Some(Rounding::Zero), ..mode };
    if !matches!(real, Real::Finite { .. }) {
        return round(narrow, truncating, real);
    }
    let codes = Codes::of(narrow);
    let size = if real.is_negative() { real.negated() } else { real.clone() };
    let below = codes.round(&size, Rounding::Zero);
    let last_place = codes.magnitude(below + 1).plus(&codes.magnitude(below).negated(), NEAREST);
    let fraction = Real::Finite { negative: false, size: random.into(), exponent: -16 };
    let raised = size.plus(&last_place.times(&fraction), NEAREST);
    round(narrow, truncating, &if real.is_negative() { raised.negated() } else { raised })
}
