"""What the compiled part needs of NumPy. On a device, an array is dense, in C order and little-endian."""

import io
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .errors import ArgumentError

Array = NDArray[Any]

# Ours for each of NumPy's kinds, as in `s32` and `i4`.
LETTERS = {"u": "u", "i": "s", "f": "f"}


class Layout(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    nbytes: int


def on_device(dtype: DTypeLike) -> np.dtype[Any]:
    dtype = np.dtype(dtype)
    if dtype.hasobject or dtype.kind in "TU":
        raise ArgumentError(f"a device cannot hold elements of type `{dtype}`")
    return dtype.newbyteorder("<")


def layout(shape: int | Sequence[int], dtype: DTypeLike) -> Layout:
    sizes = tuple(map(operator.index, shape if isinstance(shape, Sequence) else [shape]))
    if any(size < 0 for size in sizes):
        raise ArgumentError(f"{sizes} is not a shape")
    dtype = on_device(dtype)
    return Layout(sizes, dtype, math.prod(sizes) * dtype.itemsize)


def shape_for(nbytes: int, dtype: DTypeLike) -> tuple[int]:
    itemsize = on_device(dtype).itemsize
    if itemsize == 0 or nbytes % itemsize != 0:
        raise ArgumentError(f"{nbytes} bytes are no whole number of `{np.dtype(dtype)}`")
    return (nbytes // itemsize,)


def element_name(dtype: np.dtype[Any]) -> str:
    return f"{LETTERS[dtype.kind]}{8 * dtype.itemsize}" if dtype.kind in LETTERS else str(dtype)


def dtype_of(element: str) -> np.dtype[Any]:
    kind = next(kind for kind, letter in LETTERS.items() if letter == element[0])
    return np.dtype(f"{kind}{int(element[1:]) // 8}")


def packed(array: Array) -> bytes:
    return np.asarray(array, on_device(array.dtype)).tobytes()


def unpacked(data: bytes, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    return np.ndarray(shape, on_device(dtype), bytearray(data))


def filled(values: ArrayLike, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    array = np.zeros(shape, dtype)
    array[...] = values
    return array


def as_npy(array: Array) -> tuple[bytes, bool]:
    """The bytes of its file, and whether it holds floats."""
    array = np.asarray(array, on_device(array.dtype))
    if array.dtype.kind == "V":
        array = np.frombuffer(array.tobytes(), np.uint8)
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue(), array.dtype.kind in "fc"


def plain_number(value: object) -> int | float | None:
    if isinstance(value, np.integer | np.bool_):
        return int(value)
    return float(value) if isinstance(value, np.floating) else None


def classified(value: object, known: list[Array]) -> bytes | int:
    """The bytes of what is passed by value. For an array, its place among the known ones, which may be past the last."""
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    if isinstance(value, np.generic):
        return packed(np.asarray(value))
    if isinstance(value, int | float):
        raise ArgumentError(f"{value} has no size; give one of NumPy's numbers, such as `numpy.int32`")
    if not isinstance(value, np.ndarray):
        raise ArgumentError(f"a `{type(value).__name__}` is no number, NumPy array or struct")
    on_device(value.dtype)
    return next((index for index, other in enumerate(known) if is_same_view(value, other)), len(known))


def is_same_view(one: Array, other: Array) -> bool:
    return one.__array_interface__ == other.__array_interface__


def write_back(arrays: list[Array], changed: list[bytes | None]) -> None:
    """Each array has had a copy of its own, so what a kernel has written to two that overlap cannot be put together."""
    written = [(array, data) for array, data in zip(arrays, changed) if data is not None]
    if not all(array.flags.writeable for array, _ in written):
        raise ArgumentError("the kernel has written to an array that is read-only; no array is changed")
    if any(np.shares_memory(one, other) for (one, _), (other, _) in itertools.combinations(written, 2)):
        raise ArgumentError("the kernel has written to two arrays that overlap; neither is changed")
    for array, data in written:
        np.asarray(array)[...] = unpacked(data, array.shape, array.dtype)
