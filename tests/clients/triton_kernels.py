"""Triton kernels of many kinds against NumPy. Prints a hash of all results, which is the same on every device."""

import hashlib

import numpy as np
import triton
import triton.language as tl
from arrays import DeviceArray, start

rng, digest = np.random.default_rng(3), hashlib.sha256()


def check(kernel, grid, inputs, expected, *scalars, tolerance=0, **constants):
    out = DeviceArray(np.zeros_like(expected))
    kernel[grid](*map(DeviceArray, inputs), out, *scalars, **constants)
    np.testing.assert_allclose(out.numpy(), expected, rtol=tolerance, atol=tolerance, err_msg=kernel.__name__)
    digest.update(out.numpy().tobytes())


def normal(*shape, dtype=np.float32):
    return rng.standard_normal(shape).astype(dtype)


@triton.jit
def row(width, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    return tl.program_id(0) * width + column, column < width


@triton.jit
def layer_norm(x, out, width, BLOCK: tl.constexpr):
    at, live = row(width, BLOCK)
    v = tl.load(x + at, mask=live, other=0).to(tl.float32)
    centred = tl.where(live, v - tl.sum(v) / width, 0)
    variance = tl.sum(centred * centred) / width + 1e-5
    scale = tl.inline_asm_elementwise("rsqrt.approx.f32 $0, $1;", "=f,f", [variance], tl.float32, True, 1)
    tl.store(out + at, centred * scale, mask=live)


@triton.jit
def softmax_backward(y, dy, out, width, BLOCK: tl.constexpr):
    at, live = row(width, BLOCK)
    p, g = tl.load(y + at, mask=live, other=0), tl.load(dy + at, mask=live, other=0)
    tl.store(out + at, p * (g - tl.sum(p * g)), mask=live)


@triton.jit
def later(a1, b1, a2, b2):
    return a1 * a2, b1 * a2 + b2


@triton.jit
def per_row(x, out, width, OP: tl.constexpr, BLOCK: tl.constexpr):
    at, live = row(width, BLOCK)
    v = tl.load(x + at, mask=live, other=0)
    if OP == "cumsum":
        v = tl.cumsum(v, 0)
    elif OP == "reverse cumsum":
        v = tl.cumsum(v, 0, reverse=True)
    elif OP == "recurrence":
        _, v = tl.associative_scan((tl.full((BLOCK,), 3, v.dtype), v), 0, later)
    elif OP == "sort":
        v = tl.sort(v)
    elif OP == "flip":
        v = tl.flip(v, 0)
    elif OP == "argmax":
        v = tl.zeros_like(v) + tl.argmax(v, 0)
    elif OP == "xor":
        v = v ^ tl.xor_sum(v, 0)
    elif OP == "gather":
        v = tl.gather(v, v & (BLOCK - 1), 0)
    elif OP == "histogram":
        v = tl.histogram(v & (BLOCK - 1), BLOCK)
    tl.store(out + at, v, mask=live)


@triton.jit
def product(a, b, out, K, M: tl.constexpr, N: tl.constexpr, STEP: tl.constexpr, AS: tl.constexpr):
    m, n, k = tl.arange(0, M)[:, None], tl.arange(0, N)[None, :], tl.arange(0, STEP)
    total = tl.zeros((M, N), out.dtype.element_ty)
    for first in range(0, K, STEP):
        left, right = tl.load(a + m * K + first + k[None, :]), tl.load(b + (first + k[:, None]) * N + n)
        total = tl.dot(left.to(AS), right.to(AS), total, out_dtype=total.dtype)
    tl.store(out + m * N + n, total)


@triton.jit
def convolve(x, taps, out, width, TAPS: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    for tap in range(TAPS):
        total += tl.load(x + at + tap, mask=at < width) * tl.load(taps + tap)
    tl.store(out + at, total, mask=at < width)


@triton.jit
def transpose(x, out, M: tl.constexpr, N: tl.constexpr):
    m, n = tl.arange(0, M), tl.arange(0, N)
    tl.store(out + n[:, None] * M + m[None, :], tl.trans(tl.load(x + m[:, None] * N + n[None, :])))


@triton.jit
def scatter_add(index, values, out, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out + tl.load(index + at), tl.load(values + at))


@triton.jit
def locked_sum(x, lock, out, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(out + at, tl.load(out + at) + tl.load(x + tl.program_id(0) * BLOCK + at))
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


start()
for dtype, warps, tolerance in ((np.float32, 4, 1e-5), (np.float16, 1, 2e-3)):
    x = normal(5, 200, dtype=dtype)
    wide = x.astype(np.float64)
    normed = (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + 1e-5)
    check(layer_norm, (5,), [x], normed.astype(dtype), 200, tolerance=tolerance, BLOCK=256, num_warps=warps)
y, dy = normal(3, 700), normal(3, 700)
check(softmax_backward, (3,), [y, dy], y * (dy - (y * dy).sum(1, keepdims=True)), 700, tolerance=1e-4, BLOCK=1024)

x = rng.integers(-999, 999, (3, 256), dtype=np.int32)
powers = np.tril(np.cumprod([1] + [3] * 255, dtype=np.int32)[np.subtract.outer(range(256), range(256))])
for op, expected in {
    "cumsum": x.cumsum(1),
    "reverse cumsum": x[:, ::-1].cumsum(1)[:, ::-1],
    "recurrence": x @ powers.T,
    "sort": np.sort(x),
    "flip": x[:, ::-1],
    "argmax": 0 * x + x.argmax(1, keepdims=True),
    "xor": x ^ np.bitwise_xor.reduce(x, 1, keepdims=True),
    "gather": np.take_along_axis(x, x & 255, 1),
    "histogram": np.array([np.bincount(line & 255, minlength=256) for line in x]),
}.items():
    check(per_row, (3,), [x], expected.astype(np.int32), 256, OP=op, BLOCK=256)
check(per_row, (3,), [x.astype(np.int64) << 30], np.sort(x).astype(np.int64) << 30, 256, OP="sort", BLOCK=256)
check(per_row, (3,), [x / 8], (x / 8).cumsum(1), 256, OP="cumsum", BLOCK=256)

for stored, cast, total in (
    (np.float16, tl.float16, np.float32),
    (np.float16, tl.float16, np.float16),
    (np.float32, tl.bfloat16, np.float32),
    (np.float32, tl.float32, np.float32),
    (np.int8, tl.int8, np.int32),
):
    a, b = rng.integers(-3, 4, (32, 128)), rng.integers(-3, 4, (128, 32))
    check(product, (1,), [a.astype(stored), b.astype(stored)], (a @ b).astype(total), 128, M=32, N=32, STEP=32, AS=cast)
a, b = normal(64, 96, dtype=np.float16), normal(96, 64, dtype=np.float16)
exact = a.astype(np.float32) @ b.astype(np.float32)
check(product, (1,), [a, b], exact, 96, tolerance=1e-4, M=64, N=64, STEP=32, AS=tl.float16)

x, taps = normal(1000), normal(7)
check(convolve, (8,), [x, taps], np.correlate(x, taps), 994, tolerance=1e-5, TAPS=7, BLOCK=128)
for dtype in (np.int8, np.float16, np.float64):
    x = rng.integers(-99, 99, (32, 64)).astype(dtype)
    check(transpose, (1,), [x], x.T.copy(), M=32, N=64)
index, values = rng.integers(0, 9, 512, dtype=np.int32), rng.integers(-4, 5, 512)
for dtype in (np.int32, np.float16, np.float32):
    check(scatter_add, (4,), [index, values.astype(dtype)], np.bincount(index, values).astype(dtype), BLOCK=128)
x = rng.integers(0, 99, (6, 128), dtype=np.int32)
check(locked_sum, (6,), [x, np.zeros(1, np.int32)], x.sum(0, dtype=np.int32), BLOCK=128)
print(digest.hexdigest())
print("ok")
