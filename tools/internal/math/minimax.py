"""Fits polynomials with little greatest error, and with coefficients that a format holds.

A fit is by weighted least squares on Chebyshev's nodes. Lawson's iteration then moves weight to where the error is
large. The coefficients are rounded from the lowest power up, and those above make up for each rounding.
"""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal, getcontext

from mpmath import mp, mpf

NODES = 96
LAWSON_STEPS = 12
MOST_TERMS = 40

mp.dps = 60
# Normal equations in powers of x are very ill-conditioned.
getcontext().prec = 150

Function = Callable[[mpf], mpf]
# Rounds the coefficient of a power.
Rounding = Callable[[int, mpf], mpf]


def to_decimal(x: mpf) -> Decimal:
    return Decimal(mp.nstr(mpf(x), mp.dps))


@dataclass
class Samples:
    """A function at some points, and at each what a unit of error counts for."""

    points: list[Decimal]
    values: list[Decimal]
    weights: list[Decimal]

    def errors(self, coefficients: list[Decimal]) -> list[Decimal]:
        errors = []
        for point, value, weight in zip(self.points, self.values, self.weights):
            total = Decimal(0)
            for coefficient in reversed(coefficients):
                total = total * point + coefficient
            errors.append(abs((total - value) * weight))
        return errors


def sample(function: Function, low: float, high: float, weight: Function | None = None) -> Samples:
    """Without a weight, the error is relative."""
    angles = (mp.pi * (node + 0.5) / NODES for node in range(NODES))
    points = [(mpf(low) + high) / 2 + (mpf(high) - low) / 2 * mp.cos(angle) for angle in angles]
    values = [function(point) for point in points]
    weights = [weight(point) for point in points] if weight else [1 / value for value in values]
    return Samples(*([to_decimal(x) for x in column] for column in (points, values, weights)))


def least_squares(samples: Samples, shares: list[Decimal], terms: int, rounding: Rounding | None) -> list[Decimal]:
    moments = [Decimal(0)] * (2 * terms)
    right = [Decimal(0)] * terms
    for point, value, weight, share in zip(samples.points, samples.values, samples.weights, shares):
        term = share * weight * weight
        for power in range(2 * terms):
            moments[power] += term
            if power < terms:
                right[power] += term * value
            term *= point

    # Eliminating the highest power first leaves each row with the powers up to its own.
    rows = [moments[row : row + terms] for row in range(terms)]
    for pivot in reversed(range(terms)):
        for row in range(pivot):
            factor = rows[row][pivot] / rows[pivot][pivot]
            rows[row] = [own - factor * other for own, other in zip(rows[row][:pivot], rows[pivot])]
            right[row] -= factor * right[pivot]

    coefficients: list[Decimal] = []
    for power, entries in enumerate(rows):
        exact = (right[power] - sum(known * entry for known, entry in zip(coefficients, entries))) / entries[power]
        coefficients.append(to_decimal(rounding(power, mpf(str(exact)))) if rounding else exact)
    return coefficients


def lawson(samples: Samples, terms: int, steps: int) -> tuple[list[Decimal], Decimal]:
    """Each point's share of the weight, and the greatest error of the last fit."""
    shares = [Decimal(1)] * NODES
    for _ in range(steps):
        errors = samples.errors(least_squares(samples, shares, terms, None))
        shares = [share * error / max(errors) for share, error in zip(shares, errors)]
    return shares, max(errors)


def terms_needed(samples: Samples, bits: float) -> int:
    """The fewest with which the error, before any rounding, is below 2^-bits."""
    target = Decimal(2.0**-bits)
    for terms in range(1, MOST_TERMS):
        is_promising = lawson(samples, terms, 1)[1] < 4 * target
        if is_promising and lawson(samples, terms, LAWSON_STEPS)[1] < target:
            return terms
    raise ValueError(f"no polynomial of {MOST_TERMS} terms has {bits} bits")


def fit(samples: Samples, terms: int, rounding: Rounding) -> tuple[list[mpf], float]:
    """The coefficients from the lowest power up, and the bits of accuracy that they have."""
    shares, _ = lawson(samples, terms, LAWSON_STEPS)
    coefficients = least_squares(samples, shares, terms, rounding)
    error = max(samples.errors(coefficients))
    return [mpf(str(coefficient)) for coefficient in coefficients], -float(mp.log(mpf(str(error)), 2))
