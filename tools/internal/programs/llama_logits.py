"""Compares llama.cpp's next-token probabilities on its CUDA back end with those on its CPU back end.

usage: llama_logits.py BIN_FOLDER MODEL.gguf [JOB...]      the last line is `ok` if all agree
"""
import pathlib
import subprocess
import sys
import tempfile

import numpy as np

SHORT = "The capital of France is"
LONG = (
    "A fox, a bear, a wolf and an owl met in the forest and talked about travel. "
    "They agreed that the capital of France is"
)
# The size of a batch and the kind of attention select the kernels.
JOBS = {
    "single": (SHORT, "-fa off -ub 1"),  # Matrix times vector, as when generating.
    "short": (SHORT, "-fa off"),  # One-warp `mma` kernels, which count on the warp staying converged.
    "long": (LONG, "-fa off"),  # cuBLAS, and integer `mma` if the model is quantised.
    "flash": (SHORT, "-fa on"),
    "text": (SHORT, "-fa off -n 6 --temp 0 -no-cnv"),  # Fused kernels, which llama-debug never uses.
}
programs, model, *chosen = sys.argv[1:]


def run(program: str, prompt: str, flags: str, device: str, *more: str) -> str:
    command = [pathlib.Path(programs, program), "-m", model, "-p", prompt, *flags.split(), *more]
    command += ["-dev", device, "-ngl", "99", "-c", "256", "-t", "1", "--no-warmup"]
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", check=False
    )
    assert done.returncode == 0, done.stderr[-2000:]
    assert ("CUDA0 model buffer" in done.stdout + done.stderr) == (device == "CUDA0")
    return done.stdout


def log_probabilities(*job: str) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        run("llama-debug", *job, "--save-logits", "--logits-output-dir", folder)
        logits = np.fromfile(pathlib.Path(folder, f"llamacpp-{pathlib.Path(model).stem}.bin"), np.float32)
    return logits.astype(float) - np.logaddexp.reduce(logits.astype(float))


for name in chosen or JOBS:
    runs = [(*JOBS[name], device) for device in ("none", "CUDA0")]
    if name == "text":
        expected, found = (run("llama-completion", *job) for job in runs)
        print(f"{name}: {found.strip()}", flush=True)
        assert found == expected
    else:
        expected, found = (log_probabilities(*job) for job in runs)
        divergence = np.exp(expected) @ (expected - found)
        print(f"{name}: Kullback-Leibler divergence {divergence:.1e}", flush=True)
        assert divergence < 0.03  # The CPU's two kinds of attention differ by 0.008.
print("ok")
