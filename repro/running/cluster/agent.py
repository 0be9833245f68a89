"""One command's process on one worker: it does there what the tool does when it has no cluster.

It is apart from the Dask worker so that it can have the user's folder and variables, and so that it can still
end its runs when the worker is killed.
"""

import itertools
import os
import pickle
import signal
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from math import inf
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeVar

from repro.builds.model import BuildOptions
from repro.builds.provider import Provider
from repro.builds.sources import installed
from repro.credentials import redact
from repro.errors import NoAnswerError, ReproError, UsageError
from repro.model.observation import Observation
from repro.model.point import Build
from repro.progress import Advance, Progress, Unit
from repro.running.cluster.messages import Call, Message, Notice, Reply, TaskState
from repro.running.cluster.parcel import Item, mirrored, unpack
from repro.running.executor import LocalExecutor
from repro.running.job import Job

T = TypeVar("T")

BAR_UPDATE_SECONDS = 0.5


@dataclass(frozen=True)
class Order:
    """The command, as far as a worker needs to know it."""

    options: BuildOptions
    envs: tuple[str, ...]
    folder: str


@dataclass(frozen=True)
class Stock:
    costs: dict[str, float]
    """By build id. Infinite for an environment of the user's that this worker lacks."""
    installs: int
    downloaded_bytes: int


class Agent:
    """A link calls these methods."""

    def __init__(self, root: Path, progress: Progress) -> None:
        self._root, self._progress = root, progress
        self._lane = threading.local()
        self._executor: LocalExecutor | None = None

    def begin(self, order: Order) -> None:
        folder = mirrored(order.folder, self._root)
        folder.mkdir(parents=True, exist_ok=True)
        os.chdir(folder)
        self._provider = Provider(order.options, self._progress, order.envs)
        self._executor = LocalExecutor(self._provider, self._progress)

    def consult(self, question: Callable[[Provider], T]) -> T:
        return question(self._provider)

    def stock(self, builds: Sequence[Build]) -> Stock:
        return Stock({build.id: self._cost(build) for build in builds}, *self._provider.spent())

    def receive(self, items: list[Item]) -> None:
        unpack(items, self._root)

    def prefetch(self, build: Build, job: Job, path: str | None) -> None:
        assert self._executor is not None
        self._executor.prefetch(build, self._here(job, path))

    def run(self, build: Build, job: Job, path: str | None, fork: bool) -> tuple[Observation, bool]:
        """What happened, and whether the next run can be a fork. The lane keeps its bench open."""
        assert self._executor is not None
        lane = self._lane
        if not hasattr(lane, "bench"):
            lane.held = ExitStack()
            lane.bench = lane.held.enter_context(self._executor.bench(build))
        seen = lane.bench.run(self._here(job, path), fork=fork)
        # The copy's place differs between workers, which must not look like a difference between builds.
        texts = ("stdout", "stderr", "message", "traceback")
        restored = {name: getattr(seen, name).replace(str(self._root), "") for name in texts}
        return replace(seen, **restored), lane.bench.can_fork

    def leave(self) -> None:
        """The last call in a lane."""
        if hasattr(self._lane, "held"):
            self._lane.held.close()

    def cancel(self) -> None:
        if self._executor:
            self._executor.cancel()

    def _here(self, job: Job, path: str | None) -> Job:
        return replace(job, path=mirrored(path, self._root) if path else None)

    def _cost(self, build: Build) -> float:
        if build.location is None:
            return self._provider.install_cost(build)
        with suppress(UsageError):
            if replace(installed.named(build.location), label=build.label) == build:
                return 0
        return inf


def serve(channel: Connection) -> None:
    """Until the channel closes, which it does however the command or the worker ends."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    outbox = _Outbox(channel)
    lanes: dict[int, ThreadPoolExecutor] = defaultdict(lambda: ThreadPoolExecutor(1))
    with tempfile.TemporaryDirectory(prefix="repro-files-", ignore_cleanup_errors=True) as root:
        agent = Agent(Path(root).resolve(), outbox)
        with suppress(EOFError, OSError, KeyboardInterrupt):
            while True:
                call: Call = pickle.loads(channel.recv_bytes())
                lanes[call.lane].submit(_answer, agent, call, outbox)
                if call.method is Agent.leave:
                    lanes.pop(call.lane).shutdown(wait=False)
        # From here on runs end because we stop them, and that is nothing to report.
        outbox.open = False
        agent.cancel()
        for lane in lanes.values():
            lane.submit(agent.leave)
            lane.shutdown()


def _answer(agent: Agent, call: Call, outbox: "_Outbox") -> None:
    try:
        outbox.send(Reply(call.number, call.method(agent, *call.arguments)))
    except ReproError as error:
        plain = UsageError if isinstance(error, UsageError) else NoAnswerError
        outbox.send(Reply(call.number, error=plain(redact(str(error)))))
    except Exception as error:
        outbox.send(Reply(call.number, error=NoAnswerError(redact(f"{type(error).__name__}: {error}"))))


class _Outbox(Progress):
    def __init__(self, channel: Connection) -> None:
        self._channel, self._lock = channel, threading.Lock()
        self._numbers = itertools.count()
        self.open = True

    def send(self, message: Message) -> None:
        with self._lock, suppress(OSError):
            if self.open:
                self._channel.send_bytes(pickle.dumps(message))

    def notice(self, message: str) -> None:
        self.send(Notice(redact(message)))

    @contextmanager
    def task(self, description: str, total: int | None = None, unit: Unit = "steps") -> Iterator[Advance]:
        state = TaskState(next(self._numbers), description, total, unit)
        done, sent_at, counting = 0, time.monotonic(), threading.Lock()

        def advance(amount: int) -> None:
            nonlocal done, sent_at
            with counting:
                done += amount
                if time.monotonic() - sent_at > BAR_UPDATE_SECONDS:
                    sent_at = time.monotonic()
                    self.send(replace(state, done=done))

        self.send(state)
        try:
            yield advance
        finally:
            self.send(replace(state, done=done, ended=True))
