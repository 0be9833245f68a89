"""Measures the time and peak memory of the user's code, leaving out what importing libraries costs.

Each Python process of the run has a `Meter`, which logs to a shared file when an import starts and ends. The
supervising process has a `Gauge`, which reads that and adds up the memory of all the run's processes.
"""

from __future__ import annotations

import atexit
import importlib
import json
import os
import threading
import time
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec
from typing import Any, Iterator

from . import gpu
from .messages import Request
from .ownership import OwnCode

SAMPLE_SECONDS = 0.02


@contextmanager
def measuring(request: Request) -> Iterator[None]:
    """Measures the time or memory of the block, if the request asks to. Use it in the run's main process."""
    if not request.measures:
        yield
        return
    meter = Meter(request)
    meter.start()
    try:
        yield
    finally:
        meter.finish()


def measure_to_the_end(request: Request) -> None:
    """Measures a child Python process until its exit handlers run, which leaves out unloading torch."""
    if request.measures:
        meter = Meter(request)
        meter.start()
        atexit.register(meter.finish)


class Meter:
    """Logs when this process starts and ends importing a library, and its memory use then, for `Gauge`."""

    def __init__(self, request: Request) -> None:
        self._file, self._own = request.meter_file, OwnCode(request)
        self._is_paused, self._base, self._held = False, 0, 0
        self._start_afresh()

    def start(self) -> None:
        bootstrap: Any = importlib._bootstrap
        load = bootstrap._load_unlocked

        def load_unmeasured(spec: ModuleSpec) -> Any:
            is_main = threading.current_thread() is threading.main_thread()
            if self._is_paused or not is_main or (spec.origin or "") in self._own:
                return load(spec)
            self.pause()
            try:
                return load(spec)
            finally:
                self._resume()

        bootstrap._load_unlocked = load_unmeasured
        os.register_at_fork(after_in_child=self._start_afresh)

    def finish(self) -> None:
        """Ends the measurement, after waiting for queued GPU kernels, which are part of the work."""
        gpu.finish_kernels()
        self.pause(on_gpu=sum(gpu.peaks().values()))

    def pause(self, on_gpu: int = 0) -> None:
        now = time.monotonic()
        self._is_paused = True
        held, peak = memory_of(os.getpid())
        self._held = held - self._base
        self._note(now, base=None, held=self._held, peak=peak - self._base, on_gpu=on_gpu)

    def _resume(self) -> None:
        self._is_paused = False
        self._base = memory_of(os.getpid())[0] - self._held
        with suppress(OSError), open("/proc/self/clear_refs", "w") as kernel:
            kernel.write("5")  # This resets the kernel's record of the peak.
        self._note(time.monotonic(), base=self._base, held=self._held, peak=0)

    def _start_afresh(self) -> None:
        """Resets this process's memory count to zero, so that a fork does not count its parent's memory."""
        self._held = 0
        self._resume()

    def _note(self, when: float, *, base: int | None, held: int, peak: int, on_gpu: int = 0) -> None:
        with suppress(OSError), open(self._file, "a") as file:
            file.write(json.dumps([os.getpid(), when, base, held, peak, on_gpu]) + "\n")


class Gauge:
    """Adds up a run's time and memory from outside it, leaving out the imports that each `Meter` logged."""

    def __init__(self, request: Request, child: int) -> None:
        self._child, self._measures = child, request.measures
        self._notes = open(request.meter_file, "a+")  # noqa: SIM115
        self._notes.seek(0)
        self._bases: dict[int, int] = {}
        self._paused: dict[int, int] = {}
        """For each process that is importing or exiting, the bytes that it held just before."""
        self._since: float | None = None
        self._seconds = 0.0
        self.peak = self._gpu_peak = 0

    @property
    def seconds(self) -> float:
        return self._seconds + (time.monotonic() - self._since if self._since else 0)

    def sample(self) -> None:
        for line in self._notes.readlines():
            with suppress(ValueError, TypeError):
                self._take(*json.loads(line))
        for pid in [pid for pid in self._paused if pid != self._child and not _is_alive(pid)]:
            self._take(pid, time.monotonic(), 0, 0, 0)
        if self._measures == "memory" and self._bases:
            self.peak = max(self.peak, sum(map(self._held_by, _tree(self._child))))

    def close(self) -> float | None:
        """Returns the requested metric. For `gpu-memory` that is None if the run held nothing on a GPU."""
        self.sample()
        self._notes.close()
        sizes = {"memory": self.peak + self._gpu_peak, "gpu-memory": self._gpu_peak or None}
        return sizes.get(self._measures, self.seconds)

    def _take(self, pid: int, when: float, base: int | None, held: int, peak: int, on_gpu: int = 0) -> None:
        """Adds a line that a `Meter` logged to the totals. The clock stops while any process is paused."""
        self._seconds += max(0.0, when - self._since) if self._since else 0
        self.peak, self._gpu_peak = max(self.peak, peak), max(self._gpu_peak, on_gpu)
        if base is None:
            self._paused[pid] = held
        else:
            self._paused.pop(pid, None)
            self._bases[pid] = base
        self._since = None if self._paused else when

    def _held_by(self, pid: int) -> int:
        if pid in self._paused:
            return self._paused[pid]
        # A new fork shows all of its parent's memory, so count from here until its `Meter` logs a baseline.
        if pid not in self._bases:
            self._bases[pid] = memory_of(pid)[0]
        return max(0, memory_of(pid)[0] - self._bases[pid])


def memory_of(pid: int) -> tuple[int, int]:
    """Returns a process's (current, peak) resident bytes, less mapped files, which are mostly torch's."""
    with suppress(OSError, KeyError), open(f"/proc/{pid}/status", "rb") as status:
        sizes = {line.split()[0]: int(line.split()[1]) * 1024 for line in status if line.endswith(b"kB\n")}
        return sizes[b"VmRSS:"] - sizes[b"RssFile:"], sizes[b"VmHWM:"] - sizes[b"RssFile:"]
    return 0, 0


def _tree(pid: int) -> list[int]:
    children: list[int] = []
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with open(f"/proc/{pid}/task/{thread}/children") as listing:
                children += map(int, listing.read().split())
    return [pid, *(descendant for child in children for descendant in _tree(child))]


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
