"""Triton's block-scaled products for sm_100 against NumPy."""

import numpy as np
import triton
import triton.language as tl
from arrays import DeviceArray, start
from numpy.typing import NDArray

rng = np.random.default_rng(23)
SIZES = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
# The codes of those, and the sign's bit.
CODES = {"e2m1": (np.arange(8), 8), "e4m3": (np.array([0, 0x30, 0x38, 0x3C, 0x40, 0x44, 0x48, 0x4C]), 0x80)}
ROWS, COLUMNS, DEPTH, STEP = 128, 128, 256, 128


def factor(name: str, lines: int, block: int) -> tuple[NDArray, DeviceArray, DeviceArray]:
    """Its values, its codes and its scale factors. Those are ue8m0 for blocks of 32, and e4m3 for blocks of 16."""
    sizes, is_negative = rng.integers(0, 8, (lines, DEPTH)), rng.integers(0, 2, (lines, DEPTH))
    codes = (CODES[name][0][sizes] | is_negative * CODES[name][1]).astype(np.uint8)
    if name == "e2m1":
        codes = codes[:, ::2] | codes[:, 1::2] << 4
    exponents = rng.integers(-2, 2, (lines, DEPTH // block))
    values = SIZES[sizes] * (1 - 2 * is_negative) * 2.0 ** exponents.repeat(block, 1)
    if block == 32:
        return values, DeviceArray(codes), DeviceArray((127 + exponents).astype(np.uint8))
    return values, DeviceArray(codes), DeviceArray((7 + exponents << 3).astype(np.uint8), tl.float8e4nv)


@triton.jit
def tile(start, step, LINES: tl.constexpr, WIDTH: tl.constexpr, STEPS: tl.constexpr):
    return tl.load(start + (tl.arange(0, LINES)[:, None] * STEPS + step) * WIDTH + tl.arange(0, WIDTH)[None, :])


@triton.jit
def product(a, a_scales, b, b_scales, out, A: tl.constexpr, B: tl.constexpr, BLOCK: tl.constexpr, SHAPE: tl.constexpr):
    M: tl.constexpr = SHAPE[0]
    N: tl.constexpr = SHAPE[1]
    K: tl.constexpr = SHAPE[2]
    STEPS: tl.constexpr = SHAPE[3]
    total = tl.zeros((M, N), tl.float32)
    for step in range(STEPS):
        left = tile(a, step, M, K // 2 if A == "e2m1" else K, STEPS)
        right = tile(b, step, N, K // 2 if B == "e2m1" else K, STEPS)
        left_scales = tile(a_scales, step, M, K // BLOCK, STEPS)
        right_scales = tile(b_scales, step, N, K // BLOCK, STEPS)
        total = tl.dot_scaled(left, left_scales, A, right.T, right_scales, B, total)
    tl.store(out + tl.arange(0, M)[:, None] * N + tl.arange(0, N)[None, :], total)


start()
for a_name, b_name, block, kind in (
    ("e2m1", "e2m1", 32, "kind::mxf4"),
    ("e2m1", "e2m1", 16, "kind::mxf4nvf4"),
    ("e4m3", "e2m1", 32, "kind::mxf8f6f4"),
):
    a, *left = factor(a_name, ROWS, block)
    b, *right = factor(b_name, COLUMNS, block)
    out = DeviceArray(np.zeros((ROWS, COLUMNS), np.float32))
    kernel = product[(1,)](*left, *right, out, a_name, b_name, block, (ROWS, COLUMNS, STEP, DEPTH // STEP))
    assert kind in kernel.asm["ptx"], f"there is no {kind}"
    np.testing.assert_array_equal(out.numpy(), a @ b.T, err_msg=kind)
print("ok")
