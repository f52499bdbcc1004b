"""Triton's tensor descriptors for sm_90 against NumPy, made by the host and by kernels."""

import numpy as np
import triton
import triton.language as tl
from arrays import DeviceArray, start
from triton.tools.tensor_descriptor import TensorDescriptor

rng = np.random.default_rng(9)


def whole_numbers(dtype: type, *shape: int) -> np.ndarray:
    return rng.integers(-3, 4, shape).astype(dtype)


def describe(array: DeviceArray, block: list[int], width: int | None = None) -> TensorDescriptor:
    """With a width, the rest of each row is padding."""
    strides = [int(np.prod(array.shape[axis + 1 :])) for axis in range(len(block))]
    return TensorDescriptor(array, [*array.shape[:-1], width or array.shape[-1]], strides, block)


@triton.jit
def transpose(source, target):
    y, x = tl.program_id(0) * source.block_shape[0], tl.program_id(1) * source.block_shape[1]
    target.store([x, y], source.load([y, x]).T)


@triton.jit
def sum_planes(source, target, planes):
    y = tl.program_id(0) * source.block_shape[1]
    total = tl.zeros(target.block_shape, target.dtype)
    for plane in tl.range(0, planes, source.block_shape[0], num_stages=3):
        total += tl.sum(source.load([plane, y, 0]).to(target.dtype), 0)
    target.store([y, 0], total)


@triton.jit
def fold(source, target, height, width, OP: tl.constexpr, H: tl.constexpr, W: tl.constexpr):
    reader = tl.make_tensor_descriptor(source, [height, width], [width, 1], [H, W])
    writer = tl.make_tensor_descriptor(target, [H, width], [width, 1], [H, W])
    tile = reader.load([tl.program_id(0) * H, 0])
    if OP == "add":
        writer.atomic_add([0, 0], tile)
    else:
        writer.atomic_max([0, 0], tile)


@triton.jit
def pad_with_nan(source, target, height, width, H: tl.constexpr, W: tl.constexpr):
    reader = tl.make_tensor_descriptor(source, [height, width], [W, 1], [H, W], padding_option="nan")
    tl.store(target + tl.arange(0, H)[:, None] * W + tl.arange(0, W)[None, :], reader.load([-2, 0]))


@triton.jit
def reverse_blocks(source, target):
    size: tl.constexpr = source.block_shape[0]
    target.store([(tl.num_programs(0) - 1 - tl.program_id(0)) * size], source.load([tl.program_id(0) * size]))


start()
triton.set_allocator(lambda size, _alignment, _stream: DeviceArray(np.zeros(size, np.uint8)))

# Rows of 32, 128 and 256 bytes, of which the last take several copies.
for dtype, block, warps in ((np.int8, [32, 32], 2), (np.float16, [16, 64], 4), (np.float64, [8, 32], 1)):
    x = whole_numbers(dtype, 48, 80)
    out = DeviceArray(np.full((80, 48), 9, dtype))
    grid = triton.cdiv(48, block[0]), triton.cdiv(80, block[1])
    transpose[grid](describe(DeviceArray(x), block, 75), describe(out, block[::-1], 45), num_warps=warps)
    expected = np.full((80, 48), 9, dtype)
    expected[:, :45] = np.where(np.arange(80) < 75, x, 0).T[:, :45]
    np.testing.assert_array_equal(out.numpy(), expected)

x = whole_numbers(np.int16, 11, 20, 24)
out = DeviceArray(np.zeros((20, 24), np.int32))
sum_planes[(3,)](describe(DeviceArray(x), [2, 8, 32]), describe(out, [8, 32]), 11)
np.testing.assert_array_equal(out.numpy(), x.sum(0))

for dtype, op, join in ((np.float32, "add", np.sum), (np.float16, "add", np.sum), (np.int32, "max", np.max)):
    x = whole_numbers(dtype, 5, 8, 24)
    out = DeviceArray(x[0])
    fold[(4,)](DeviceArray(x[1:]), out, 32, 24, OP=op, H=8, W=32)
    np.testing.assert_array_equal(out.numpy(), join(x, 0))

x = whole_numbers(np.float32, 4, 16)
out = DeviceArray(np.zeros((8, 16), np.float32))
pad_with_nan[(1,)](DeviceArray(x), out, 4, 13, H=8, W=16)
np.testing.assert_array_equal(out.numpy(), np.pad(x[:, :13], ((2, 2), (0, 3)), constant_values=np.nan))

x = np.arange(1536, dtype=np.uint32)
out = DeviceArray(0 * x)
reverse_blocks[(3,)](describe(DeviceArray(x), [512]), describe(out, [512]))
np.testing.assert_array_equal(out.numpy(), x.reshape(3, -1)[::-1].ravel())
print("ok")
