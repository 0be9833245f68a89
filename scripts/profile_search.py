"""Where bench_install.py's search spends its time, task by task, from an empty cache and a warm one."""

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


def profile(name: str) -> None:
    timeline = Timeline()
    psutil.cpu_percent()
    options = BisectOptions(good="2.5.1", bad="2.1.0", from_="2.1.0", to="2.5.1")
    result = bisect([str(DEFAULT_SCRIPT)], options, timeline)
    seconds = time.monotonic() - timeline.started
    print(f"{name}: {seconds:.1f} s, {result.cost.runs} runs, the cores {psutil.cpu_percent():.0f}% busy")
    for start, end, description in sorted(timeline.spans):
        print(f"{start:6.1f} {end:6.1f} {end - start:5.1f}  {description}")


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as os.environ["REPRO_CACHE_DIR"]:
        profile("empty cache")
        profile("warm")
