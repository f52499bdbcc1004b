"""Projects and reconstructs a phantom with ASTRA's CUDA algorithms, checked against its CPU projector and NumPy.

usage: astra_tomography.py [JOB...]      the last line is `ok` if all agree
"""
import sys

import astra
import numpy as np

SIDE, DETECTORS, ROUNDS = 64, 96, 20
ANGLES = np.linspace(0, np.pi, 60, endpoint=False)

y, x = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]
blobs = np.exp(-((x - 0.2) ** 2 + y**2) * 12) + 0.5 * np.exp(-((x + 0.3) ** 2 + (y - 0.3) ** 2) * 40)
phantom = blobs.astype(np.float32)
volume = astra.create_vol_geom(SIDE, SIDE)
rays = astra.create_proj_geom("parallel", 1, DETECTORS, ANGLES)
cpu, gpu = (astra.create_projector(kind, rays, volume) for kind in ("linear", "cuda"))
sinogram = astra.create_sino(phantom, cpu)[1]


def check(found: np.ndarray, expected: np.ndarray) -> float:
    """Textures interpolate with 8 fraction bits."""
    error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
    assert error < 1e-3, error
    return error


def project(image: np.ndarray) -> np.ndarray:
    return astra.create_sino(image.astype(np.float32), cpu)[1]


def smear(data: np.ndarray) -> np.ndarray:
    """Back projection pixel by pixel, as on the GPU. ASTRA's CPU code goes ray by ray, and differs by 1%."""
    down, right = np.indices((SIDE, SIDE)) - (SIDE - 1) / 2
    places = np.arange(DETECTORS) - (DETECTORS - 1) / 2
    return sum(np.interp(right * np.cos(a) - down * np.sin(a), places, row) for a, row in zip(ANGLES, data))


def forward() -> float:
    return check(astra.create_sino(phantom, gpu)[1], sinogram)


def backward() -> float:
    return check(astra.create_backprojection(sinogram, gpu)[1], smear(sinogram))


def sirt() -> float:
    result, data = astra.data2d.create("-vol", volume), astra.data2d.create("-sino", rays, sinogram)
    settings = {"type": "SIRT_CUDA", "ProjectionDataId": data, "ReconstructionDataId": result}
    astra.algorithm.run(astra.algorithm.create(settings), ROUNDS)
    image, lengths = np.zeros_like(phantom), project(np.ones_like(phantom))
    weights = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 1e-6)
    for _ in range(ROUNDS):
        image += smear(weights * (sinogram - project(image))) / len(ANGLES)
    return check(astra.data2d.get(result), image)


def forward3d() -> float:
    weights = np.arange(1, 5, dtype=np.float32)[:, None, None]
    beams = astra.create_proj_geom("parallel3d", 1, 1, len(weights), DETECTORS, ANGLES)
    slices = astra.create_vol_geom(SIDE, SIDE, len(weights))
    found = astra.create_sino3d_gpu(weights * phantom[::-1], beams, slices)[1]  # In 3D, rows count upwards.
    return check(found, weights * sinogram)


assert astra.use_cuda()
JOBS = {job.__name__: job for job in (forward, backward, sirt, forward3d)}
for name in sys.argv[1:] or JOBS:
    print(f"{name} agrees to {JOBS[name]():.1e}", flush=True)
print("ok")
