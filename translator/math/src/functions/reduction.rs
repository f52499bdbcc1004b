//! Takes the nearest multiple of π/2 from an angle.

use super::*;

/// `quadrant` · π/2 + `rest`, where the rest is at most about π/4. Only the low two bits of the quadrant count.
#[derive(Clone, Copy)]
pub(crate) struct Angle {
    pub quadrant: i32,
    pub rest: Pair,
}

/// The rest is NaN unless x is finite.
pub(crate) fn reduce_radians(x: Float) -> Angle {
    let is_large = x.abs() >= LARGE_ANGLE && x.abs() < INFINITY;
    if is_large { reduce_large(x) } else { reduce_small(x) }
}

/// The same for the angle πx.
pub(crate) fn reduce_half_turns(x: Float) -> Angle {
    let within_turn = (0.5 * x).round_ties_even().mul_add(-2.0, x);
    let (k, quadrant) = nearest(2.0 * within_turn);
    Angle { quadrant, rest: PI * k.mul_add(-0.5, within_turn) }
}

/// Cody and Waite's way, which subtracts the multiple a part at a time.
fn reduce_small(x: Float) -> Angle {
    let (k, quadrant) = nearest(x * FRAC_2_PI.high);
    let exact = k.mul_add(-FRAC_PI_2_PARTS[1], k.mul_add(-FRAC_PI_2_PARTS[0], x));
    let nearly = ordered_sum(exact, k * -FRAC_PI_2_PARTS[2]);
    Angle { quadrant, rest: ordered_sum(nearly.high, k.mul_add(-FRAC_PI_2_PARTS[3], nearly.low)) }
}

/// Payne and Hanek's way, which multiplies by just those bits of 2/π that bear on the product modulo 4.
fn reduce_large(x: Float) -> Angle {
    let bits = x.to_bits() & !SIGN;
    let significand = (bits & FRACTION) | (1 << FRACTION_BITS);
    let last_place = (bits >> FRACTION_BITS) as i32 - BIAS - FRACTION_BITS;

    // Three words of 2/π, from the bit that gives the last place a weight of 2. The table starts with a word of zeros.
    let first_bit = (last_place + WIDTH - 2) as u32;
    let words = FRAC_2_PI_WORDS[(first_bit / WIDTH as u32) as usize];
    let shift = (first_bit % WIDTH as u32) as i32;
    let (_, carry) = significand.carrying_mul(funnel(words[2], words[3], shift), 0);
    let (lower, carry) = significand.carrying_mul(funnel(words[1], words[2], shift), carry);
    let (upper, _) = significand.carrying_mul(funnel(words[0], words[1], shift), carry);

    // The top two bits count quadrants. Read as a signed number, the others are the distance from the nearest.
    let quadrant = (upper.wrapping_add(SIGN >> 2) >> (WIDTH - 2)) as i32;
    let rest = signed_fraction(funnel(upper, lower, 2), lower << 2) * PI.scaled(0.5);
    if x < 0.0 { Angle { quadrant: -quadrant, rest: -rest } } else { Angle { quadrant, rest } }
}

/// The upper word of two, after a shift to the left.
fn funnel(upper: Bits, lower: Bits, shift: i32) -> Bits {
    (upper << shift) | (lower >> 1 >> (WIDTH - 1 - shift))
}

/// Two words as a number in [-½, ½), from three parts that floats hold exactly.
fn signed_fraction(upper: Bits, lower: Bits) -> Pair {
    let first = (upper as Signed >> EXPONENT_BITS) as Float;
    let second = (funnel(upper, lower, PRECISION) >> EXPONENT_BITS) as Float;
    let third = (lower << (2 * PRECISION - WIDTH) >> EXPONENT_BITS) as Float;
    let unit = power_of_two(-PRECISION);
    ordered_sum(first * unit, second * (unit * unit)) + third * (unit * unit * unit)
}
