"""Triton's matrix products against NumPy: by `wgmma` under capability 9.0, and by `tcgen05` under 10.0."""

import numpy as np
import triton
import triton.language as tl
from arrays import DeviceArray, start
from numpy.typing import NDArray
from triton.tools.tensor_descriptor import TensorDescriptor

rng = np.random.default_rng(17)


def whole_numbers(*shape: int) -> NDArray:
    """Every type holds these, and their sums are exact."""
    return rng.integers(-3, 4, shape).astype(np.float32)


def on_device(x: NDArray, dtype: tl.dtype) -> DeviceArray:
    """bf16 is the upper half of an f32, and e5m2 of an f16."""
    stored = {
        tl.bfloat16: lambda: np.ascontiguousarray(x).view(np.uint16)[..., 1::2],
        tl.float8e5: lambda: np.ascontiguousarray(x, np.float16).view(np.uint8)[..., 1::2],
        tl.float16: lambda: x.astype(np.float16),
        tl.int8: lambda: x.astype(np.int8),
        tl.float32: lambda: x,
    }[dtype]()
    return DeviceArray(stored, dtype)


def expect(kernel: triton.compiler.CompiledKernel, out: DeviceArray, expected: NDArray, tolerance: float = 0) -> None:
    instruction = "wgmma.mma_async" if kernel.metadata.target.arch == 90 else "tcgen05.mma"
    assert instruction in kernel.asm["ptx"], f"{kernel.name} has no {instruction}"
    np.testing.assert_allclose(out.numpy(), expected, rtol=tolerance, atol=tolerance, err_msg=kernel.name)


@triton.jit
def strided(a, b, out, depth, a_row, a_k, b_k, b_column, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    m, n, k = tl.program_id(0) * M + tl.arange(0, M)[:, None], tl.arange(0, N)[None, :], tl.arange(0, K)
    total = tl.zeros((M, N), out.dtype.element_ty)
    for first in range(0, depth, K):
        left = tl.load(a + m * a_row + (first + k[None, :]) * a_k)
        right = tl.load(b + (first + k[:, None]) * b_k + n * b_column)
        total = tl.dot(left, right, total, out_dtype=total.dtype)
    tl.store(out + m * N + n, total)


@triton.jit
def described(a, b, out, depth, tiles):
    """Each program makes several tiles, through one pipeline."""
    M: tl.constexpr = a.block_shape[0]
    for tile in range(tl.program_id(0), tiles, tl.num_programs(0)):
        total = tl.zeros((M, b.block_shape[0]), tl.float32)
        for first in range(0, depth, a.block_shape[1]):
            total = tl.dot(a.load([tile * M, first]), b.load([0, first]).T, total)
        out.store([tile * M, 0], total)


@triton.jit
def specialised(a, b, out, depth, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    left = tl.make_tensor_descriptor(a, [M, depth], [depth, 1], [M, K])
    right = tl.make_tensor_descriptor(b, [depth, N], [N, 1], [K, N])
    result = tl.make_tensor_descriptor(out, [M, N], [N, 1], [M, N])
    total = tl.zeros((M, N), tl.float32)
    # For sm_90, Triton splits the rows between two groups of warps, and miscompiles a row that is a constant.
    row = tl.program_id(0) * M
    for first in tl.range(0, depth, K, warp_specialize=True):
        total = tl.dot(left.load([row, first]), right.load([first, 0]), total)
    result.store([row, 0], total)


@triton.jit
def attend(q, keys, values, out, length, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr):
    m, n, d = tl.arange(0, M)[:, None], tl.arange(0, N)[:, None], tl.arange(0, D)[None, :]
    queries = tl.load(q + m * D + d)
    top, mass, total = tl.full((M,), -1e30, tl.float32), tl.zeros((M,), tl.float32), tl.zeros((M, D), tl.float32)
    for first in range(0, length, N):
        scores = tl.dot(queries, tl.load(keys + (first + n) * D + d).T) / 16
        higher = tl.maximum(top, tl.max(scores, 1))
        weights, fade = tl.exp(scores - higher[:, None]), tl.exp(top - higher)
        total = tl.dot(weights.to(tl.float16), tl.load(values + (first + n) * D + d), total * fade[:, None])
        top, mass = higher, mass * fade + tl.sum(weights, 1)
    tl.store(out + m * D + d, total / mass[:, None])


start()
# The order of a factor is "C" if its rows are contiguous.
for dtype, sums, orders, (rows, columns, step), warps, stages in (
    (tl.float16, np.float32, "FC", (64, 16, 32), 4, 2),
    (tl.float16, np.float16, "CF", (128, 32, 16), 4, 1),
    (tl.bfloat16, np.float32, "FF", (128, 64, 32), 8, 3),
    (tl.float32, np.float32, "CF", (64, 32, 16), 4, 3),
    (tl.float8e5, np.float32, "CF", (64, 32, 64), 4, 2),
    (tl.int8, np.int32, "CF", (128, 16, 32), 4, 2),
):
    a, b = whole_numbers(2 * rows, 3 * step), whole_numbers(3 * step, columns)
    pairs = list(zip((a, b), orders))
    factors = [on_device(x if order == "C" else x.T, dtype) for x, order in pairs]
    strides = [stride for x, order in pairs for stride in ((x.shape[1], 1) if order == "C" else (1, x.shape[0]))]
    out = DeviceArray(np.zeros((2 * rows, columns), sums))
    kernel = strided[(2,)](*factors, out, 3 * step, *strides, rows, columns, step, num_warps=warps, num_stages=stages)
    expect(kernel, out, a @ b)

for blocks, rows, columns in ((1, 64, 32), (2, 256, 64), (2, 128, 128)):
    a, b = whole_numbers(3 * rows, 96), whole_numbers(columns, 96)
    out = DeviceArray(np.zeros((3 * rows, columns), np.float32))
    arrays = DeviceArray(a.astype(np.float16)), DeviceArray(b.astype(np.float16)), out
    boxes = [rows, 32], [columns, 32], [rows, columns]
    maps = [TensorDescriptor(x, list(x.shape), [x.shape[1], 1], box) for x, box in zip(arrays, boxes)]
    expect(described[(2,)](*maps, 96, 3, num_ctas=blocks, num_stages=2), out, a @ b.T)

triton.set_allocator(lambda size, _alignment, _stream: DeviceArray(np.zeros(size, np.uint8)))
a, b = whole_numbers(128, 160), whole_numbers(160, 32)
out = DeviceArray(np.zeros((128, 32), np.float32))
kernel = specialised[(1,)](on_device(a, tl.bfloat16), on_device(b, tl.bfloat16), out, 160, 128, 32, 32, num_stages=3)
assert "setmaxnreg" in kernel.asm["ptx"], "the warps have no roles"
expect(kernel, out, a @ b)

q, keys, values = (whole_numbers(count, 32) for count in (128, 96, 96))
out = DeviceArray(np.zeros_like(q))
kernel = attend[(1,)](*(on_device(x, tl.float16) for x in (q, keys, values)), out, 96, 128, 32, 32)
weights = np.exp(q @ keys.T / 16)
expect(kernel, out, weights / weights.sum(1, keepdims=True) @ values, 4e-3)
print("ok")
