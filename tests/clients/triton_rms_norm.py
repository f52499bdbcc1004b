"""RMS normalisation with Triton, without PyTorch."""
import numpy as np
import triton
import triton.language as tl
from arrays import DeviceArray, start


@triton.jit
def rms_norm(rows, gain, out, width, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    live = column < width
    at = tl.program_id(0) * width + column
    row = tl.load(rows + at, mask=live, other=0.0)
    mean_square = tl.sum(row * row, axis=0) / width
    scale = tl.rsqrt(mean_square)
    tl.store(out + at, row * scale * tl.load(gain + column, mask=live), mask=live)


start()

rng = np.random.default_rng(6)
rows = rng.standard_normal((9, 300), dtype=np.float32)
gain = rng.uniform(0.5, 2, 300).astype(np.float32)
out = DeviceArray(np.zeros_like(rows))
rms_norm[(9,)](DeviceArray(rows), DeviceArray(gain), out, 300, BLOCK=512)

exact = rows.astype(np.float64)
np.testing.assert_allclose(out.numpy(), exact / np.sqrt((exact**2).mean(axis=1, keepdims=True)) * gain, rtol=1e-6)
print("ok")
