"""`check` and `compare`. Each saves the launch and runs the command on it, so no driver's crash ends this process."""

import json
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ._native import Launch
from .errors import ArgumentError, DeviceError, Error

# Starts this package's command. Unlike `-m`, it imports nothing from the working folder, which may have a `json.py`.
START = """
import sys
sys.path[:] = [*filter(None, sys.path), sys.argv.pop(1)]
from ptxvk.__main__ import main
sys.exit(main())
"""
LAUNCHER = [sys.executable, "-c", START, str(Path(__file__).parent.parent)]

Json = dict[str, Any]


@dataclass(frozen=True)
class Place:
    """A thread at an instruction."""

    file: str
    line: int
    text: str
    role: str
    block: tuple[int, ...]
    thread: tuple[int, ...]
    source: str | None
    """`FILE:LINE`, if the PTX has `.loc`."""

    def __str__(self) -> str:
        source = f" ({self.source})" if self.source else ""
        return f"{self.file}:{self.line}{source}: thread {self.thread} of block {self.block} {self.role}: {self.text}"


@dataclass(frozen=True, repr=False)
class Finding:
    """Something that may make a launch give other results on another device."""

    kind: str
    message: str
    places: tuple[Place, ...] = ()
    device: str | None = None
    """The one that differs or fails, in a comparison."""

    def __repr__(self) -> str:
        """All of it, since this is what pytest shows."""
        device = f" on {self.device}" if self.device else ""
        return "\n  ".join([f"{self.kind}{device}: {self.message}", *map(str, self.places)])


def check(launch: Launch, *arguments: Any, accept: Iterable[str] = (), timeout: int | None = None) -> list[Finding]:
    """Looks for races and bad accesses on the interpreter, and gives a finding for each cause. No array is changed."""
    flags = [f"--accept={known}" for known in ([accept] if isinstance(accept, str) else accept)]
    case = run("check", flags, launch, arguments, timeout, {})
    return list(by_cause(case["findings"], launch))


def compare(
    launch: Launch,
    *arguments: Any,
    math: Literal["exact", "fast"] = "exact",
    profiles: bool = False,
    locate: bool = False,
    atol: float | None = None,
    rtol: float | None = None,
    ulp: int | None = None,
    timeout: int | None = None,
) -> list[Finding]:
    """Runs on the interpreter and on every device, and gives a finding for each that differs. No array is changed."""
    wanted = {"--profiles": profiles, "--locate": locate, f"--math={math}": math != "exact"}
    flags = [flag for flag, is_wanted in wanted.items() if is_wanted]
    case = run("compare", flags, launch, arguments, timeout, {"atol": atol, "rtol": rtol, "ulp": ulp})
    rows = [row for row in case["rows"] if row["verdict"] not in ("baseline", "agrees")]
    for row in rows:
        if row["verdict"] == "unsupported":
            warnings.warn(f"{label(row)} is left out: {row['message']}", stacklevel=2)
    differences = [of_row(row) for row in rows if row["verdict"] != "unsupported"]
    return [*differences, *by_cause(case["findings"], launch)]


def run(
    command: str, flags: list[str], launch: Launch, arguments: tuple[Any, ...], timeout: int | None, tolerance: Json
) -> Json:
    """The launch's case in the command's report."""
    if not isinstance(launch, Launch):
        raise ArgumentError(f"`{command}` takes a launch, such as `kernel[grid, block]`")
    flags = [*flags, "--json"]
    if timeout is not None:
        flags.append(f"--timeout={timeout}")
    with tempfile.TemporaryDirectory(prefix="ptxvk-") as folder:
        path = launch.save(folder, *arguments, **tolerance)
        ended = subprocess.run([*LAUNCHER, command, *flags, path], capture_output=True, check=False)
    if not ended.stdout:
        raise DeviceError(f"`ptxvk {command}` ended with {ended.returncode}: {ended.stderr.decode(errors='replace')}")
    report: Json = json.loads(ended.stdout)
    for message in report["messages"]:
        if message["kind"] != "warning":
            raise (DeviceError if message["kind"] == "device" else Error)(message["message"], message.get("line"))
        warnings.warn(message["message"], stacklevel=3)
    case: Json = report["cases"][0]
    return case


def by_cause(findings: list[Json], launch: Launch) -> Iterator[Finding]:
    names = {f"module{index}.ptx": name for index, name in enumerate(launch._sources)}
    for cause in dict.fromkeys(finding["cause"] for finding in findings):
        own = [finding for finding in findings if finding["cause"] == cause]
        places = [
            Place(
                file=names[Path(place["file"]).name],
                line=place["line"],
                text=place["text"],
                role=place["role"],
                block=tuple(place["block"]),
                thread=tuple(place["thread"]),
                source=place["source"],
            )
            for finding in own
            for place in finding["places"]
        ]
        yield Finding(own[0]["kind"], own[0]["message"], tuple(dict.fromkeys(places)))


def of_row(row: Json) -> Finding:
    buffers = [
        "{name}: {count} of {elements} differ; [{index}] is {got}, not {expected}; at most {largest_ulps} ulps".format(
            **buffer
        )
        for buffer in row["buffers"]
    ]
    return Finding(row["verdict"], "; ".join(filter(None, [row["message"], *buffers])), device=label(row))


def label(row: Json) -> str:
    return f"{row['device']}, as {row['profile']}" if row["profile"] else str(row["device"])
