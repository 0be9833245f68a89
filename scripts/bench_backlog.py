"""Measure `repro run DIR` on a small backlog of scripts and on a large one.

Time per run must not grow with the backlog, and the tool's own process must stay under 300 MB.
The exit status is 1 if either limit is broken.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

MOST_BYTES = 300 * 10**6
# Room for noise. Start-up is shared among more runs in the large backlog, so a sound ratio is under 1.
MOST_RATIO = 1.15
SAMPLE_SECONDS = 0.05

# A backlog has scripts that pass, fail, crash, and print as much as a run may keep.
SCRIPTS = (
    ("good", "assert torch.ones({n}).sum() == {n}"),
    ("bad", "assert torch.ones({n}).sum() < 0, 'case {n}'"),
    ("bad", "import os; os.kill(os.getpid(), 11)  # case {n}"),
    ("good", "print('a long line from case {n}\\n' * 20000)"),
)


@dataclass(frozen=True)
class Measurement:
    runs: int
    seconds: float
    own_cpu_seconds: float
    peak_bytes: int


def write_backlog(folder: Path, count: int) -> dict[str, str]:
    """The verdict that each script should get, by its file name."""
    verdicts = {}
    for number in range(1, count + 1):
        name = f"case_{number:04}.py"
        verdicts[name], code = SCRIPTS[number % len(SCRIPTS)]
        (folder / name).write_text(f"import torch\n{code.format(n=number)}\n")
    return verdicts


def measure(count: int, options: list[str]) -> Measurement:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        verdicts = write_backlog(Path(folder), count)
        started, peak, cpu = time.perf_counter(), 0, 0.0
        command = [sys.executable, "-m", "repro", "run", folder, "--json", *options]
        with subprocess.Popen(command, stdout=output) as tool:
            process = psutil.Process(tool.pid)
            while tool.poll() is None:
                with suppress(psutil.Error):
                    peak, cpu = max(peak, peak_bytes(process)), sum(process.cpu_times()[:2])
                time.sleep(SAMPLE_SECONDS)
        seconds = time.perf_counter() - started
        if tool.returncode:
            sys.exit(f"repro run ended with status {tool.returncode}")
        output.seek(0)
        rows = json.load(output)["results"]
    if {(Path(row["target"]).name, row["verdict"]) for row in rows} != set(verdicts.items()):
        sys.exit("Some scripts got a wrong verdict or none, so the time means nothing.")
    return Measurement(len(rows), seconds, cpu, peak)


def peak_bytes(process: psutil.Process) -> int:
    """Of this process alone. Linux keeps the highest so far, so no spike between samples is missed."""
    with suppress(OSError):
        for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                return int(line.split()[1]) * 1024
    return int(process.memory_info().rss)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `repro run`.")
    parser.add_argument("--torch", default="1.1.0", help="the releases to run on (default: %(default)s)")
    parser.add_argument("--scripts", type=int, nargs=2, default=(30, 300), metavar=("FEW", "MANY"))
    arguments, others = parser.parse_known_args()
    options = ["--torch", arguments.torch, *others]

    measure(1, options)  # Installs the releases, and warms the disk's cache.
    print("| scripts | runs | seconds | ms per run | tool's CPU ms per run | tool's peak MB |")
    print("|---|---|---|---|---|---|")
    measurements = []
    for count in arguments.scripts:
        measurements.append(one := measure(count, options))
        per_run = f"{1000 * one.seconds / one.runs:.0f} | {1000 * one.own_cpu_seconds / one.runs:.1f}"
        megabytes = one.peak_bytes / 1e6
        print(f"| {count} | {one.runs} | {one.seconds:.1f} | {per_run} | {megabytes:.0f} |", flush=True)
    few, many = measurements
    ratio = (many.seconds / many.runs) / (few.seconds / few.runs)
    peak = max(few.peak_bytes, many.peak_bytes)
    print(f"\nTime per run, many to few: {ratio:.2f} (limit {MOST_RATIO})")
    print(f"Peak memory: {peak / 1e6:.0f} MB (limit {MOST_BYTES / 1e6:.0f})")
    sys.exit(ratio > MOST_RATIO or peak > MOST_BYTES)


if __name__ == "__main__":
    main()
