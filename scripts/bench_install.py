"""Time to the answer: `repro bisect` from an empty cache and a warm one, beside what a careful user does.

    .venv/bin/python scripts/bench_install.py [SCRIPT --good V --bad V] [--skip-baseline] [--megabits N]

The baseline is a binary search with a new venv and `uv pip install torch==X numpy` at each step. With the
default script it downloads about 10 GB, and needs 25 GB under TMPDIR. Bytes are those that the whole machine
received, so keep it quiet. --megabits sends both searches through a proxy of that speed, which counts the
bytes. Exits 1 if the searches disagree or a ratio misses its target.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil
from packaging.version import Version
from slow_link import SlowLink
from uv import find_uv_bin

from repro.builds.model import BuildOptions
from repro.builds.provider import Provider
from repro.progress import Progress

DEFAULT_SCRIPT = Path(__file__).resolve().parents[1] / "tests/cases/floordiv_overflow_nan.py"
REPRO = Path(sys.executable).with_name("repro")
WARM_REPEATS, START_REPEATS = 3, 15


@dataclass(frozen=True)
class Search:
    boundary: tuple[str, str]
    tested: list[str]
    seconds: float
    received: int

    def __str__(self) -> str:
        return (
            f"{self.seconds:6.1f} s {self.received / 1e6:7.0f} MB  "
            f"{' to '.join(self.boundary)}, after testing {', '.join(self.tested)}"
        )


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, check=False)


def succeed(*command: str | Path) -> str:
    done = run(*command)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout


def measured(search: Callable[[], tuple[tuple[str, str], list[str]]], link: SlowLink | None) -> Search:
    def received() -> int:
        if link:
            return link.received
        interfaces = psutil.net_io_counters(pernic=True)
        return sum(counters.bytes_recv for name, counters in interfaces.items() if not name.startswith("lo"))

    started, before = time.perf_counter(), received()
    return Search(*search(), time.perf_counter() - started, received() - before)


def by_hand(script: Path, versions: Sequence[str], scratch: Path) -> tuple[tuple[str, str], list[str]]:
    uv: list[str | Path] = [find_uv_bin(), "--system-certs", "--cache-dir", scratch / "uv"]
    passed: dict[str, bool] = {}

    def passes(version: str) -> bool:
        python = scratch / version / "bin/python"
        succeed(*uv, "venv", "--python", sys.executable, scratch / version)
        succeed(*uv, "pip", "install", "--python", python, f"torch=={version}", "numpy<2")
        passed[version] = run(python, script).returncode == 0
        return passed[version]

    low, high = 0, len(versions) - 1
    if passes(versions[low]) == passes(versions[high]):
        sys.exit("the script behaves alike at both ends")
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if passes(versions[middle]) == passed[versions[0]] else (low, middle)
    return (versions[low], versions[high]), list(passed)


def with_repro(script: Path, good: str, bad: str) -> tuple[tuple[str, str], list[str]]:
    oldest, newest = sorted((good, bad), key=Version)
    bounds = ("--good", good, "--bad", bad, "--from", oldest, "--to", newest)
    result = json.loads(succeed(REPRO, "bisect", script, *bounds, "--json"))
    (change,) = result["changes"]
    return (change["before"], change["after"]), [build["version"] for build in result["builds"]]


def fastest(repeats: int, *tasks: Callable[[], object]) -> list[float]:
    """Interleaved, so that a busy moment costs all of them alike."""
    times: list[list[float]] = [[] for _ in tasks]
    for _ in range(repeats):
        for task, seconds in zip(tasks, times, strict=True):
            started = time.perf_counter()
            task()
            seconds.append(time.perf_counter() - started)
    return [min(seconds) for seconds in times]


def meets(name: str, ratio: float, *, least: float = 0, most: float = float("inf")) -> bool:
    met = least <= ratio <= most
    target = f"at least {least}" if least else f"at most {most}"
    print(f"{name:44} {ratio:5.2f} (target: {target}){'' if met else '  MISSED'}", flush=True)
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("script", nargs="?", type=Path, default=DEFAULT_SCRIPT)
    parser.add_argument("--good", default="2.5.1")
    parser.add_argument("--bad", default="2.1.0")
    parser.add_argument("--skip-baseline", action="store_true")
    parser.add_argument("--megabits", type=float)
    options = parser.parse_args()
    if link := options.megabits and SlowLink(options.megabits):
        os.environ["HTTPS_PROXY"] = link.url
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    search = partial(with_repro, options.script, options.good, options.bad)
    met = []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["REPRO_CACHE_DIR"] = f"{scratch}/cache"
        cold = measured(search, link)
        print(f"repro, cold {cold}", flush=True)

        provider = Provider(BuildOptions(), Progress())
        pythons = []
        for build in provider.select(",".join(cold.tested)):
            with provider.environment(build) as environment:
                pythons.append(environment.interpreter)
        warm, bare = fastest(
            WARM_REPEATS, search, lambda: [run(python, options.script) for python in pythons]
        )
        print(f"repro, warm {warm:6.1f} s; the script alone, once in each of those, {bare:.1f} s")
        met.append(meets("warm / bare", warm / bare, most=1))

        if not options.skip_baseline:
            ends = provider.select(f"{options.good},{options.bad}")
            versions = [build.version for build in provider.between(ends[0].version, ends[1].version)]
            shutil.rmtree(f"{scratch}/cache")
            baseline = measured(partial(by_hand, options.script, versions, Path(scratch)), link)
            print(f"by hand     {baseline}")
            met.append(baseline.boundary == cold.boundary)
            met.append(meets("by hand / cold, seconds", baseline.seconds / cold.seconds, least=3))
            met.append(meets("by hand / cold, bytes", baseline.received / max(1, cold.received), least=7))

    commands = [(sys.executable, "-c", "import typer"), (str(REPRO), "--help"), (str(REPRO), "list")]
    typer, *starts = fastest(START_REPEATS, *(partial(succeed, *command) for command in commands))
    for (_, argument), seconds in zip(commands[1:], starts, strict=True):
        met.append(meets(f"repro {argument} / import typer", seconds / typer, most=4))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
