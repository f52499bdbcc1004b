"""Talks to `ptxvk-math-runner`, which calls the library's PTX on the interpreter."""

import subprocess
import sys
from collections.abc import Sequence


class Runner:
    def __init__(self, program: str) -> None:
        self.process = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.uncalled = set(self.ask("names"))

    def ask(self, *words: object) -> list[str]:
        assert self.process.stdin and self.process.stdout
        print(*words, file=self.process.stdin, flush=True)
        answer: list[str] = self.process.stdout.readline().split()
        if not answer:
            sys.exit(f"no answer to: {words[:3]}")
        return answer

    def call(self, name: str, calls: Sequence[Sequence[int]]) -> list[list[int]]:
        """From the bits of each call's arguments, to those of its result and its outputs."""
        self.uncalled.discard(name)
        answers = self.ask("call", name, *(",".join(f"{bits:x}" for bits in call) for call in calls))
        return [[int(bits, 16) for bits in answer.split(",")] for answer in answers]
