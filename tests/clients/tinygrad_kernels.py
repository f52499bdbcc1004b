"""tinygrad's operations and its JIT against NumPy. Prints a hash of all results, which is the same on every device."""

import hashlib

import numpy as np
from tinygrad import Tensor, TinyJit, dtypes

rng, digest = np.random.default_rng(5), hashlib.sha256()


def check(name, got, expected, tolerance=1e-5):
    np.testing.assert_allclose(got.numpy(), expected, rtol=tolerance, atol=tolerance, err_msg=name)
    digest.update(got.numpy().tobytes())


x, image, filters = (rng.standard_normal(shape, dtype=np.float32) for shape in ((9, 70), (1, 3, 12, 12), (4, 3, 3, 3)))
numbers = rng.integers(-50, 50, (16, 32), dtype=np.int32)
windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3), (2, 3))
centred = x - x.mean(1, keepdims=True)

check("layer norm", Tensor(x).layernorm(), centred / np.sqrt(x.var(1, keepdims=True) + 1e-5))
check("scan", Tensor(x).cumsum(1), x.cumsum(1))
check("sort", Tensor(x[0, :16].copy()).sort()[0], np.sort(x[0, :16]))
check("argmax", Tensor(x).argmax(1), x.argmax(1))
check("gather", Tensor(x)[Tensor([8, 0, 3])], x[[8, 0, 3]])
check("functions", Tensor(x).sin() + Tensor(x).tanh() * Tensor(x).exp(), np.sin(x) + np.tanh(x) * np.exp(x), 1e-4)
check("convolution", Tensor(image).conv2d(Tensor(filters)), np.einsum("nchwij,ocij->nohw", windows, filters))
check("pooling", Tensor(image).max_pool2d(3, stride=1), windows.max((4, 5)))
check("division", Tensor(numbers) // 7 + Tensor(numbers).cast(dtypes.int64) % 5, numbers // 7 + numbers % 5)
check("integer product", Tensor(numbers) @ Tensor(numbers).T, numbers @ numbers.T)
halves = Tensor(numbers).half()
check("half product", halves.matmul(halves.T, dtype=dtypes.float), numbers @ numbers.T)

weights = Tensor(filters)
Tensor(image).conv2d(weights).square().sum().backward()
outputs = np.einsum("nchwij,ocij->nohw", windows, filters)
check("backward", weights.grad, np.einsum("nchwij,nohw->ocij", windows, 2 * outputs), 1e-3)


@TinyJit
def step(state):
    return ((state @ state.T).realize().sum(1, keepdim=True) % 7 + state).realize()


for seed in range(5):
    state = numbers + seed
    check("jit", step(Tensor(state).realize()), (state @ state.T).sum(1, keepdims=True) % 7 + state)
print(digest.hexdigest())
print("ok")
