"""Measure `repro audit`.

    .venv/bin/python scripts/bench_audit.py buried [NAME...] [--torch V]
    .venv/bin/python scripts/bench_audit.py cost [STEPS...]

`buried` audits a training loop with each of ten inaccurate operators in it, and with none. It exits 1 unless
each is found first. `cost` times the sound loop on the installed torch, bare and audited.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import repro

LOOP = str(Path(__file__).resolve().parents[1] / "tests" / "targets" / "buried.py")
OPERATORS = (
    "embedding layer_norm adaptive_avg_pool3d cdist interpolate norm batch_norm group_norm ctc_loss nll_loss"
)
REPEATS = 3


def buried(names: list[str], torch: str | None) -> int:
    misses = 0
    for name in names or [*OPERATORS.split(), "sound"]:
        started = time.monotonic()
        result = repro.audit(["--", "python", LOOP, name], torch=torch, threads=1)
        first = result.findings[0] if result.findings else None
        is_right = name == (first.operator.rpartition(".")[2] if first else "sound")
        misses += not is_right
        print(f"{name}: {'right' if is_right else 'MISSED'}, {time.monotonic() - started:.0f} s")
        print(f"  {result.summary}")
        if first:
            print(f"  depends on {first.depends_on}, {first.cast}, has a script: {bool(first.script)}")
        sys.stdout.flush()
    return 1 if misses else 0


def seconds(*command: str) -> float:
    times = []
    for _ in range(REPEATS):
        started = time.monotonic()
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.monotonic() - started)
    return median(times)


def cost(steps: list[str]) -> int:
    tool, imports = (
        str(Path(sys.executable).with_name("repro")),
        seconds(sys.executable, "-c", "import torch"),
    )
    print(f"import torch: {imports:.1f} s")
    for count in steps or ["300", "3000"]:
        bare = seconds(sys.executable, LOOP, "sound", count)
        audited = seconds(tool, "audit", "--", "python", LOOP, "sound", count)
        print(
            f"{count} steps: bare {bare:.1f} s, audit {audited:.1f} s, target {3 * bare + 2 * imports:.1f} s"
        )
    return 0


def main() -> int:
    command = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    command.add_argument("what", choices=["buried", "cost"])
    command.add_argument("words", nargs="*")
    command.add_argument("--torch")
    arguments = command.parse_args()
    return buried(arguments.words, arguments.torch) if arguments.what == "buried" else cost(arguments.words)


if __name__ == "__main__":
    sys.exit(main())
