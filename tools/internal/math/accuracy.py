"""Holds the math library to CUDA's bounds, against mpmath, and prints the manual's table of errors.

Each function meets special operands and random ones. With `--stride`, an f32 function of one operand also meets that at
which a sweep finds its greatest error.
"""

import argparse
import itertools
import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from random import Random

import definitions
import oracles
from formats import DOUBLE, SINGLE, Format, signed
from mpmath import mpf
from oracles import Bound, Exact, Function
from runner import Runner

INTEGER_WIDTHS = {"i": 32, "l": 64}
Operands = tuple[float, ...]


def symbol(function: Function, form: Format) -> str:
    return function.name if None in function.bounds[0].limits else function.name + form.suffix


def call(runner: Runner, function: Function, form: Format, cases: Sequence[Operands]) -> Iterator[list[float]]:
    def bits_of(kind: str, x: float) -> int:
        return form.bits(x) if kind == "x" else int(x) % 2**32

    def value_of(kind: str, bits: int) -> float:
        return form.number(bits) if kind == "x" else signed(bits, INTEGER_WIDTHS[kind])

    calls = [list(map(bits_of, function.parameters, case)) for case in cases]
    return (list(map(value_of, function.results, answer)) for answer in runner.call(symbol(function, form), calls))


def worst_operand(runner: Runner, function: Function, bound: Bound, stride: int) -> float:
    measure = "absolute" if bound.is_absolute else "ulps"
    side = "inside" if bound.is_inside else "outside"
    interval = bound.intervals[SINGLE.index]
    [bits] = runner.ask("sweep", symbol(function, SINGLE), stride, measure, bound.slope, side, *interval)
    return SINGLE.number(int(bits, 16))


def errors(got: float, exact: Exact, form: Format, is_absolute: bool) -> tuple[float, float]:
    """The error, and what CUDA's bound is on. In last places, that is the distance from the correctly rounded result."""
    if not isinstance(exact, mpf):
        is_same = repr(got) == repr(exact) or (is_absolute and got == exact)
        return (0, 0) if is_same else (math.inf, math.inf)
    if math.isnan(got):
        return math.inf, math.inf
    if is_absolute:
        return float(abs(got - exact)), float(abs(got - exact))
    if (math.copysign(1, got) < 0) != (exact < 0):
        return math.inf, math.inf
    own, true = form.position(mpf(got)), form.position(exact)
    return float(abs(own - true)), float(abs(own - round(true)))


@dataclass
class Checker:
    runner: Runner
    samples: int
    stride: int | None
    failures: list[str] = field(default_factory=list)

    def operands(self, function: Function, form: Format) -> Iterator[Operands]:
        random = Random(function.name)
        integers = [0, 1, -1, 2, 3, -150, 2**31 - 1, -(2**31)]
        edges = form.edges() + [form.step(x, 0) for x in function.landmarks]
        # All combinations of three or four would be too many.
        edges = edges if len(function.parameters) <= 2 else [math.nan, 0.0, -math.inf, 1.0]
        yield from itertools.product(*(edges if kind == "x" else integers for kind in function.parameters))
        for _ in range(self.samples):
            yield tuple(
                form.operand(random, function.reach, function.landmarks)
                if kind == "x"
                else int(random.choice((-1, 1)) * 2 ** random.uniform(0, random.choice((5, 11, 31))))
                for kind in function.parameters
            )

    def judge(self, function: Function, form: Format, bound: Bound, cases: Sequence[Operands]) -> float:
        """Notes the failures, and returns the greatest error."""
        worst = 0.0
        for operands, results in zip(cases, call(self.runner, function, form, cases)):
            exact = function.oracle(*operands)
            allowance = math.floor(abs(bound.slope * operands[0])) if math.isfinite(operands[0]) else 0
            for got, true in zip(results, exact if len(results) > 1 else [exact]):
                error, bounded = errors(got, true, form, bound.is_absolute)
                if bounded - allowance > (bound.limits[form.index] or 0):
                    self.failures.append(f"{symbol(function, form)}{operands} is {got}, and should be {true}")
                worst = max(worst, error - allowance)
        return worst

    def measure(self, function: Function, form: Format, bound: Bound, cases: Sequence[Operands]) -> float:
        low, high = bound.intervals[form.index]
        cases = [case for case in cases if (low <= case[-1] < high) == bound.is_inside]
        if self.stride and form == SINGLE and function.parameters == function.results == "x":
            cases.append((worst_operand(self.runner, function, bound, self.stride),))
        return self.judge(function, form, bound, cases)

    def check(self, function: Function) -> None:
        for bound in function.bounds:
            cells = []
            for form in (SINGLE, DOUBLE):
                limit = bound.limits[form.index]
                if limit is None:
                    cells += ["", ""]
                    continue
                error = self.measure(function, form, bound, list(self.operands(function, form)))
                cells += [f"{limit:.2g}", f"{error:.1e}" if bound.is_absolute else f"{error:.2f}"]
            row(f"`{function.name}` {bound.where}", cells)

    def check_orders(self) -> None:
        """`jn` and `yn`, whose bounds depend on the order. Where CUDA gives none, a neighbouring one is applied."""
        absolute = Bound((2.2e-6, 5e-12), is_absolute=True)
        jn = Function("jn", oracles.bessel_j, [absolute], parameters="ix")
        yn = Function("yn", oracles.bessel_y, [absolute], parameters="ix")
        found: dict[str, list[str]] = {"`jn`, absolute": [], "`yn` from x = n up, absolute": [], "`yn` below": []}
        for form in (SINGLE, DOUBLE):
            random = Random(0)
            # mpmath is slow at these.
            orders = [random.choice((2, 3, 5, 10, 40, 128)) for _ in range(6 + self.samples // 10)]
            cases = [(n, form.step(n * 2 ** random.uniform(-4, 2), 0)) for n in orders]
            special = list(itertools.product((-1, 0, 1, 2, 3), (0.0, -0.0, -1.5, math.inf, math.nan)))
            of_j = self.judge(jn, form, absolute, cases + special)
            of_y = self.judge(yn, form, absolute, special + [(n, x) for n, x in cases if x >= n])
            below = [(n, x, math.ceil(2 + 2.5 * n)) for n, x in cases if x < n]
            share = max(self.judge(yn, form, Bound((ulps, ulps)), [(n, x)]) / ulps for n, x, ulps in below)
            limit = f"{absolute.limits[form.index]:g}"
            measured = [[limit, f"{of_j:.1e}"], [limit, f"{of_y:.1e}"], ["2 + 2.5n", f"{share:.2f} of that"]]
            for cells, more in zip(found.values(), measured):
                cells += more
        for name, cells in found.items():
            row(name, cells)


def row(name: str, cells: list[str]) -> None:
    print(f"| {' | '.join([name.strip(), *cells])} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of ptxvk-math-runner")
    parser.add_argument("names", nargs="*", help="the functions to check, if not all")
    parser.add_argument("--samples", type=int, default=100, help="random operands for each function and format")
    parser.add_argument("--stride", type=int, help="sweep every so many f32 operands")
    arguments = parser.parse_intermixed_args()

    functions = oracles.ELEMENTARY + oracles.SPECIAL + oracles.FAST + oracles.EXACT
    if unknown := set(arguments.names) - {function.name for function in functions} - {"jn", "yn"}:
        parser.error(f"the table of errors has no row for {', '.join(sorted(unknown))}")

    runner = Runner(arguments.program)
    checker = Checker(runner, arguments.samples, arguments.stride)
    for function in functions:
        if function.name in (arguments.names or [function.name]):
            checker.check(function)
    if not arguments.names or {"jn", "yn"} & set(arguments.names):
        checker.check_orders()
    if not arguments.names:
        checker.failures += definitions.failures(runner)
        checker.failures += (f"there is no oracle for {name}" for name in sorted(runner.uncalled))
    if checker.failures:
        sys.exit("\n".join(checker.failures))


if __name__ == "__main__":
    main()
