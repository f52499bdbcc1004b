"""Runs the `saxpy.ptx` of the working folder."""

import numpy as np

import ptxvk

x = np.arange(1000, dtype=np.float32)
y = np.ones_like(x)
device = ptxvk.Device()
device.load("saxpy.ptx")["saxpy"][4, 256](1000, 2.0, x, y)
np.testing.assert_array_equal(y, 2 * x + 1)
print(f"saxpy is right on {device.name}")
