"""Softmax, layer normalisation, dropout and attention in Triton, with ptxvk's math library in place of libdevice."""

import math

import numpy as np
import triton
import triton.language as tl
from arrays import DeviceArray, start
from numpy.typing import DTypeLike, NDArray
from triton.language.extra import libdevice

rng = np.random.default_rng(11)


def normal(*shape: int, dtype: DTypeLike = np.float32) -> NDArray:
    return rng.standard_normal(shape).astype(dtype)


def zeros(*shape: int, dtype: DTypeLike = np.float32) -> DeviceArray:
    return DeviceArray(np.zeros(shape, dtype))


def expect(got: DeviceArray, expected: NDArray, tolerance: float) -> None:
    np.testing.assert_allclose(got.numpy(), expected, rtol=tolerance, atol=tolerance)


def calls(kernel: triton.compiler.CompiledKernel, *names: str) -> None:
    """Fails if the functions came from anywhere but ptxvk."""
    undefined = [line for line in kernel.asm["ptx"].splitlines() if line.startswith(".extern .func")]
    for name in names:
        assert any(line.endswith(f"__nv_{name}") for line in undefined), f"{name} is not among {undefined}"


def log_sum_exp(x: NDArray) -> NDArray:
    return np.logaddexp.reduce(x.astype(np.float64), axis=-1, keepdims=True)


@triton.jit
def softmax(x, shares, logs, height, width, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    live = column < width
    for row in tl.range(tl.program_id(0), height, tl.num_programs(0)):
        at = row * width + column
        values = tl.load(x + at, mask=live, other=-float("inf"))
        shifted = values - tl.max(values, 0)
        powers = libdevice.exp(shifted)
        total = tl.sum(powers, 0)
        tl.store(shares + at, powers / total, mask=live)
        tl.store(logs + at, shifted - tl.log(total), mask=live)


def check_softmax(dtype: DTypeLike, suffix: str, tolerance: float) -> None:
    x = 8 * normal(7, 781, dtype=dtype)
    shares, logs = zeros(7, 781, dtype=dtype), zeros(7, 781, dtype=dtype)
    calls(softmax[(3,)](DeviceArray(x), shares, logs, 7, 781, BLOCK=1024), "exp" + suffix, "log" + suffix)
    np.testing.assert_allclose(shares.numpy(), np.exp(x - log_sum_exp(x)), rtol=tolerance)
    expect(logs, x - log_sum_exp(x), tolerance)


@triton.jit
def layer_norm(x, gain, bias, out, width, BLOCK: tl.constexpr):
    """With a GELU after it. A row may be longer than a block."""
    x += tl.program_id(0) * width
    out += tl.program_id(0) * width
    sums = tl.zeros((BLOCK,), tl.float32)
    squares = tl.zeros((BLOCK,), tl.float32)
    for first in range(0, width, BLOCK):
        column = first + tl.arange(0, BLOCK)
        values = tl.load(x + column, mask=column < width, other=0).to(tl.float32)
        sums += values
        squares += values * values
    mean = tl.sum(sums, 0) / width
    deviation = tl.sqrt(tl.sum(squares, 0) / width - mean * mean + 1e-5)
    for first in range(0, width, BLOCK):
        column = first + tl.arange(0, BLOCK)
        live = column < width
        normed = (tl.load(x + column, mask=live).to(tl.float32) - mean) / deviation
        y = normed * tl.load(gain + column, mask=live) + tl.load(bias + column, mask=live)
        tl.store(out + column, 0.5 * y * (1 + tl.erf(y * 0.5**0.5)), mask=live)


def check_layer_norm(dtype: DTypeLike, tolerance: float) -> None:
    x, gain, bias = normal(5, 600, dtype=dtype), normal(600), normal(600)
    out = zeros(5, 600, dtype=dtype)
    calls(layer_norm[(5,)](*map(DeviceArray, (x, gain, bias)), out, 600, BLOCK=256), "sqrtf", "erff")
    wide = x.astype(np.float64)
    y = (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + 1e-5) * gain + bias
    expect(out, 0.5 * y * (1 + np.vectorize(math.erf)(y * 0.5**0.5)), tolerance)


@triton.jit
def dropout(x, out, noise, count, share, seed, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = at < count
    is_kept = tl.rand(seed, at) > share
    tl.store(out + at, tl.where(is_kept, tl.load(x + at, mask=live) / (1 - share), 0), mask=live)
    tl.store(noise + at, tl.randn(seed + 1, at), mask=live)


def check_dropout() -> None:
    count = 10_000
    x = 1 + np.abs(normal(count))
    out, noise = zeros(count), zeros(count)
    calls(dropout[(triton.cdiv(count, 512),)](DeviceArray(x), out, noise, count, 0.25, 7, BLOCK=512), "logf", "cosf")
    is_kept = out.numpy() != 0
    expect(out, np.where(is_kept, x / 0.75, 0), 1e-6)
    # Each limit is about four standard errors.
    assert abs(is_kept.mean() - 0.75) < 0.02
    assert abs(noise.numpy().mean()) < 0.04 and abs(noise.numpy().std() - 1) < 0.03
    assert abs((np.abs(noise.numpy()) < 1).mean() - math.erf(0.5**0.5)) < 0.02


@triton.jit
def attention(q, k, v, out, log_sums, length, scale, CAUSAL: tl.constexpr, TILE: tl.constexpr, DEPTH: tl.constexpr):
    """The softmax is kept up to date as tiles of keys go by (Dao et al., 2022). Scores are in units of ln 2."""
    head = tl.program_id(1) * length
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    depth = tl.arange(0, DEPTH)[None, :]
    queries = tl.load(q + (head + rows[:, None]) * DEPTH + depth)
    greatest = tl.full((TILE,), -float("inf"), tl.float32)
    total = tl.zeros((TILE,), tl.float32)
    mixed = tl.zeros((TILE, DEPTH), tl.float32)
    for first in range(0, (tl.program_id(0) + 1) * TILE if CAUSAL else length, TILE):
        columns = first + tl.arange(0, TILE)
        at = (head + columns[:, None]) * DEPTH + depth
        scores = tl.dot(queries, tl.trans(tl.load(k + at))) * scale
        if CAUSAL:
            scores = tl.where(rows[:, None] >= columns[None, :], scores, -float("inf"))
        raised = tl.maximum(greatest, tl.max(scores, 1))
        weights = tl.exp2(scores - raised[:, None])
        decay = tl.exp2(greatest - raised)
        total = total * decay + tl.sum(weights, 1)
        mixed = tl.dot(weights.to(tl.float16), tl.load(v + at), mixed * decay[:, None])
        greatest = raised
    tl.store(out + (head + rows[:, None]) * DEPTH + depth, mixed / total[:, None])
    tl.store(log_sums + head + rows, greatest + tl.log2(total))


def check_attention(is_causal: bool) -> None:
    heads, length, depth = 2, 96, 32
    q, k, v = (normal(heads, length, depth, dtype=np.float16) for _ in range(3))
    out, log_sums = zeros(heads, length, depth, dtype=np.float16), zeros(heads, length, 1)
    scale = depth**-0.5
    arrays = (*map(DeviceArray, (q, k, v)), out, log_sums)
    kernel = attention[(length // 32, heads)](*arrays, length, scale / math.log(2), is_causal, 32, depth, num_warps=2)
    calls(kernel, "exp2f", "log2f")
    scores = q.astype(np.float64) @ k.transpose(0, 2, 1) * scale
    if is_causal:
        scores = np.where(np.tri(length, dtype=bool), scores, -np.inf)
    expect(out, np.exp(scores - log_sum_exp(scores)) @ v, 2e-3)
    expect(log_sums, log_sum_exp(scores) / math.log(2), 1e-5)


start()
check_softmax(np.float32, "f", 1e-5)
check_softmax(np.float64, "", 1e-13)
check_layer_norm(np.float32, 1e-5)
check_layer_norm(np.float16, 2e-3)
check_dropout()
check_attention(is_causal=False)
check_attention(is_causal=True)
print("ok")
