"""The functions that have no error bound of their own, each against its definition.

Most are one instruction, whose edges the interpreter's tests try. What is at stake here is that it is the right one.
"""

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy
from formats import DOUBLE, SINGLE, Format, signed
from mpmath import mp
from runner import Runner

FLOATS = {"f": SINGLE, "d": DOUBLE}
WIDTHS = {"i": 32, "u": 32, "l": 64, "m": 64}
# By CUDA's name: mpmath's, and the function that rounds so to an integer.
ROUNDINGS: dict[str, tuple[str, Callable[[float], int]]] = {
    "rn": ("n", round),
    "rz": ("d", math.trunc),
    "rd": ("f", math.floor),
    "ru": ("c", math.ceil),
}
INTEGER_NAMES = {"i": "int", "u": "uint", "l": "ll", "m": "ull"}
CALLS = 32


@dataclass(frozen=True)
class Definition:
    """The types are `f` and `d` for floats, `i` and `l` for signed integers, and `u` and `m` for unsigned ones."""

    name: str
    parameters: str
    result: str
    function: Callable[..., Any]
    # Whether zeros, infinities and NaNs are among its operands.
    has_edges: bool = False
    relative_error: float = 0


def directed(form: Format, kind: str, suffix: str) -> Iterator[Definition]:
    rounding, to_integer = ROUNDINGS[suffix]
    mode = {"prec": form.precision, "rounding": rounding}
    for name, operation in {"add": mp.fadd, "sub": mp.fsub, "mul": mp.fmul, "div": mp.fdiv}.items():
        yield Definition(f"{kind}{name}_{suffix}", kind * 2, kind, lambda a, b, do=operation: do(a, b, **mode))
    yield Definition(f"{kind}rcp_{suffix}", kind, kind, lambda a: mp.fdiv(1, a, **mode))
    yield Definition(f"{kind}sqrt_{suffix}", kind, kind, lambda a: mp.sqrt(a, **mode) if a > 0 else math.nan)
    for name in ["fmaf", "fmaf_ieee"] if form == SINGLE else ["fma"]:
        yield Definition(f"{name}_{suffix}", kind * 3, kind, lambda a, b, c: mp.fadd(mp.fmul(a, b), c, **mode))

    own = "float" if form == SINGLE else "double"
    for integer, name in INTEGER_NAMES.items():
        least = -(2 ** (WIDTHS[integer] - 1)) if integer in "il" else 0

        def saturated(a: float, least: int = least, count: int = 2 ** WIDTHS[integer]) -> int:
            return max(least, min(to_integer(a), least + count - 1))

        yield Definition(f"{own}2{name}_{suffix}", kind, integer, saturated)
        if WIDTHS[integer] > form.precision or suffix == "rn":
            yield Definition(f"{name}2{own}_{suffix}", integer, kind, lambda a: mp.fadd(a, 0, **mode))
    if form == SINGLE:
        yield Definition(f"double2float_{suffix}", "d", "f", lambda a: mp.fadd(a, 0, **mode))


def of_both_formats(form: Format, kind: str) -> Iterator[Definition]:
    end = form.suffix
    nearest = {"prec": form.precision, "rounding": "n"}
    yield Definition("fma" + end, kind * 3, kind, lambda a, b, c: mp.fadd(mp.fmul(a, b), c, **nearest))
    yield Definition("sqrt" + end, kind, kind, numpy.sqrt, has_edges=True)
    for name in ("fabs", "floor", "ceil", "trunc", "rint"):
        yield Definition(name + end, kind, kind, getattr(numpy, name), has_edges=True)
    yield Definition("nearbyint" + end, kind, kind, numpy.rint, has_edges=True)
    yield Definition("llrint" + end, kind, "l", round)
    yield Definition("fmin" + end, kind * 2, kind, lambda a, b: -greater(-a, -b), has_edges=True)
    yield Definition("fmax" + end, kind * 2, kind, greater, has_edges=True)
    yield Definition("copysign" + end, kind * 2, kind, math.copysign, has_edges=True)
    step = numpy.float32 if form == SINGLE else numpy.float64
    yield Definition("nextafter" + end, kind * 2, kind, lambda a, b: numpy.nextafter(step(a), step(b)), has_edges=True)
    yield Definition("finitef" if form == SINGLE else "isfinited", kind, "i", math.isfinite, has_edges=True)
    yield Definition("isinf" + kind, kind, "i", math.isinf, has_edges=True)
    yield Definition("isnan" + kind, kind, "i", math.isnan, has_edges=True)
    yield Definition("signbit" + kind, kind, "i", numpy.signbit, has_edges=True)
    yield Definition("nan" + end, "m", kind, lambda _: math.nan)

    # The array has three elements, of which two or three are asked for.
    close = 2.0 ** (3 - form.precision)
    yield Definition("norm" + end, "n" + kind * 3, kind, lambda n, *x: math.hypot(*x[:n]), relative_error=close)
    yield Definition("rnorm" + end, "n" + kind * 3, kind, lambda n, *x: 1 / math.hypot(*x[:n]), relative_error=close)


def greater(a: float, b: float) -> float:
    """A NaN gives way, and so does -0 to +0."""
    return max(a, b, key=lambda x: (False, 0, 0) if math.isnan(x) else (True, x, math.copysign(1, x)))


def of_integers() -> Iterator[Definition]:
    for kind, prefix in {"i": "", "u": "u", "l": "ll", "m": "ull"}.items():
        yield Definition(prefix + "min", kind * 2, kind, min)
        yield Definition(prefix + "max", kind * 2, kind, max)
    for kind, prefix in {"i": "", "u": "u"}.items():
        yield Definition(prefix + "mulhi", kind * 2, kind, lambda a, b: a * b >> 32)
        yield Definition(prefix + "hadd", kind * 2, kind, lambda a, b: (a + b) >> 1)
        yield Definition(prefix + "rhadd", kind * 2, kind, lambda a, b: (a + b + 1) >> 1)
        yield Definition(prefix + "sad", kind * 2 + "u", "u", lambda a, b, c: abs(a - b) + c)
    for kind, width, suffix in (("u", 32, ""), ("m", 64, "ll")):
        yield Definition("brev" + suffix, kind, kind, lambda a, width=width: int(f"{a:0{width}b}"[::-1], 2))
        yield Definition("clz" + suffix, kind, "i", lambda a, width=width: width - a.bit_length())
        yield Definition("popc" + suffix, kind, "i", int.bit_count)
        yield Definition("ffs" + suffix, kind, "i", lambda a: (a & -a).bit_length())


def byte_perm(low: int, high: int, selectors: int) -> int:
    choices = (high << 32 | low).to_bytes(8, "little")
    return int.from_bytes([choices[selectors >> 4 * place & 7] for place in range(4)], "little")


OTHERS = [
    Definition("abs", "i", "i", abs),
    Definition("llabs", "l", "l", abs),
    Definition("mul24", "uu", "i", lambda a, b: signed(a % 2**24, 24) * signed(b % 2**24, 24)),
    Definition("umul24", "uu", "u", lambda a, b: (a % 2**24) * (b % 2**24)),
    Definition("mul64hi", "ll", "l", lambda a, b: a * b >> 64),
    Definition("umul64hi", "mm", "m", lambda a, b: a * b >> 64),
    Definition("byte_perm", "uuu", "u", byte_perm),
    Definition("saturatef", "f", "f", lambda a: min(a, 1.0) if a > 0 else 0.0, has_edges=True),
    Definition("float2half_rn", "f", "u", lambda a: numpy.float16(a).view(numpy.uint16)),
    Definition("half2float", "u", "f", lambda a: numpy.uint16(a % 2**16).view(numpy.float16)),
    Definition("float_as_int", "f", "u", SINGLE.bits),
    Definition("float_as_uint", "f", "u", SINGLE.bits),
    Definition("int_as_float", "u", "f", SINGLE.number),
    Definition("uint_as_float", "u", "f", SINGLE.number),
    Definition("double_as_longlong", "d", "m", DOUBLE.bits),
    Definition("longlong_as_double", "m", "d", DOUBLE.number),
    Definition("double2hiint", "d", "u", lambda a: DOUBLE.bits(a) >> 32),
    Definition("double2loint", "d", "u", DOUBLE.bits),
    Definition("hiloint2double", "uu", "d", lambda high, low: DOUBLE.number(high << 32 | low)),
    Definition("rcp64h", "d", "d", lambda a: 1 / a, relative_error=2**-19),
    Definition("fast_tanhf", "f", "f", math.tanh, relative_error=2**-11),
    Definition("fast_tanf", "e", "f", math.tan, relative_error=2**-18),
    Definition("fast_powf", "ee", "f", operator.pow, relative_error=2**-20),
]


def every() -> Iterator[Definition]:
    for kind, form in FLOATS.items():
        for suffix in ROUNDINGS:
            yield from directed(form, kind, suffix)
        yield from of_both_formats(form, kind)
    yield from of_integers()
    yield from OTHERS


def operand(random: Random, kind: str, has_edges: bool) -> tuple[float, int]:
    """Its value and its bits. Two kinds are for parameters only: `n` is 2 or 3, and `e` is an f32 near 1."""
    if kind == "n":
        count = random.choice((2, 3))
        return count, count
    if kind in WIDTHS:
        width = WIDTHS[kind]
        is_edge = random.randrange(4) == 0
        bits = random.choice((0, 1, 2 ** (width - 1), 2**width - 1)) if is_edge else random.getrandbits(width)
        return signed(bits, width) if kind in "il" else bits, bits
    form = FLOATS.get(kind, SINGLE)
    if kind == "e":
        x = random.uniform(0.5, 1.25)
    elif has_edges and random.randrange(2) == 0:
        x = random.choice((math.nan, math.inf, -math.inf, 0.0, -0.0, 2.5, form.step(0, 1)))
    else:
        x = random.uniform(-1, 1) * 2.0 ** random.choice((1, 4, 12, 34))
    return form.step(x, 0), form.bits(x)


def is_right(definition: Definition, bits: int, expected: Any) -> bool:
    if definition.result in WIDTHS:
        return bool(bits == int(expected) % 2 ** WIDTHS[definition.result])
    form = FLOATS[definition.result]
    if definition.relative_error:
        return math.isclose(form.number(bits), expected, rel_tol=definition.relative_error)
    return repr(form.number(bits)) == repr(form.step(float(expected), 0))


def failures(runner: Runner) -> Iterator[str]:
    for definition in every():
        random = Random(definition.name)
        calls = [[operand(random, kind, definition.has_edges) for kind in definition.parameters] for _ in range(CALLS)]
        answers = runner.call(definition.name, [[bits for _, bits in call] for call in calls])
        for call, (bits, _) in zip(calls, answers):
            values = tuple(value for value, _ in call)
            with numpy.errstate(all="ignore"):
                expected = definition.function(*values)
            if not is_right(definition, bits, expected):
                yield f"{definition.name}{values} has the bits {bits:#x}, and should be {expected}"
