//! Evaluates what `tools/internal/math/fit.py` has fitted. Coefficients are listed from the highest power down.

use super::*;

pub(crate) fn polynomial(x: Float, coefficients: &[Float]) -> Float {
    let mut total = coefficients[0];
    for &coefficient in &coefficients[1..] {
        total = total.mul_add(x, coefficient);
    }
    total
}

/// A polynomial in `x - centre` that holds from `start` to the next piece.
///
/// Where the function has a zero, that is the centre, so the result keeps its relative accuracy there.
#[derive(Clone, Copy)]
pub(crate) struct Piece {
    pub start: Float,
    pub centre: Pair,
    pub higher: &'static [Float],
    /// The last coefficients, whose terms are large enough to need more precision.
    pub lower: &'static [Pair],
}

/// The pieces have one degree, so a device selects their coefficients and evaluates one polynomial.
pub(crate) fn piecewise(x: Pair, pieces: &[Piece]) -> Pair {
    let mut chosen = pieces[0];
    for &piece in &pieces[1..] {
        if x.high >= piece.start {
            chosen = piece;
        }
    }
    let offset = x - chosen.centre;
    let mut total = offset * polynomial(offset.high, chosen.higher) + chosen.lower[0];
    for &coefficient in &chosen.lower[1..] {
        total = total * offset + coefficient;
    }
    total
}
