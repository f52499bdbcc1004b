"""Checks prebuilt CUDA programs on ptxvk, and measures llama.cpp beside its Vulkan back end; see docs/programs.md."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from installing import HERE, Folder
from measuring import PROMPT_TOKENS, Side, Time

SIMULATED_LAYERS = 2


def check(title: str, *command: str | Path) -> bool:
    print(f"== {title}", flush=True)
    # ggml would start a debugger when it aborts.
    return subprocess.run(command, env=os.environ | {"GGML_NO_BACKTRACE": "1"}, check=False).returncode == 0


def check_logits(folder: Folder, args: argparse.Namespace, layers: int | None, *launcher: str | Path) -> bool:
    outcomes = []
    for version in args.cuda:
        for weights in args.weights:
            model = folder.model(weights, layers)
            script = (folder.python(), HERE / "llama_logits.py", folder.cuda(version), model, *args.jobs)
            title = f"llama.cpp for CUDA {version}, {model.name}" + (", simulated" if launcher else "")
            outcomes.append(check(title, *launcher, folder.ptxvk, "exec", "--", *script))
    return all(outcomes)


def logits(folder: Folder, args: argparse.Namespace) -> bool:
    return check_logits(folder, args, args.layers)


def simulated(folder: Folder, args: argparse.Namespace) -> bool:
    return check_logits(folder, args, SIMULATED_LAYERS, folder.ptxvk.with_name("ptxvk-simulate"), "nvidia")


def astra(folder: Folder, _: argparse.Namespace) -> bool:
    return check("ASTRA", folder.ptxvk, "exec", "--", folder.python(), HERE / "astra_tomography.py")


def ours(folder: Folder, *flags: str) -> Side:
    return Side(folder.cuda("12"), [folder.ptxvk, "exec", *flags, "--"], "CUDA0")


def peer(folder: Folder) -> Side:
    return Side(folder.peer(), [], "Vulkan0")


def report(measure: str, found: Time, base: Time, goal: float) -> None:
    ratio = found.over(base)
    print(
        f"{measure}: {ratio.wall:.2f} ({found.wall:.2f} s over {base.wall:.2f}); "
        f"on the CPU {ratio.cpu:.2f} ({found.cpu:.2f} s over {base.cpu:.2f}); the goal is {goal}",
        flush=True,
    )


def speed(folder: Folder, args: argparse.Namespace) -> bool:
    model, cache = folder.model("q8_0", args.layers), folder.path / "cache"
    for name, measure in (("a token", Side.token), (f"a prompt of {PROMPT_TOKENS} tokens", Side.prompt)):
        base = measure(peer(folder), model, cache, args.flash)
        for math, goal in (("fast", 1.0), ("exact", 1.25)):
            found = measure(ours(folder, "--math", math), model, cache, args.flash)
            report(f"{name} under `{math}`, over the peer's", found, base, goal)
    return True


def start(folder: Folder, args: argparse.Namespace) -> bool:
    model = folder.model("q8_0", args.layers)
    with tempfile.TemporaryDirectory() as own_cache, tempfile.TemporaryDirectory() as peer_cache:
        base = peer(folder).first_token(model, Path(peer_cache))
        cold = ours(folder).first_token(model, Path(own_cache))
        report("the first token with empty caches, over the peer's", cold, base, 1.0)
        warm = ours(folder).first_token(model, Path(own_cache))
        report("the same with warm caches, over ours cold", warm, cold, 0.25)
    return True


def main() -> None:
    parts = {part.__name__: part for part in (logits, astra, simulated, start, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the programs and the models are installed")
    parser.add_argument("--ptxvk", type=Path, required=True, help="the command, with ptxvk-simulate beside it")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts), help="the parts to run")
    parser.add_argument("--cuda", nargs="+", choices=["12", "13"], default=["12", "13"], help="the builds to check")
    parser.add_argument("--weights", nargs="+", default=["f16", "q8_0", "iq4_nl"], help="the types of weights to check")
    parser.add_argument("--jobs", nargs="+", default=[], help="the jobs of llama_logits.py, in place of all")
    parser.add_argument("--layers", type=int, help="use only the model's first layers, which is quicker")
    parser.add_argument("--flash", action="store_true", help="measure speed with flash attention")
    args = parser.parse_args()

    args.folder.mkdir(parents=True, exist_ok=True)
    folder = Folder(args.folder.resolve(), args.ptxvk.resolve())
    failed = [name for name in args.only if not parts[name](folder, args)]
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
