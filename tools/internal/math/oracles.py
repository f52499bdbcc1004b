"""What each function of the math library should give, by mpmath, and CUDA's bound on its error.

The bounds are those of the CUDA C++ Programming Guide 13.0, "Mathematical Functions". An oracle gives an `mpf` for a
true value, and a `float` or an `int` for what must be matched exactly, with the sign of a zero.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from math import inf, nan
from typing import Any, TypeAlias

import numpy
from mpmath import mp, mpf

mp.prec = 120

Exact: TypeAlias = mpf | float | int
Oracle = Callable[..., Any]


@dataclass(frozen=True)
class Bound:
    """For f32 and for f64; None where there is no such function, and its name then has no suffix."""

    limits: tuple[float | None, float | None]
    # Otherwise a limit is in last places from the correctly rounded result.
    is_absolute: bool = False
    # The limit grows by so many last places for each unit of the operand, rounded down.
    slope: float = 0
    # For each format, an interval of the last operand. The bound holds inside it, or else outside.
    intervals: tuple[tuple[float, float], tuple[float, float]] = ((0, 0), (0, 0))
    is_inside: bool = False
    # How the manual words that.
    where: str = ""


@dataclass(frozen=True)
class Function:
    """Parameters and results are spelled `x` for a float, `i` for an i32 and `l` for an i64."""

    name: str
    oracle: Oracle
    bounds: list[Bound]
    # Where most is going on.
    reach: float = 4
    # Operands that are hard, and whose neighbours are: zeros, and the ends of pieces.
    landmarks: tuple[float, ...] = ()
    parameters: str = "x"
    results: str = "x"


def ulps(single: float | None, double: float | None) -> list[Bound]:
    return [Bound((single, double))]


def real(function: Oracle, *, zeros: tuple[Exact, Exact], infinities: tuple[Exact, Exact]) -> Oracle:
    """A function of one operand, with its values at ±0 and at ±∞. It is NaN where mpmath's is complex."""

    def oracle(x: float) -> Exact:
        if math.isnan(x):
            return nan
        if x == 0 or math.isinf(x):
            return (zeros if x == 0 else infinities)[math.copysign(1, x) < 0]
        value = function(mpf(x))
        if isinstance(value, mp.mpc):
            return nan
        return value if mp.isnormal(value) else float(value)

    return oracle


def odd(function: Oracle, at_infinity: Exact) -> Oracle:
    return real(function, zeros=(0.0, -0.0), infinities=(at_infinity, -at_infinity))


def even(function: Oracle, at_infinity: Exact) -> Oracle:
    return real(function, zeros=(1.0, 1.0), infinities=(at_infinity, at_infinity))


def within(limit: float, function: Oracle) -> Oracle:
    """For a function whose rounded result no longer changes beyond a limit, and which mpmath is slow at there."""
    return lambda x: function(max(mpf(-limit), min(x, mpf(limit))))


def exponential(base: mpf) -> Oracle:
    return real(within(2000, lambda x: base**x), zeros=(1.0, 1.0), infinities=(inf, 0.0))


def logarithm(base: mpf) -> Oracle:
    return real(lambda x: mp.log(x, base), zeros=(-inf, -inf), infinities=(inf, nan))


def sinpi(x: mpf) -> Exact:
    return math.copysign(0, x) if mp.isint(x) else mp.sinpi(x)


def erfcx(x: mpf) -> mpf:
    if x > 1e10:
        return (1 - 1 / (2 * x**2)) / (x * mp.sqrt(mp.pi))
    return within(1e10, lambda x: mp.exp(x**2) * mp.erfc(x))(x)


def erfcinv(tail: mpf) -> Exact:
    if not 0 < tail < 2:
        return -inf if tail == 2 else nan
    if tail > 0.1:
        return mp.erfinv(1 - tail)
    return mp.findroot(lambda x: mp.log(mp.erfc(x) / tail), mp.sqrt(-mp.log(tail)))


def gamma(function: Oracle, at_pole: float) -> Oracle:
    return lambda x: at_pole if x < 0 and mp.isint(x) else function(x)


def true_gamma(x: mpf) -> mpf:
    """Far below zero, where mpmath is slow and the result underflows, only the sign counts. That has a period of 2."""
    return mp.gamma(min(x, 2000) if x > -2000 else x % 2 - 2000)


def several(function: Oracle, in_c: Oracle) -> Oracle:
    """A function of several operands. C's has the say if any is zero or not finite."""

    def oracle(*operands: float) -> Exact:
        if all(math.isfinite(x) and x != 0 for x in operands):
            value = function(*map(mpf, operands))
            return nan if isinstance(value, mp.mpc) else value
        with numpy.errstate(all="ignore"):
            special = float(in_c(*map(float, operands)))
        return mpf(special) if math.isfinite(special) and special != 0 else special

    return oracle


def power(x: mpf, y: mpf) -> Exact:
    if x < 0 and not mp.isint(y):
        return nan
    sign = -1 if x < 0 and not mp.isint(y / 2) else 1
    return sign * within(2000, mp.exp)(y * mp.log(abs(x)))


def length(*coordinates: float) -> Exact:
    if not all(map(math.isfinite, coordinates)) or not any(coordinates):
        return math.hypot(*coordinates)
    return mp.sqrt(mp.fsum(coordinates, squared=True))


def reciprocal_length(*coordinates: float) -> Exact:
    size = length(*coordinates)
    return inf if size == 0 else 1 / size


def remainder(rounding: Callable[[Fraction], int], x: float, y: float) -> tuple[float, int]:
    """With the low three bits of the quotient, and its sign."""
    if not math.isfinite(x) or math.isnan(y) or y == 0:
        return nan, 0
    if math.isinf(y):
        return x, 0
    quotient = rounding(Fraction(x) / Fraction(y))
    rest = float(Fraction(x) - quotient * Fraction(y))
    return rest or math.copysign(0, x), abs(quotient) % 8 * (-1 if quotient < 0 else 1)


def ldexp(x: float, exponent: int) -> Exact:
    return mp.ldexp(x, max(-5000, min(exponent, 5000))) if math.isfinite(x) and x != 0 else x


def ilogb(x: float) -> int:
    if math.isinf(x):
        return 2**31 - 1
    return -(2**31) if math.isnan(x) or x == 0 else math.frexp(x)[1] - 1


def round_away(x: float) -> float:
    return math.copysign(math.floor(abs(Fraction(x)) + Fraction(1, 2)), x) if math.isfinite(x) else x


def llround(x: float) -> int:
    return -(2**63) if math.isnan(x) else int(max(-(2**63), min(round_away(x), 2**63 - 1)))


def fdim(x: float, y: float) -> Exact:
    if x <= y:
        return 0.0
    return mp.fsub(x, y, exact=True) if math.isfinite(x) and math.isfinite(y) else x - y


def bessel_j(n: int, x: float) -> Exact:
    if n < 0:
        return nan
    return (odd if n % 2 else even)(lambda x: mp.besselj(n, x), 0.0)(x) if n == 0 or n % 2 or x != 0 else 0.0


def bessel_y(n: int, x: float) -> Exact:
    if n < 0 or x < 0:
        return nan
    return real(lambda x: mp.bessely(n, x), zeros=(-inf, -inf), infinities=(0.0, nan))(x)


SIN = odd(mp.sin, nan)
COS = even(mp.cos, nan)
SINPI = odd(sinpi, nan)
COSPI = even(mp.cospi, nan)
RSQRT = real(lambda x: 1 / mp.sqrt(x), zeros=(inf, -inf), infinities=(0.0, nan))
# Among them, the f32 and the f64 that are nearest to a multiple of π/2.
ANGLES: tuple[float, ...] = (math.pi / 4, math.pi / 2, math.pi, 29 * math.pi / 2, 161 * math.pi / 2, 2**12, 2**20)
ANGLES += (16367173 * 2.0**72, 6381956970095103 * 2.0**797)
OVERFLOWS = (0.3466, 1.04, 88.7228, 89.416, 91.9, -103.97, 709.7827, 710.476, 713.987, -745.133)
NEAR_ZERO = ((-8, 8), (-8, 8))
BESSEL_BOUNDS = [
    Bound((9, 7), intervals=NEAR_ZERO, is_inside=True, where="between -8 and 8"),
    Bound((2.2e-6, 5e-12), is_absolute=True, intervals=NEAR_ZERO, where="elsewhere, absolute"),
]
LGAMMA_BOUND = Bound((6, 4), intervals=((-10.001, -2.264), (-23.0001, -2.2637)), where="away from its negative zeros")


def bessel_zeros(zero: Oracle, order: int) -> tuple[float, ...]:
    return (0.5, 8, *(float(zero(order, number)) for number in (1, 2, 3)))


ELEMENTARY = [
    Function("exp", exponential(mp.e), ulps(2, 1), 100, OVERFLOWS),
    Function("exp2", exponential(mpf(2)), ulps(2, 1), 100, (128, -149, -150, 1024, -1074, -1075)),
    Function("exp10", exponential(mpf(10)), ulps(2, 1), 45, (38.5318, 308.2547, -323.6)),
    Function(
        "expm1", real(within(2000, mp.expm1), zeros=(0.0, -0.0), infinities=(inf, -1.0)), ulps(1, 1), 4, OVERFLOWS
    ),
    Function("log", logarithm(mp.e), ulps(1, 1), 4, (0.7071, 1.4142)),
    Function("log2", logarithm(mpf(2)), ulps(1, 1), 4, (0.7071, 1.4142)),
    Function("log10", logarithm(mpf(10)), ulps(2, 1), 4, (0.7071, 1.4142)),
    Function("log1p", real(mp.log1p, zeros=(0.0, -0.0), infinities=(inf, nan)), ulps(1, 1), 1, (-0.2929, 0.4142)),
    # `numpy.power` takes an exponent of a half for a square root, whose special values differ.
    Function("pow", several(power, numpy.float_power), ulps(4, 2), 40, (1.4142, 255, 2040), "xx"),
    Function("powi", several(power, numpy.float_power), ulps(4, 2), 4, (), "xi"),
    Function("sin", SIN, ulps(2, 2), 10, ANGLES),
    Function("cos", COS, ulps(2, 2), 10, ANGLES),
    Function("tan", odd(mp.tan, nan), ulps(4, 2), 10, ANGLES),
    Function("sincos", lambda x: (SIN(x), COS(x)), ulps(2, 2), 10, ANGLES, results="xx"),
    Function("sinpi", SINPI, ulps(1, 2), 4, (0.25, 2**23, 2**52)),
    Function("cospi", COSPI, ulps(1, 2), 4, (0.25, 2**23, 2**52)),
    Function("sincospi", lambda x: (SINPI(x), COSPI(x)), ulps(1, 2), results="xx"),
    Function("asin", odd(mp.asin, nan), ulps(2, 2), 1),
    Function("acos", real(mp.acos, zeros=(mp.pi / 2, mp.pi / 2), infinities=(nan, nan)), ulps(2, 2), 1),
    Function("atan", odd(mp.atan, mp.pi / 2), ulps(2, 2)),
    Function("atan2", several(mp.atan2, numpy.arctan2), ulps(3, 2), parameters="xx"),
    Function("sinh", odd(within(2000, mp.sinh), inf), ulps(3, 2), 4, OVERFLOWS),
    Function("cosh", even(within(2000, mp.cosh), inf), ulps(2, 1), 4, OVERFLOWS),
    Function("tanh", odd(within(2000, mp.tanh), 1.0), ulps(2, 1)),
    Function("asinh", odd(mp.asinh, inf), ulps(3, 3)),
    Function("acosh", real(mp.acosh, zeros=(nan, nan), infinities=(inf, nan)), ulps(4, 3)),
    Function("atanh", odd(mp.atanh, nan), ulps(3, 2), 1),
    Function("rsqrt", RSQRT, ulps(2, 1)),
    Function("frsqrt_rn", RSQRT, ulps(0, None)),
    Function("cbrt", odd(lambda x: mp.sign(x) * mp.cbrt(abs(x)), inf), ulps(1, 1), 8),
    Function(
        "rcbrt", real(lambda x: mp.sign(x) / mp.cbrt(abs(x)), zeros=(inf, -inf), infinities=(0.0, -0.0)), ulps(1, 1), 8
    ),
    Function("hypot", length, ulps(3, 2), parameters="xx"),
    Function("norm3d", length, ulps(3, 2), parameters="xxx"),
    Function("norm4d", length, ulps(3, 2), parameters="xxxx"),
    Function("rhypot", reciprocal_length, ulps(2, 1), parameters="xx"),
    Function("rnorm3d", reciprocal_length, ulps(2, 1), parameters="xxx"),
    Function("rnorm4d", reciprocal_length, ulps(2, 1), parameters="xxxx"),
]


def fast_logarithm(base: mpf, near_one: float, elsewhere: int, name: str) -> Function:
    interval = ((0.5, 2), (0, 0))
    inside = Bound((near_one, None), is_absolute=True, intervals=interval, is_inside=True, where="½ to 2, absolute")
    outside = Bound((elsewhere, None), intervals=interval, where="elsewhere")
    # `lg2.approx` is near its worst at these.
    return Function(name, logarithm(base), [inside, outside], landmarks=(0.26458642, 0.38842532, 0.52141494))


def fast_wave(limit: float) -> list[Bound]:
    interval = ((-math.pi, math.pi), (0, 0))
    return [Bound((limit, None), is_absolute=True, intervals=interval, is_inside=True, where="-π to π, absolute")]


DIVISORS = Bound((2, None), intervals=((-(2**126), 2**126), (0, 0)), is_inside=True, where="by less than 2^126")
FAST = [
    Function("fast_expf", exponential(mp.e), [Bound((2, None), slope=1.173, where="beyond ⌊1.173 x⌋")], 100),
    Function("fast_exp10f", exponential(mpf(10)), [Bound((2, None), slope=2.97, where="beyond ⌊2.97 x⌋")], 45),
    fast_logarithm(mp.e, 2**-21.41, 3, "fast_logf"),
    fast_logarithm(mpf(2), 2**-22, 2, "fast_log2f"),
    fast_logarithm(mpf(10), 2**-24, 3, "fast_log10f"),
    Function("fast_sinf", SIN, fast_wave(2**-21.41)),
    Function("fast_cosf", COS, fast_wave(2**-21.19)),
    Function("fast_sincosf", lambda x: (SIN(x), COS(x)), fast_wave(2**-21.19), results="xx"),
    Function("fast_fdividef", several(mp.fdiv, numpy.divide), [DIVISORS], parameters="xx"),
]

SPECIAL = [
    Function("erf", odd(within(50, mp.erf), 1.0), ulps(2, 2), 6),
    Function("erfc", real(within(50, mp.erfc), zeros=(1.0, 1.0), infinities=(0.0, 2.0)), ulps(4, 5), 28, (4, 10.05)),
    Function("erfcx", real(erfcx, zeros=(1.0, 1.0), infinities=(0.0, inf)), ulps(4, 4), 28, (4, -9.382, -26.628)),
    Function("erfinv", odd(lambda y: mp.erfinv(y) if abs(y) <= 1 else nan, nan), ulps(2, 5), 1, (0.9908,)),
    Function("erfcinv", real(erfcinv, zeros=(inf, inf), infinities=(nan, nan)), ulps(4, 6), 2),
    Function("normcdf", real(within(50, mp.ncdf), zeros=(0.5, 0.5), infinities=(1.0, 0.0)), ulps(5, 5), 39),
    Function(
        "normcdfinv",
        real(lambda p: -mp.sqrt(2) * erfcinv(2 * p), zeros=(-inf, -inf), infinities=(nan, nan)),
        ulps(5, 8),
        1,
    ),
    Function(
        "lgamma",
        real(gamma(lambda x: mp.loggamma(x).real, inf), zeros=(inf, inf), infinities=(inf, inf)),
        [LGAMMA_BOUND],
        30,
        (1.5, 2.5, 8, -2.26, -11, -24, 4.085e36, 2.556e305),
    ),
    Function(
        "tgamma",
        real(gamma(true_gamma, nan), zeros=(inf, -inf), infinities=(inf, nan)),
        ulps(5, 10),
        180,
        (1.5, 2.5, 8, 35.04, 171.624, -41, -177),
    ),
    Function("j0", lambda x: bessel_j(0, x), BESSEL_BOUNDS, 12, bessel_zeros(mp.besseljzero, 0)),
    Function("j1", lambda x: bessel_j(1, x), BESSEL_BOUNDS, 12, bessel_zeros(mp.besseljzero, 1)),
    Function("y0", lambda x: bessel_y(0, x), BESSEL_BOUNDS, 12, bessel_zeros(mp.besselyzero, 0)),
    Function("y1", lambda x: bessel_y(1, x), BESSEL_BOUNDS, 12, bessel_zeros(mp.besselyzero, 1)),
    Function("cyl_bessel_i0", even(within(2000, lambda x: mp.besseli(0, x)), inf), ulps(6, 6), 20, OVERFLOWS),
    Function("cyl_bessel_i1", odd(within(2000, lambda x: mp.besseli(1, x)), inf), ulps(6, 6), 20, OVERFLOWS),
]

EXACT = [
    Function("fmod", lambda x, y: remainder(math.trunc, x, y)[0], ulps(0, 0), parameters="xx"),
    Function("remainder", lambda x, y: remainder(round, x, y)[0], ulps(0, 0), parameters="xx"),
    Function("remquo", lambda x, y: remainder(round, x, y), ulps(0, 0), parameters="xx", results="xi"),
    Function("ldexp", ldexp, ulps(0, 0), parameters="xi"),
    Function("scalbn", ldexp, ulps(0, 0), parameters="xi"),
    Function("frexp", math.frexp, ulps(0, 0), results="xi"),
    Function("modf", math.modf, ulps(0, 0), results="xx"),
    Function("ilogb", ilogb, ulps(0, 0), results="i"),
    Function("logb", real(lambda x: float(ilogb(x)), zeros=(-inf, -inf), infinities=(inf, inf)), ulps(0, 0)),
    Function("round", round_away, ulps(0, 0), 4, (2.5, 2**23, 2**52)),
    Function("llround", llround, ulps(0, 0), 4, (2.5, 2**52, 2**63), results="l"),
    Function("fdim", fdim, ulps(0, 0), parameters="xx"),
]
