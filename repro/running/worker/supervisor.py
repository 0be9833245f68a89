"""Forks a process for each run, captures its output, kills whatever it started, and replies to the tool."""

from __future__ import annotations

import ctypes
import importlib
import os
import re
import select
import signal
import sys
import time
from contextlib import suppress
from typing import Callable, NoReturn, Sequence

from . import first_failure
from .capture import Capture
from .messages import Ending, Facts, Reply, Request, Tested, decode, encode
from .meter import SAMPLE_SECONDS, Gauge

STACK_SIGNAL = signal.SIGUSR2
# The time-out is for the user's code. Importing torch may take this long, as it can on a slow disk.
IMPORT_SECONDS = 120
# Some builds now and then deadlock in their C++ destructors, whatever the script did.
TEARDOWN_SECONDS = 3
REPORT_BYTES = 1 << 22
PR_SET_CHILD_SUBREAPER = 36


class Run:
    """What the forked process has for one run: the request, and the pipes on which it reports back."""

    def __init__(self, request: Request, events: int, stack: int, log: int, may_detach: bool = False) -> None:
        self.request, self.events, self.stack, self.log = request, events, stack, log
        self.may_detach = may_detach
        """Whether an orphaned child stays in this process tree, so that the tool still counts its memory."""

    def start_hook(self) -> None:
        if self.request.hook:
            importlib.import_module(f"{__package__}.{self.request.hook}").start(self)

    def send(self, facts: Facts) -> None:
        with suppress(OSError):  # The target may have closed every descriptor.
            os.write(self.events, encode(facts))


def serve(requests: int, replies: int, before_each: Callable[[], None] = lambda: None) -> Run:
    """Forks and supervises a child for each request, until the tool exits.

    It returns only in a new child, whose output is captured.
    """
    adopts = _adopt_orphans()
    while True:
        request = _read_request(requests)
        before_each()
        ours, (out, err, events, stack, log) = zip(*(os.pipe() for _ in range(5)))
        child = os.fork()
        if not child:
            os.setsid()
            os.dup2(out, 1)
            os.dup2(err, 2)
            _close(*ours, out, err)
            return Run(request, events, stack, log, may_detach=adopts)
        _close(out, err, events, stack, log)
        reply = _Watch(child, request, ours, replies).until_done(requests)
        _close(*ours)
        with suppress(BrokenPipeError), open(replies, "wb", closefd=False) as channel:
            channel.write(encode(reply))
        if reply.facts.successor:
            _await_tool_exit(replies)


def silence(run: Run) -> None:
    """Closes a run's pipes in this process, and sends stdout and stderr to /dev/null."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    _close(nowhere, run.events, run.stack, run.log)


class _Watch:
    def __init__(self, child: int, request: Request, pipes: Sequence[int], replies: int) -> None:
        self.child, self.request, self.timeout = child, request, request.timeout
        self.stdout, self.stderr = (Capture(request.output_bytes, request.match) for _ in range(2))
        self.log = Capture(request.output_bytes)
        self.events, self.stack = Capture(REPORT_BYTES), Capture(REPORT_BYTES)
        self.open = dict(zip(pipes, (self.stdout, self.stderr, self.events, self.stack, self.log)))
        self.facts, self.replies = Facts(), replies
        self.gauge = Gauge(request, child) if request.measures else None
        self.tests: list[Tested] = []
        self.target_seconds: float | None = None
        self.started = time.monotonic()

    def until_done(self, requests: int) -> Reply:
        status = self._wait(requests)
        seconds = time.monotonic() - self.started
        measured = self.gauge.close() if self.gauge else None
        if status is None:
            self._ask_for_stack()
        with suppress(OSError):
            os.killpg(self.child, signal.SIGKILL)
        self._drain()  # A last message may name the new supervisor, which must not be killed.
        _end_descendants(spare=self.facts.successor)
        self._drain()
        ending, matched = first_failure.take(self.request) or self.facts.ending, False
        try:
            matched = self.stdout.matches() or self.stderr.matches()
        except re.error as error:
            ending = Ending("skipped", message=f"its Python cannot read the pattern of --match: {error}")
        return Reply(
            facts=self.facts._replace(ending=ending),
            seconds=seconds if self.target_seconds is None else self.target_seconds,
            timed_out=status is None and not self.facts.python_done,
            signal=os.WTERMSIG(status) if status is not None and os.WIFSIGNALED(status) else None,
            status=os.WEXITSTATUS(status) if status is not None and os.WIFEXITED(status) else None,
            stdout=self.stdout.text(),
            stderr=self.stderr.text(),
            truncated=any(stream.head is not None for stream in (self.stdout, self.stderr, self.log)),
            stack=self.stack.text(),
            logged=self.log.text(),
            matched=matched,
            tests=self.tests,
            measured=measured,
        )

    def _wait(self, requests: int) -> int | None:
        """Waits for the child, and returns its wait status, or None when its time is up."""
        while True:
            ended, status = os.waitpid(self.child, os.WNOHANG)
            if ended:
                return status
            allowed = max(self.timeout, IMPORT_SECONDS) if self.facts.importing else self.timeout
            allowed = TEARDOWN_SECONDS if self.facts.python_done else allowed
            elapsed = time.monotonic() - self.started
            if self.gauge and not self.facts.python_done:
                self.gauge.sample()
                # Time spent importing libraries does not count towards the time-out, up to a limit.
                elapsed = max(min(elapsed, self.gauge.seconds), elapsed - IMPORT_SECONDS)
            if elapsed > allowed:
                return None
            pause = SAMPLE_SECONDS if self.gauge else 0.05
            # Closed pipes mean that the child is about to exit.
            if requests in self._read(pause if self.open else 0.001, requests):
                with suppress(OSError):
                    os.killpg(self.child, signal.SIGKILL)
                _quit()  # The tool sends nothing during a run, so a readable pipe means that it exited.

    def _ask_for_stack(self) -> None:
        with suppress(OSError):
            os.kill(self.child, STACK_SIGNAL)
        time.sleep(0.05)

    def _read(self, wait: float, *also: int) -> list[int]:
        ready = select.select([*self.open, *also], [], [], wait)[0]
        for pipe in set(ready).intersection(self.open):
            data = os.read(pipe, 1 << 16)
            self.open[pipe].add(data)
            if not data:
                del self.open[pipe]
        *lines, self.events.kept = self.events.kept.split(b"\n")
        for line in lines:
            with suppress(ValueError, TypeError):
                news = decode(line, Facts)
                self.facts = self.facts.updated(news)
                if news.importing is not None or news.python_done or news.testing:
                    self.started = time.monotonic()
                if news.tested:
                    self.tests.append(news.tested)
                    with suppress(BrokenPipeError):
                        os.write(self.replies, b" ")  # A heartbeat, so a long suite does not look hung.
                if news.finished:
                    self.target_seconds = time.monotonic() - self.started
        return ready

    def _drain(self) -> None:
        # Bounded, as a process that escaped could write for ever.
        for _ in range(64):
            if not self._read(0):
                return


def _read_request(requests: int) -> Request:
    line = b""
    while not line.endswith(b"\n"):
        data = os.read(requests, 1 << 16)
        if not data:
            _quit()
        line += data
    return decode(line, Request)


def _await_tool_exit(replies: int) -> NoReturn:
    """Stops replying, now that a new supervisor has taken over, and exits once all children have ended.

    This process must stay until then, as a sandbox lasts only as long as its first process.
    """
    os.close(replies)
    with suppress(ChildProcessError):
        while True:
            os.wait()
    os._exit(0)


def _adopt_orphans() -> bool:
    """Makes detached descendants children of this process, so they can be found. Returns whether it could."""
    return sys.platform == "linux" and not ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _end_descendants(spare: int | None = None) -> None:
    while True:
        children = [pid for pid in _children() if pid != spare]
        if not children:
            return
        for pid in children:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


def _children() -> list[int]:
    me = os.getpid()
    with suppress(OSError), open(f"/proc/{me}/task/{me}/children") as listing:
        return [int(pid) for pid in listing.read().split()]
    # Not every kernel has that file. macOS has no /proc at all, so there only the process group is killed.
    children = []
    for pid in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else []):
        with suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) == me:
                children.append(int(pid))
    return children


def _quit() -> NoReturn:
    _end_descendants()
    os._exit(0)


def _close(*descriptors: int) -> None:
    for descriptor in descriptors:
        os.close(descriptor)
