"""Installs the programs and makes the models, each when it is first needed. Nothing of NVIDIA's is installed."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, STDOUT

HERE = Path(__file__).resolve().parent
LIBRARIES = ["libopenblas", "libgomp", "libstdcxx", "openssl"]
LLAMA_12 = "llama.cpp=7880=cuda129_heccb243_0"
LLAMA_13 = "llama.cpp=7700=cuda130_he6c2680_0"
# Despite its name, this build has the Vulkan back end.
PEER = "llama.cpp=9222=cpu_mkl_h261e0c4_0"


def run(*command: str | Path, **environment: str) -> None:
    print("installing:", *command, file=sys.stderr, flush=True)
    done = subprocess.run(command, check=False, env=os.environ | environment, stdout=PIPE, stderr=STDOUT)
    if done.returncode != 0:
        sys.exit(done.stdout.decode(errors="replace"))


def conda(action: str, prefix: Path, *arguments: str, cuda: str = "") -> None:
    """The solver wants to be told of a CUDA driver, even under --no-deps."""
    if not shutil.which("micromamba"):
        sys.exit("the programs come from conda-forge, so micromamba must be on the path")
    run("micromamba", action, "-y", "-p", prefix, "-c", "conda-forge", *arguments, CONDA_OVERRIDE_CUDA=cuda)


@dataclass
class Folder:
    """Where everything is kept."""

    path: Path
    ptxvk: Path

    def cuda(self, version: str) -> Path:
        """The programs of llama.cpp's build for CUDA 12 or 13."""
        prefix = self.path / version
        if not (prefix / "bin/llama-debug").exists():
            if version == "12":
                self.python()
                conda("install", prefix, "--no-deps", LLAMA_12, cuda="12.9")
            else:
                conda("create", prefix, *LIBRARIES, "libcurl")
                conda("install", prefix, "--no-deps", LLAMA_13, cuda="13.0")
        return prefix / "bin"

    def peer(self) -> Path:
        """The programs of its build for Vulkan."""
        prefix = self.path / "peer"
        if not (prefix / "bin/llama-bench").exists():
            conda("create", prefix, PEER)
        return prefix / "bin"

    def python(self) -> Path:
        """A Python that has ASTRA, and what the scripts need."""
        prefix = self.path / "12"
        python = prefix / "bin/python"
        if not python.exists():
            conda("create", prefix, "python=3.11", "pip", "numpy", "scipy", "packaging", *LIBRARIES)
        packages = prefix / "lib/python3.11/site-packages"
        if not (packages / "astra").exists():
            run(python, "-m", "pip", "install", "--no-deps", "astra-toolbox==2.5.0")
        if not (packages / "gguf").exists():
            run(python, "-m", "pip", "install", "gguf==0.19.0", "huggingface_hub")
        return python

    def model(self, weights: str, layers: int | None) -> Path:
        """SmolLM2-135M, or its first layers, with weights of a type that llama-quantize knows."""
        model = self.path / (f"{weights}-{layers}.gguf" if layers else f"{weights}.gguf")
        if not model.exists():
            unfinished = model.with_suffix(".part")
            if weights == "f16":
                run(self.python(), HERE / "make_gguf.py", unfinished, *([str(layers)] if layers else []))
            else:
                quantize = self.cuda("12") / "llama-quantize"
                run(self.ptxvk, "exec", "--", quantize, self.model("f16", layers), unfinished, weights)
            unfinished.rename(model)
        return model
