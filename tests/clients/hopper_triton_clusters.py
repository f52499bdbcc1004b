"""Triton kernels that spread a program over a cluster of blocks, against NumPy."""

import numpy as np
import triton
import triton.language as tl
from arrays import DeviceArray, start
from numpy.typing import NDArray

rng = np.random.default_rng(5)


def check(
    kernel: triton.JITFunction,
    programs: int,
    inputs: list[NDArray],
    expected: NDArray,
    *scalars: int,
    tolerance: float = 0,
    **constants: int,
) -> None:
    out = DeviceArray(np.zeros_like(expected))
    kernel[(programs,)](*map(DeviceArray, inputs), out, *scalars, **constants)
    name = f"{kernel.__name__} with {constants}"
    np.testing.assert_allclose(out.numpy(), expected, rtol=tolerance, atol=tolerance, err_msg=name)


@triton.jit
def softmax(x, out, width, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + column
    v = tl.load(x + at, mask=column < width, other=-float("inf"))
    powers = tl.exp(v - tl.max(v))
    tl.store(out + at, powers / tl.sum(powers), mask=column < width)


@triton.jit
def running_argmax(x, out, rows, BLOCK: tl.constexpr):
    """Each program takes another number of rows."""
    total = 0
    for row in range(tl.program_id(0), rows):
        total += tl.argmax(tl.load(x + row * BLOCK + tl.arange(0, BLOCK)), 0)
    tl.store(out + tl.program_id(0), total)


@triton.jit
def centre(x, out, M: tl.constexpr, N: tl.constexpr):
    at = tl.arange(0, M)[:, None] * N + tl.arange(0, N)[None, :]
    v = tl.load(x + at)
    tl.store(out + at, v - tl.sum(v, 0)[None, :] - tl.sum(v, 1)[:, None])


@triton.jit
def transpose(x, out, M: tl.constexpr, N: tl.constexpr):
    m, n = tl.arange(0, M), tl.arange(0, N)
    tl.store(out + n[:, None] * M + m[None, :], tl.trans(tl.load(x + m[:, None] * N + n[None, :])))


@triton.jit
def ticket(counter, out, BLOCK: tl.constexpr):
    """One block draws it, and the others read it from there."""
    number = tl.atomic_add(counter, 1)
    tl.store(out + number * BLOCK + tl.arange(0, BLOCK), number)


@triton.jit
def product(a, b, out, depth, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    """Each row loses its largest element, which the blocks must find together if they split the columns."""
    m, n, k = tl.arange(0, M)[:, None], tl.arange(0, N)[None, :], tl.arange(0, K)
    total = tl.zeros((M, N), tl.float32)
    for first in range(0, depth, K):
        left = tl.load(a + m * depth + first + k[None, :])
        total = tl.dot(left, tl.load(b + (first + k[:, None]) * N + n), total)
    tl.store(out + m * N + n, total - tl.max(total, 1)[:, None])


start()
for blocks, warps in ((2, 4), (4, 1), (8, 4)):
    x = rng.standard_normal((3, 4000)).astype(np.float32)
    shares = np.exp(x) / np.exp(x).sum(1, keepdims=True)
    check(softmax, 3, [x], shares, 4000, tolerance=1e-7, BLOCK=4096, num_ctas=blocks, num_warps=warps)

numbers = rng.integers(-999, 999, (4, 1024), dtype=np.int32)
sums = numbers.argmax(1)[::-1].cumsum(dtype=np.int32)[::-1].copy()
check(running_argmax, 4, [numbers], sums, 4, BLOCK=1024, num_ctas=2)
tile = numbers.reshape(64, 64)
centred = tile - tile.sum(0, dtype=np.int32) - tile.sum(1, dtype=np.int32, keepdims=True)
check(centre, 1, [tile], centred, M=64, N=64, num_ctas=4, num_warps=2)
halves = tile.astype(np.float16)
check(transpose, 1, [halves], halves.T.copy(), M=64, N=64, num_ctas=4)
check(ticket, 5, [np.zeros(1, np.int32)], np.arange(5, dtype=np.int32).repeat(512), BLOCK=512, num_ctas=2)

for rows, columns, blocks in ((128, 32, 2), (64, 128, 2), (128, 128, 4)):
    a = rng.integers(-3, 4, (rows, 64)).astype(np.float16)
    b = rng.integers(-3, 4, (64, columns)).astype(np.float16)
    exact = a.astype(np.float32) @ b.astype(np.float32)
    check(product, 1, [a, b], exact - exact.max(1, keepdims=True), 64, M=rows, N=columns, K=32, num_ctas=blocks)
print("ok")
