"""Writes the constants and the polynomials of the math library: `translator/math/src/*/fitted.rs`."""

import textwrap
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from minimax import Function, Samples, fit, sample, terms_needed
from mpmath import mp, mpf

SOURCES = Path(__file__).resolve().parents[3] / "translator/math/src"
HEADING = """//! Written by `tools/dev math fit`.

// Some coefficients are near to constants that have names.
#![allow(clippy::approx_constant, clippy::excessive_precision)]

use super::*;
"""
# The powers of a piece whose coefficients are pairs.
LOWER_TERMS = 3

# Where a piece starts and ends, and roughly where the function has the zero that is to be its centre.
Span = tuple[float, float, float | None]


def rounded(x: mpf, bits: int) -> mpf:
    with mp.workprec(bits):
        return +mpf(x)


def wrapped(items: Sequence[str], indent: int) -> str:
    """Fills lines with items, and breaks none."""
    text = " ".join(item.replace(" ", "~") + "," for item in items)
    lines = textwrap.wrap(text, 110 - indent, break_on_hyphens=False, break_long_words=False)
    return "".join(" " * indent + line.replace("~", " ") + "\n" for line in lines)


class Table:
    """The text of the constants for one format."""

    def __init__(self, width: int, precision: int) -> None:
        self.width = width
        self.precision = precision
        self.bias = 2 ** (width - precision - 1) - 1
        self.text = HEADING

    def literal(self, x: mpf) -> str:
        """The shortest that gives the nearest float."""
        nearest = rounded(x, self.precision)
        candidates = (repr(float(f"{float(nearest):.{digits}e}")) for digits in range(17))
        return next(text for text in candidates if rounded(mpf(text), self.precision) == nearest)

    def pair_literal(self, x: mpf) -> str:
        low = x - rounded(x, self.precision)
        return f"Pair {{ high: {self.literal(x)}, low: {self.literal(low if abs(low) > 1e-50 else 0)} }}"

    def round_to_pair(self, x: mpf) -> mpf:
        high = rounded(x, self.precision)
        return high + rounded(x - high, self.precision)

    def define(self, name: str, comment: str, kind: str, value: str) -> None:
        self.text += f"\n/// {comment}\npub(crate) const {name}: {kind} = {value};\n"

    def number(self, name: str, comment: str, x: float) -> None:
        self.define(name, comment, "Float", self.literal(x))

    def pair(self, name: str, comment: str, x: mpf) -> None:
        self.define(name, comment, "Pair", self.pair_literal(+x))

    def numbers(self, name: str, comment: str, values: Sequence[mpf]) -> None:
        self.define(name, comment, "&[Float]", f"&[\n{wrapped([self.literal(x) for x in values], 4)}]")

    def parts(self, name: str, comment: str, x: mpf, widths: list[int]) -> None:
        """A sum of parts with so many bits each, and of one with all."""
        parts: list[mpf] = []
        for width in [*widths, self.precision]:
            parts.append(rounded(x - sum(parts), width))
        self.numbers(name, comment, parts)

    def polynomial(self, name: str, comment: str, samples: Samples, spare_bits: float) -> None:
        terms = terms_needed(samples, self.precision + spare_bits)
        coefficients, bits = fit(samples, terms, lambda _, x: rounded(x, self.precision))
        self.numbers(name, f"{comment}, for {bits:.1f} bits of the result.", coefficients[::-1])

    def pieces(self, name: str, comment: str, function: Function, spans: Sequence[Span]) -> None:
        """Each piece has a relative error, and all have the degree that the hardest needs."""
        prepared = [self.sample_piece(function, span) for span in spans]
        terms = max(len(zero) + terms_needed(samples, self.precision + 2) for _, zero, samples in prepared)
        texts = ""
        least_bits = mp.inf
        for (start, _, _), (centre, zero, samples) in zip(spans, prepared):

            def rounding(power: int, x: mpf, skipped: int = len(zero)) -> mpf:
                return self.round_to_pair(x) if power + skipped < LOWER_TERMS else rounded(x, self.precision)

            coefficients, bits = fit(samples, terms - len(zero), rounding)
            least_bits = min(least_bits, bits)
            texts += self.piece_literal(start, centre, (zero + coefficients)[::-1])
        self.define(name, f"{comment}, for {least_bits:.1f} bits.", "&[Piece]", f"&[\n{texts}]")

    def sample_piece(self, function: Function, span: Span) -> tuple[mpf, list[mpf], Samples]:
        """The centre, the constant term if that must be zero, and what the other terms are to fit."""
        start, end, guess = span
        if guess is None:
            middle = rounded((start + end) / 2, self.precision)
            return middle, [], sample(lambda v: function(middle + v), start - middle, end - middle)
        zero = mp.findroot(function, guess) if guess else mpf(0)
        return zero, [mpf(0)], sample(lambda v: function(zero + v) / v, start - zero, end - zero)

    def piece_literal(self, start: float, centre: mpf, coefficients: list[mpf]) -> str:
        higher = wrapped([self.literal(x) for x in coefficients[:-LOWER_TERMS]], 12)
        lower = wrapped([self.pair_literal(x) for x in coefficients[-LOWER_TERMS:]], 12)
        return (
            f"    Piece {{\n        start: {self.literal(start)},\n        centre: {self.pair_literal(centre)},\n"
            f"        higher: &[\n{higher}        ],\n        lower: &[\n{lower}        ],\n    }},\n"
        )


def between(*ends: float) -> list[Span]:
    return [(start, end, None) for start, end in pairwise(ends)]


def constants(table: Table) -> None:
    table.pair("PI", "π", mp.pi)
    table.pair("FRAC_2_PI", "2/π", 2 / mp.pi)
    table.pair("FRAC_1_SQRT_PI", "1/√π", 1 / mp.sqrt(mp.pi))
    table.pair("FRAC_1_SQRT_2", "1/√2", 1 / mp.sqrt(2))
    table.pair("ONE_THIRD", "1/3", mpf(1) / 3)
    table.pair("LN_2", "ln 2", mp.ln2)
    table.pair("LN_10", "ln 10", mp.ln10)
    table.pair("LN_PI", "ln π", mp.log(mp.pi))
    table.pair("LOG2_E", "1 / ln 2", 1 / mp.ln2)
    table.pair("LOG10_E", "1 / ln 10", 1 / mp.ln10)


def exponentials_and_logarithms(table: Table) -> None:
    short = 2 * table.precision - table.width - 1
    table.parts("LN_2_PARTS", "ln 2. The first part times any exponent is exact.", mp.ln2, [short])
    # The multiple of ln 2 is the nearest only up to rounding.
    reach = 0.3467
    samples = sample(lambda r: (mp.expm1(r) - r) / r**2, -reach, reach, lambda r: r**2 / mp.exp(r))
    table.polynomial("EXP", "(e^r - 1 - r) / r²", samples, 2)
    samples = sample(lambda r: (mp.expm1(r) - r - r**2 / 2) / r**3, -reach, reach, lambda r: r**3 / mp.expm1(r))
    table.polynomial("EXPM1", "(e^r - 1 - r - r²/2) / r³", samples, 5)

    samples = sample(lambda f: (mp.log1p(f) - f) / f**2, -0.2929, 0.4143, lambda f: f**2 / mp.log1p(f))
    table.polynomial("LOG", "(ln(1 + f) - f) / f²", samples, 3)
    samples = sample(lambda z: (over_root(mp.atanh, z) - 1 - z / 3) / z**2, 0, 0.02944, lambda z: z**2)
    table.polynomial("PRECISE_LOG", "(atanh s - s - s³/3) / s⁵ in s²", samples, table.width - table.precision + 2)

    table.polynomial("TANH", "(tanh x - x) / x³ in x²", beyond_first_order(mp.tanh, 1), 2)
    samples = sample(lambda m: 1 / mp.cbrt(m), 1, 2)
    table.polynomial("RCBRT", "m^-⅓ from 1 to 2", samples, 15 - table.precision)
    table.numbers("RCBRT_OF_POWERS", "The same at 1, 2 and 4.", [1 / mp.cbrt(m) for m in (1, 2, 4)])


def over_root(function: Function, square: mpf) -> mpf:
    return function(mp.sqrt(square)) / mp.sqrt(square)


def beyond_first_order(odd: Function, reach: float) -> Samples:
    """(f(x) - x) / x³ as a function of x², weighted for the relative error of f."""
    return sample(lambda z: (over_root(odd, z) - 1) / z, 0, reach**2, lambda z: z / over_root(odd, z))


def trigonometry(table: Table) -> None:
    table.number("LARGE_ANGLE", "Below this, `FRAC_PI_2_PARTS` suffice.", 2**12 if table.width == 32 else 2**20)
    comment = "π/2. Each part but the last, times the quadrants in an angle that is not large, is exact."
    table.parts("FRAC_PI_2_PARTS", comment, mp.pi / 2, [table.precision // 2] * 3)

    rows = (table.bias - table.precision + table.width - 1) // table.width + 1
    with mp.workprec(table.width * (rows + 5)):
        words = [int(mp.ldexp(2 / mp.pi, table.width * index)) % 2**table.width for index in range(rows + 3)]
    texts = [f"{word:#0{table.width // 4 + 2}x}" for word in words]
    lines = "".join(f"    [{', '.join(texts[row : row + 4])}],\n" for row in range(rows))
    table.define("FRAC_2_PI_WORDS", "Four words of 2/π, from each word on.", "&[[Bits; 4]]", f"&[\n{lines}]")

    reach = 0.7862
    table.polynomial("SIN", "(sin r - r) / r³ in r²", beyond_first_order(mp.sin, reach), 3)
    samples = sample(lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, 0, reach**2, lambda z: z / mp.cos(mp.sqrt(z)))
    table.polynomial("COS", "(cos r - 1) / r² in r²", samples, 3)
    table.polynomial("ASIN", "(asin x - x) / x³ in x²", beyond_first_order(mp.asin, 0.5), 3)
    table.polynomial("ATAN", "(atan x - x) / x³ in x²", beyond_first_order(mp.atan, 1), 2)


def error_functions(table: Table) -> None:
    limit = 4 if table.width == 32 else 6
    table.number("ERF_LIMIT", "erf rounds to 1 from here up.", limit)
    samples = sample(lambda z: over_root(mp.erf, z) - 1, 0, 1, lambda z: 1 / over_root(mp.erf, z))
    table.polynomial("ERF", "erf(x) / x - 1 in x²", samples, 2)
    # The weight has a floor, so that the polynomial is still near where erfc is too small to count.
    floor = mpf(2) ** (4 - table.precision)
    samples = sample(lambda v: mp.log(mp.erfc(1 + v)), 0, limit - 1, lambda v: max(mp.erfc(1 + v), floor))
    table.polynomial("LOG_ERFC", "ln erfc x in x - 1", samples, 2)

    def scaled(t: mpf) -> mpf:
        x = 4 / t - 4
        return mp.exp(x**2) * mp.erfc(x) / t

    table.pieces("ERFCX", "erfcx(x) / t in t = 4 / (x + 4)", scaled, between(0, 0.5, 1))

    def inverse(variable: mpf) -> mpf:
        w = variable if variable < 4 else (variable / 2) ** 2
        y = mp.sqrt(-mp.expm1(-w))
        log_tail = -w - mp.log1p(y)
        return mp.findroot(lambda x: mp.log(mp.erfc(x)) - log_tail, 0.9 * mp.sqrt(w)) / y

    # The last end is that of the least subnormal tail.
    ends = (0, 4, 6.5, 11.5, 20.5) if table.width == 32 else (0, 4, 7, 13, 26, 54.6)
    table.pieces("ERFINV", "erfinv(y) / y in w = -ln(1 - y²) up to 4, and then in 2√w", inverse, between(*ends))


def gamma(table: Table) -> None:
    table.pieces("LOG_GAMMA", "ln Γ(2 + z)", lambda z: mp.loggamma(2 + z), [(-0.5, 0.5, 0)])
    constant = (mp.log(2 * mp.pi) - 1) / 2
    table.pair("STIRLING_CONSTANT", "(ln 2π - 1) / 2", constant)

    def correction(z: mpf) -> mpf:
        x = 1 / mp.sqrt(z)
        return x * (mp.loggamma(x) - (x - 0.5) * (mp.log(x) - 1) - constant)

    table.polynomial(
        "STIRLING", "x times the rest of Stirling's series, in 1/x²", sample(correction, 0, 1 / 64, mp.sqrt), 4
    )


def bessel(table: Table, n: int) -> None:
    j_spans: list[list[Span]] = [
        [(0, 1.3, None), (1.3, 4, 2.4), (4, 7, 5.5), (7, 8, 8.7)],
        [(0, 2, 0), (2, 5.4, 3.8), (5.4, 8, 7)],
    ]
    y_spans: list[list[Span]] = [
        [(0.5, 1.1, 0.9), (1.1, 2.4, None), (2.4, 5.2, 4), (5.2, 8, 7.1)],
        [(0.5, 0.9, None), (0.9, 1.6, None), (1.6, 3.2, 2.2), (3.2, 6.4, 5.4), (6.4, 8, 8.6)],
    ]
    table.pieces(f"J{n}", f"J{n}(x)", lambda x: mp.besselj(n, x), j_spans[n])
    table.pieces(f"Y{n}", f"Y{n}(x)", lambda x: mp.bessely(n, x), y_spans[n])

    def by_log(z: mpf) -> mpf:
        return 2 / mp.pi * mp.besselj(n, mp.sqrt(z)) / mp.sqrt(z) ** n

    def regular(z: mpf) -> mpf:
        x = mp.sqrt(z)
        return (mp.bessely(n, x) + n * 2 / (mp.pi * x)) / x**n - by_log(z) * mp.log(x)

    series = "Y0(x) = A ln x + B" if n == 0 else "Y1(x) = x (A ln x + B) - 2 / πx"
    table.polynomial(f"Y{n}_BY_LOG", f"A of {series}, in x²", sample(by_log, 0, 0.25), 2)
    table.polynomial(f"Y{n}_REGULAR", "B of the same", sample(regular, 0, 0.25, lambda _: mpf(2)), 2)

    def hankel(z: mpf) -> mp.mpc:
        x = 1 / mp.sqrt(z)
        return mp.hankel1(n, x) * mp.sqrt(mp.pi * x / 2) / mp.expj(x - (2 * n + 1) * mp.pi / 4)

    samples = sample(lambda z: hankel(z).real, 0, 1 / 64)
    table.polynomial(f"HANKEL_P{n}", f"Hankel's P of order {n}, in 1/x²", samples, 1)
    samples = sample(lambda z: hankel(z).imag / mp.sqrt(z), 0, 1 / 64, mp.sqrt)
    table.polynomial(f"HANKEL_Q{n}", "x Q of the same", samples, 1)

    def modified(t: mpf) -> mpf:
        x = 4 / t - 4
        return mp.besseli(n, x) / (mp.exp(x) * mp.sqrt(t) * (x * t) ** n)

    divisor = "e^x √t" if n == 0 else "e^x x t √t"
    table.pieces(f"I{n}", f"I{n}(x) / ({divisor}) in t = 4 / (x + 4)", modified, between(0, 0.3, 0.6, 1))


def main() -> None:
    for folder, table in [("single", Table(32, 24)), ("double", Table(64, 53))]:
        constants(table)
        exponentials_and_logarithms(table)
        trigonometry(table)
        error_functions(table)
        gamma(table)
        bessel(table, 0)
        bessel(table, 1)
        (SOURCES / folder / "fitted.rs").write_text(table.text)


if __name__ == "__main__":
    main()
