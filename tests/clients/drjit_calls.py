"""Dr.Jit's symbolic control flow: indirect calls through its table of functions, loops, and gradients through a call."""

import drjit as dr
import numpy as np
from drjit.cuda.ad import Float, UInt32

COUNT = 1000

assert dr.has_backend(dr.JitBackend.CUDA), "the CUDA back end is off"
generator = np.random.default_rng(7)
values = generator.uniform(0.5, 2, COUNT).astype(np.float32)
choices = generator.integers(0, 3, COUNT, dtype=np.uint32)


def shade(index: UInt32, x: Float) -> Float:
    """Each lane calls the function that its index names."""
    targets = [lambda x: 2 * x + 1, lambda x: x * x, lambda x: dr.sqrt(x) - x]
    return dr.switch(index, targets, x)


x = Float(values)
dr.enable_grad(x)
y = shade(UInt32(choices), x)
expected = np.choose(choices, [2 * values + 1, values * values, np.sqrt(values) - values])
np.testing.assert_allclose(y.numpy(), expected, rtol=1e-5, atol=1e-6)

dr.backward(y)
slopes = np.choose(choices, [np.full(COUNT, 2), 2 * values, 0.5 / np.sqrt(values) - 1])
np.testing.assert_allclose(dr.grad(x).numpy(), slopes, rtol=1e-5, atol=1e-6)


def collatz_step(n: UInt32, steps: UInt32) -> tuple[UInt32, UInt32]:
    return dr.switch(n & 1, [lambda n: n >> 1, lambda n: 3 * n + 1], n), steps + 1


def collatz_length(n: int) -> int:
    return 0 if n == 1 else 1 + collatz_length(3 * n + 1 if n % 2 else n // 2)


# A call within a loop whose length differs from lane to lane.
start = (dr.arange(UInt32, COUNT) + 1, dr.zeros(UInt32, COUNT))
_, steps = dr.while_loop(start, lambda n, steps: n != 1, collatz_step)
np.testing.assert_array_equal(steps.numpy(), [collatz_length(n) for n in range(1, COUNT + 1)])

histogram = dr.zeros(UInt32, 3)
dr.scatter_add(histogram, 1, UInt32(choices))
np.testing.assert_array_equal(histogram.numpy(), np.bincount(choices))
np.testing.assert_array_equal(dr.cumsum(UInt32(choices)).numpy(), np.cumsum(choices))
print("ok")
