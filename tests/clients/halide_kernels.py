"""Halide pipelines with atomics, warp shuffles, vectors and a scan, against NumPy."""

import halide as hl
import numpy as np

pixels = np.random.default_rng(9).integers(0, 256, (32, 64), dtype=np.uint8)
source = hl.Buffer(pixels)
source.set_host_dirty()
x, y, bx, by, tx, ty = (hl.Var(name) for name in ("x", "y", "bx", "by", "tx", "ty"))


def check(function, sizes, expected):
    result = function.realize(sizes, hl.Target("host-cuda-cuda_capability_80"))
    result.copy_to_host()
    np.testing.assert_array_equal(np.asarray(result), expected)


counts, everywhere = hl.Func("counts"), hl.RDom([(0, 64), (0, 32)])
counts[x] = 0
counts[hl.i32(source[everywhere.x, everywhere.y])] += 1
counts.gpu_tile(x, bx, tx, 32).update().atomic().gpu_blocks(everywhere.y).gpu_threads(everywhere.x)
check(counts, [256], np.bincount(pixels.ravel(), minlength=256))

scan, down = hl.Func("scan"), hl.RDom([(1, 31)])
scan[x, y] = hl.u16(source[x, y])
scan[x, down] += scan[x, down - 1]
scan.gpu_tile(x, y, bx, by, tx, ty, 8, 8).update().gpu_tile(x, bx, tx, 16)
check(scan, [64, 32], pixels.cumsum(0))

squared, turned = hl.Func("squared"), hl.Func("turned")
squared[x, y] = hl.i32(source[x, y]) * hl.i32(source[x, y])
turned[x, y] = squared[x, y] - squared[31 - x, y]
turned.bound(x, 0, 32).gpu_blocks(y).gpu_lanes(x)
squared.compute_at(turned, y).store_in(hl.MemoryType.Register).gpu_lanes(x)
squares = pixels[:, :32].astype(int) ** 2
check(turned, [32, 32], squares - squares[:, ::-1])

halves = hl.Func("halves")
halves[x, y] = hl.f32(hl.cast(hl.Float(16), source[x, y]) * hl.cast(hl.Float(16), 0.375))
halves.vectorize(x, 4).gpu_tile(x, y, bx, by, tx, ty, 8, 4)
check(halves, [64, 32], pixels * 0.375)
print("ok")
