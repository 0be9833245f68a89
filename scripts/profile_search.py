"""Where a search spends its time, task by task.

    .venv/bin/python scripts/profile_search.py [TARGET [--metric NAME]]

Without a target, it is bench_install.py's search, from an empty cache and then a warm one.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
from bench_install import DEFAULT_SCRIPT

from repro.commands.bisect.command import bisect
from repro.commands.options import BisectOptions
from repro.progress import Advance, Progress, Unit


class Timeline(Progress):
    def __init__(self) -> None:
        self.started = time.monotonic()
        self.spans: list[tuple[float, float, str]] = []

    @contextmanager
    def task(self, description: str, total: int | None = None, unit: Unit = "steps") -> Iterator[Advance]:
        start = time.monotonic()
        yield lambda amount: None
        self.spans.append((start - self.started, time.monotonic() - self.started, description))


def profile(name: str, target: str, options: BisectOptions) -> None:
    timeline = Timeline()
    psutil.cpu_percent()
    result = bisect([target], options, timeline)
    seconds = time.monotonic() - timeline.started
    print(f"{name}: {seconds:.1f} s, {result.cost.runs} runs, the cores {psutil.cpu_percent():.0f}% busy")
    for start, end, description in sorted(timeline.spans):
        print(f"{start:6.1f} {end:6.1f} {end - start:5.1f}  {description}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("target", nargs="?")
    parser.add_argument("--metric")
    given = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if given.target:
        profile(given.target, given.target, BisectOptions(yes=True, metric=given.metric))
        return
    options = BisectOptions(good="2.5.1", bad="2.1.0", from_="2.1.0", to="2.5.1")
    with tempfile.TemporaryDirectory() as os.environ["REPRO_CACHE_DIR"]:
        for name in ("empty cache", "warm"):
            profile(name, str(DEFAULT_SCRIPT), options)


if __name__ == "__main__":
    main()
