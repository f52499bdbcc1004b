"""Runs NVIDIA PTX on any Vulkan device, and tests it for portability.

device = ptxvk.Device()
module = device.load(pathlib.Path("saxpy.ptx"))
module["saxpy"][4, 256](1000, 2.0, x, y)
"""

from ._native import VERSION as __version__
from ._native import Array, Device, Event, Kernel, Launch, Module, Stream, Texture, Translation, devices, translate
from ._portability import Finding, Place, check, compare
from .errors import ArgumentError, DeviceError, Error, Fault, NotFound, OutOfMemory, PtxError

__all__ = [
    "ArgumentError",
    "Array",
    "Device",
    "DeviceError",
    "Error",
    "Event",
    "Fault",
    "Finding",
    "Kernel",
    "Launch",
    "Module",
    "NotFound",
    "OutOfMemory",
    "Place",
    "PtxError",
    "Stream",
    "Texture",
    "Translation",
    "__version__",
    "check",
    "compare",
    "devices",
    "translate",
]
