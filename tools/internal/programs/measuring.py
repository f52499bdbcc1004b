"""Times llama.cpp on ptxvk, and on its own Vulkan back end."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

PROMPT_TOKENS = 128
GENERATED_TOKENS = 4
# The first repetition also compiles, and the best counts.
REPETITIONS = 3


@dataclass(order=True)
class Time:
    """In seconds. That of the CPU is for all threads, and says more on a busy machine whose device is lavapipe."""

    cpu: float
    wall: float

    def __sub__(self, other: "Time") -> "Time":
        return Time(self.cpu - other.cpu, self.wall - other.wall)

    def over(self, other: "Time") -> "Time":
        return Time(self.cpu / other.cpu, self.wall / other.wall)


@dataclass
class Side:
    """A build of llama.cpp, and what its commands start with."""

    programs: Path
    launcher: list[str | Path]
    device: str

    def start(self, program: str, cache: Path, *arguments: str | Path) -> subprocess.Popen[str]:
        """Both ptxvk's cache and the driver's are in `cache`. The peer takes a CPU device only if it is named."""
        environment = {"GGML_VK_VISIBLE_DEVICES": "0", **os.environ, "XDG_CACHE_HOME": str(cache)}
        command: list[str | Path] = [*self.launcher, self.programs / program, "-dev", self.device, *arguments]
        return subprocess.Popen(
            command, env=environment, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, text=True, errors="replace"
        )

    def first_token(self, model: Path, cache: Path) -> Time:
        """The whole of a process that answers a short prompt with one token."""
        began = time.monotonic()
        prompt = ["-p", "The capital of France is", "-n", "1", "-no-cnv"]
        process = self.start("llama-completion", cache, "-m", model, *prompt)
        output = "".join(process.stdout or [])
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            sys.exit(f"llama-completion has failed:\n{output[-2000:]}")
        return Time(usage.ru_utime + usage.ru_stime, time.monotonic() - began)

    def prompt(self, model: Path, cache: Path, flash: bool) -> Time:
        return self.best_repetition(model, cache, flash, "-p", str(PROMPT_TOKENS), "-n", "0")

    def token(self, model: Path, cache: Path, flash: bool) -> Time:
        whole = self.best_repetition(model, cache, flash, "-p", "0", "-n", str(GENERATED_TOKENS))
        return Time(whole.cpu / GENERATED_TOKENS, whole.wall / GENERATED_TOKENS)

    def best_repetition(self, model: Path, cache: Path, flash: bool, *test: str) -> Time:
        """llama-bench writes a line as each repetition starts, and its result after the last."""
        flags = ["-fa", str(int(flash)), "-r", str(REPETITIONS), "--no-warmup", "--progress", "-o", "jsonl"]
        process = self.start("llama-bench", cache, "-m", model, *test, *flags)
        marks, output = [], ""
        for line in process.stdout or []:
            output += line
            if " run " in line or '"samples_ns"' in line:
                marks.append(Time(cpu_seconds(process.pid), time.monotonic()))
        if process.wait() != 0 or len(marks) != REPETITIONS + 1:
            sys.exit(f"llama-bench has failed:\n{output[-2000:]}")
        return min(end - start for start, end in pairwise(marks))


def cpu_seconds(pid: int) -> float:
    """`utime` and `stime`, which are fields 14 and 15; the second is a name in brackets."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
