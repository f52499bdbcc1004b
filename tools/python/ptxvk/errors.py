"""What ptxvk raises."""


class Error(Exception):
    """The base of all others. `line` is that of the PTX, if one is to blame."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line

    def __str__(self) -> str:
        # `KeyError` would put it in quotes.
        return str(self.args[0])


class PtxError(Error):
    """The PTX is invalid, or not supported."""


class ArgumentError(Error, TypeError, ValueError):
    """A call does not fit the kernel, the module or the device's limits."""


class NotFound(Error, KeyError):
    """The module has no such kernel or variable."""


class Fault(Error):
    """A kernel went wrong while it ran, and its results are not to be trusted."""


class DeviceError(Error):
    """There is no driver, or the device lacks a feature, or it has failed."""


class OutOfMemory(DeviceError, MemoryError):
    """The device has too little memory left."""
