"""Waits that are no search: a warm run, a second sandboxed one, a fresh clone's first, and long outputs.

.venv/bin/python scripts/bench_waits.py warm | sandbox | clone | outputs
"""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

from bench_install import REPRO, fastest, run, succeed

RELEASED = "491d39d"
ONE_LAYER = "5c7d9e8"
COMPILES = """import torch
print(torch.compile(lambda x: x.sin() + 1, backend="{}")(torch.ones(4)))
"""
OUTPUTS = {
    "lines that differ": "for i in range({}): print(i + 500000 * (hasattr(torch, 'nansum') and i % 2))",
    "characters in one line": "print('01' * ({} // 2))",
}


def warm(scratch: Path) -> None:
    """What layers over the whole machine cost, against a commit that protected only the project."""
    root = Path(__file__).parents[1]
    succeed("git", "clone", root, scratch / "old")
    succeed("git", "-C", scratch / "old", "checkout", ONE_LAYER)
    succeed(scratch / "old/scripts/repro", "envs", "install", "1.6.0", "2.13.0")
    for version in ("1.6.0", "2.13.0"):
        words = ("run", root / "tests/cases/embedding_bag_strided.py", "--torch", version)
        old, new = fastest(
            12, *(partial(succeed, one, *words) for one in (scratch / "old/.venv/bin/repro", REPRO))
        )
        print(f"torch {version}: {ONE_LAYER} {old:.2f} s, now {new:.2f} s: {new / old:.2f}")


def sandbox(scratch: Path) -> None:
    """A report may keep no compiled kernels, so the bare script keeps none either."""
    os.environ["REPRO_CACHE_DIR"] = str(scratch / "cache")
    succeed(REPRO, "envs", "install", "2.5.1")
    (python,) = scratch.glob("cache/envs-v1/*2.5.1*/bin/python")
    script, report = scratch / "bare.py", scratch / "report.md"

    def bare() -> None:
        succeed("env", f"TORCHINDUCTOR_CACHE_DIR={tempfile.mkdtemp(dir=scratch)}", python, script)

    for backend in ("aot_eager", "inductor"):
        script.write_text(COMPILES.format(backend))
        report.write_text(f"```python\n{script.read_text()}```\n")
        sandboxed = partial(succeed, REPRO, "run", report, "--torch", "2.5.1", "--yes")
        # Taken before the bare script has left any bytecode.
        first, second = fastest(1, sandboxed, sandboxed)
        alone = fastest(2, bare)[0]
        print(
            f"{backend}: first {first:.1f} s, second {second:.1f} s, bare {alone:.1f} s: {second / alone:.2f}"
        )


def clone(scratch: Path) -> None:
    seconds = []
    for commit in (RELEASED, "HEAD"):
        folder = scratch / commit
        succeed("git", "clone", Path(__file__).parents[1], folder)
        succeed("git", "-C", folder, "checkout", commit)
        for name in ("REPRO_CACHE_DIR", "PIP_CACHE_DIR", "UV_CACHE_DIR"):
            os.environ[name] = tempfile.mkdtemp(dir=scratch)
        seconds += fastest(1, partial(succeed, folder / "scripts/repro", "run", "multinomial-offbyone"))
    print(f"{RELEASED} {seconds[0]:.1f} s, now {seconds[1]:.1f} s: {seconds[1] / seconds[0]:.2f}")


def outputs(scratch: Path) -> None:
    script = scratch / "long.py"
    search = partial(run, REPRO, "bisect", script, "--from", "1.6.0", "--to", "1.7.0", "--max-output", "10MB")
    for what, code in OUTPUTS.items():
        for size in (25_000, 100_000, 400_000):
            script.write_text(f"import torch\n{code.format(size)}\n")
            print(f"{size:,} {what}: {fastest(1, search)[0]:.1f} s", flush=True)


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder:
        {"warm": warm, "sandbox": sandbox, "clone": clone, "outputs": outputs}[sys.argv[1]](Path(folder))
