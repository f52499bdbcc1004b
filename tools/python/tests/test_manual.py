"""The examples of the manual, run as they stand."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT


def blocks(text):
    return re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL)


WAYS_IN = blocks((ROOT / "README.md").read_text().split("## Three ways in")[1].split("\n## ")[0])
PYTHON = "\n".join(code for language, code in blocks((ROOT / "docs/python.md").read_text()) if language == "python")


@pytest.mark.parametrize(("language", "code"), [*WAYS_IN, ("python", PYTHON)], ids=["command", "cuda", "python", "page"])
def test_example(language, code, tmp_path):
    for folder in ("tests", "vk-runtime"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    tests = "\n[test() for name, test in list(globals().items()) if name.startswith('test_')]"
    command = ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code + tests]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
