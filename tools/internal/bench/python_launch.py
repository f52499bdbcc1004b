"""The time of an empty launch from Python, over that of the same from Rust. It takes the path of `ptxvk-bench`."""

import subprocess
import sys
import timeit
from pathlib import Path

import numpy as np
import ptxvk

LAUNCHES, ROUNDS, TURNS = 1000, 15, 3

device = ptxvk.Device()
module = device.load(Path(__file__).parent / "kernels/kernels.ptx")
x = device.zeros(4, np.float32)


def batch() -> None:
    for _ in range(LAUNCHES):
        module["saxpy"][1, 64](x, x, x, 0, 0)
    device.synchronize()


python, rust = [], []
for _ in range(TURNS):
    python.append(min(timeit.repeat(batch, number=1, repeat=ROUNDS)) / LAUNCHES)
    rust.append(float(subprocess.check_output([sys.argv[1], "--launch"])))
print(f"on {device.name}: {1e6 * min(python):.2f} us from Python, {1e6 * min(rust):.2f} us from Rust")
print(f"ratio {min(python) / min(rust):.2f}")
