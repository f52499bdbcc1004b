from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, SupportsIndex, TypeAlias, final

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

__all__ = [
    "VERSION",
    "Array",
    "Device",
    "Event",
    "Kernel",
    "Launch",
    "Module",
    "Stream",
    "Texture",
    "Translation",
    "devices",
    "main",
    "translate",
]

_Path: TypeAlias = str | PathLike[str]
_Math: TypeAlias = Literal["exact", "fast"]
_Sizes: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
_Field: TypeAlias = np.generic | bytes | bytearray | NDArray[Any] | Array | Texture
_Argument: TypeAlias = int | float | _Field | Mapping[int, _Field]

VERSION: str

def main(launcher: Sequence[str], arguments: Sequence[str]) -> int: ...
def devices() -> dict[int, str]: ...
def translate(
    source: _Path | bytes,
    kernel: str | None = None,
    *,
    target: str | None = None,
    math: _Math = "exact",
    block: _Sizes | None = None,
    shared: int = 0,
    link: Sequence[_Path] = ...,
) -> dict[str, Translation]: ...
@final
class Translation:
    @property
    def spirv(self) -> bytes: ...
    @property
    def description(self) -> dict[str, Any]: ...
    def save(self, path: _Path) -> None: ...

@final
class Device:
    def __new__(
        cls,
        selector: int | str | None = None,
        *,
        math: _Math = "exact",
        target: str | None = None,
        threads: Literal["direct", "packed", "scheduled"] | None = None,
    ) -> Device: ...
    @property
    def name(self) -> str: ...
    def load(self, source: _Path | bytes, *, link: Sequence[_Path] = ...) -> Module: ...
    def array(self, values: ArrayLike) -> Array: ...
    def zeros(self, shape: _Sizes, dtype: DTypeLike) -> Array: ...
    def texture(self, texels: ArrayLike | Array, **sampling: str | bool | Sequence[float]) -> Texture: ...
    def stream(self) -> Stream: ...
    def synchronize(self) -> None: ...

@final
class Array:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def address(self) -> int: ...
    def numpy(self) -> NDArray[Any]: ...
    def set(self, values: ArrayLike) -> None: ...
    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]: ...

@final
class Texture: ...

@final
class Module:
    @property
    def kernels(self) -> list[str]: ...
    @property
    def device(self) -> Device: ...
    def __getitem__(self, name: str, /) -> Kernel: ...
    def variable(self, name: str, dtype: DTypeLike | None = None) -> Array: ...
    def bind(self, name: str, texture: Texture) -> None: ...

@final
class Kernel:
    @property
    def name(self) -> str: ...
    def __getitem__(
        self,
        configuration: tuple[_Sizes, _Sizes] | tuple[_Sizes, _Sizes, int] | tuple[_Sizes, _Sizes, int, Stream | None],
        /,
    ) -> Launch: ...
    def configure(
        self,
        grid: _Sizes,
        block: _Sizes,
        *,
        shared: int = 0,
        stream: Stream | None = None,
        cluster: _Sizes | None = None,
    ) -> Launch: ...

@final
class Launch:
    def __call__(self, *arguments: _Argument) -> None: ...
    def time(self, *arguments: _Argument) -> float: ...
    def save(
        self,
        path: _Path,
        *arguments: _Argument,
        overwrite: bool = False,
        atol: float | None = None,
        rtol: float | None = None,
        ulp: int | None = None,
    ) -> Path: ...
    @property
    def _sources(self) -> list[str]: ...

@final
class Stream:
    def synchronize(self) -> None: ...
    def record(self) -> Event: ...
    def wait(self, event: Event) -> None: ...

@final
class Event:
    @property
    def done(self) -> bool: ...
    def synchronize(self) -> None: ...
    def seconds_since(self, earlier: Event) -> float: ...
