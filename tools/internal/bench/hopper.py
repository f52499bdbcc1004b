"""Times one Triton matmul as it is compiled for sm_90 and for sm_80; see docs/hopper.md."""

import time

import numpy as np
import triton
import triton.language as tl
from arrays import DeviceArray, call, driver, start

SIDE = 256
REPETITIONS = 7
# Rows, columns and depth.
TILES = [(64, 64, 32), (128, 64, 32)]


@triton.jit
def matmul(a, b, out, side, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr) -> None:
    m = tl.program_id(0) * M + tl.arange(0, M)[:, None]
    n = tl.program_id(1) * N + tl.arange(0, N)[None, :]
    k = tl.arange(0, K)
    total = tl.zeros((M, N), tl.float32)
    for first in range(0, side, K):
        left = tl.load(a + m * side + first + k[None, :])
        total = tl.dot(left, tl.load(b + (first + k[:, None]) * side + n), total)
    tl.store(out + m * side + n, total)


def seconds(tile: tuple[int, int, int], architecture: int) -> float:
    a, b = np.random.default_rng(1).integers(-3, 4, (2, SIDE, SIDE)).astype(np.float32)
    arrays = DeviceArray(a.astype(np.float16)), DeviceArray(b.astype(np.float16)), DeviceArray(0 * a)
    began = time.perf_counter()
    kernel = matmul[SIDE // tile[0], SIDE // tile[1]](*arrays, SIDE, *tile, num_stages=2, arch=f"sm{architecture}")
    call(driver.cuCtxSynchronize)
    taken = time.perf_counter() - began
    assert ("wgmma" in kernel.asm["ptx"]) == (architecture == 90)
    np.testing.assert_array_equal(arrays[2].numpy(), a @ b)
    return taken


start()
for tile in TILES:
    hopper, ampere = np.min([[seconds(tile, 90), seconds(tile, 80)] for _ in range(REPETITIONS)], axis=0)
    print(f"tiles of {tile}: {hopper / ampere:.2f} ({1000 * hopper:.1f} ms over {1000 * ampere:.1f})")
