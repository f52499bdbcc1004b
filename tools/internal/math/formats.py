"""The two float formats: their bits, their last places, and operands worth trying."""

import math
import struct
from dataclasses import dataclass
from fractions import Fraction
from random import Random

from mpmath import mp, mpf


@dataclass(frozen=True)
class Format:
    # 0 for f32 and 1 for f64, by which a bound lists its limits.
    index: int
    suffix: str
    width: int
    precision: int

    @property
    def greatest_exponent(self) -> int:
        return int(2 ** (self.width - self.precision - 1)) - 1

    def bits(self, x: float) -> int:
        """Those of the nearest number."""
        try:
            return int.from_bytes(struct.pack(">" + "fd"[self.index], x), "big")
        except OverflowError:
            return self.bits(math.copysign(math.inf, x))

    def number(self, bits: int) -> float:
        return float(struct.unpack(">" + "fd"[self.index], bits.to_bytes(self.width // 8, "big"))[0])

    def step(self, x: float, places: int) -> float:
        """The number so many places further from zero."""
        return self.number((self.bits(x) + places) % 2**self.width)

    def position(self, x: mpf) -> Fraction:
        """Where |x| lies among the format's numbers, which are at the integers. Infinity is the last."""
        size = min(abs(mpf(x)), mpf(2) ** (self.greatest_exponent + 1))
        least = 1 - self.greatest_exponent
        if size < mpf(2) ** (least - 2 * self.precision):
            return Fraction(0)
        exponent = max(mp.frexp(size)[1] - 1, least)
        mantissa, shift = mp.ldexp(size, self.precision - 1 - exponent).man_exp
        return int(mantissa) * Fraction(2) ** int(shift) + ((exponent - least) << (self.precision - 1))

    def edges(self) -> list[float]:
        sizes = [0, 1, math.inf, 0.5, 2, 3, self.step(1, 1), self.step(1, -1), self.step(0.5, -1)]
        sizes += [self.step(0, 1), 2.0 ** (1 - self.greatest_exponent), self.step(math.inf, -1)]
        return [math.nan] + [sign * float(size) for size in sizes for sign in (1, -1)]

    def operand(self, random: Random, reach: float, landmarks: tuple[float, ...]) -> float:
        match random.randrange(8):
            case 0 | 1:
                return self.number(random.getrandbits(self.width))
            case 2:
                x = random.choice((-1, 1)) * 2 ** random.uniform(-self.precision - 4, 30)
            case 3:
                places = random.choice((-1, 1)) * int(2 ** random.uniform(-2, self.precision - 3))
                return self.step(random.choice((1, -1, 0.5, 2, *landmarks)), places)
            case 4:
                x = random.uniform(-2, 2)
            case _:
                x = random.uniform(-reach, reach)
        return self.step(x, 0)


def signed(bits: int, width: int) -> int:
    return bits - (bits >> (width - 1) << width)


SINGLE = Format(0, "f", 32, 24)
DOUBLE = Format(1, "", 64, 53)
