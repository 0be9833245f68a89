"""This end of the conversation with one worker's agent."""

import itertools
import os
import pickle
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from repro.builds.net.waiting import in_background
from repro.errors import ReproError
from repro.progress import Advance, Progress
from repro.running.cluster import relay
from repro.running.cluster.agent import Agent, Order
from repro.running.cluster.messages import Call, Message, Notice, Reply, TaskState
from repro.running.cluster.parcel import belongings, pack
from repro.running.cluster.scheduler import SILENCE_SECONDS, ClusterError, LostError, Scheduler, first_line
from repro.running.cluster.survey import Survey
from repro.running.cluster.tuning import tuning_in
from repro.running.job import Job
from repro.running.session import CancelledError

P = ParamSpec("P")
T = TypeVar("T")

TICK_SECONDS = 0.1
SLOWEST_BYTES_PER_SECOND = 100_000


class Link:
    """Any thread may call it. Once it is lost it stays lost, and its calls raise LostError."""

    def __init__(
        self, scheduler: Scheduler, worker: Survey, order: Order, progress: Progress, stop: threading.Event
    ) -> None:
        self.worker, self.lost = worker, threading.Event()
        self._scheduler, self._order, self._progress, self._stop = scheduler, order, progress, stop
        self._token = uuid.uuid4().hex
        self._numbers = itertools.count(1)
        self._replies: dict[int, Future[Reply]] = {}
        self._bars: dict[int, tuple[ExitStack, Advance, int]] = {}
        self._sent: set[Path] = set()
        self._starting, self._sending = threading.Lock(), threading.Lock()
        self._started = False

    def call(
        self, lane: int, method: Callable[Concatenate[Agent, P], T], /, *arguments: P.args, **_: P.kwargs
    ) -> T:
        self._start()
        value: T = self._call(lane, method, arguments)
        return value

    @contextmanager
    def lane(self) -> Iterator[int]:
        """A thread of the agent's own, for calls that take long or belong together."""
        number = next(self._numbers)
        try:
            yield number
        finally:
            with suppress(LostError, CancelledError):
                self.call(number, Agent.leave)

    @contextmanager
    def place(self) -> Iterator[None]:
        """Wait until Dask gives us a thread on the worker, and its GPU if we use one, and hold them."""
        self._start()
        address, name = self.worker.address, self.worker.name
        number, granted = self._expect()
        task = self._scheduler.submit(
            address, relay.occupy, self._token, number, gpu=self.worker.gpu_resource
        )
        try:
            for ticks in itertools.count():
                if self._is_done(granted):
                    break
                if task.status == "error":
                    raise ClusterError(
                        f"The scheduler could not start a task ({first_line(task.exception())}). "
                        "Install the same repro and Dask there as here."
                    )
                if ticks * TICK_SECONDS == 10:
                    self._progress.notice(f"Waiting for worker {name}, which is busy with other tasks.")
            yield
        finally:
            with suppress(LostError, CancelledError):
                self._ask(relay.vacate, number)
            task.release()

    def send_files(self, job: Job) -> None:
        """Each goes to a worker once."""
        with self._sending:
            paths = [path for path in belongings(job) if path not in self._sent]
            if paths:
                self.call(0, Agent.receive, [item for path in paths for item in pack(path, job)])
                self._sent.update(paths)

    def pause(self, seconds: float) -> None:
        """Raises LostError if the worker does not outlast it."""
        self.lost.wait(seconds)
        self.call(0, Agent.stock, [])

    def close(self) -> None:
        """End the agent, and with it its runs."""
        self.lost.set()
        if self._started:
            with suppress(LostError):
                self._scheduler.ask(self.worker.address, relay.stop, self._token, seconds=relay.POLL_SECONDS)

    def _start(self) -> None:
        with self._starting:
            if self._started:
                return
            self._started = True
            hidden = {} if self.worker.gpus else {"CUDA_VISIBLE_DEVICES": ""}
            if not self._ask(relay.start, tuning_in(os.environ) | hidden):
                self.lost.set()
            threading.Thread(target=self._listen, daemon=True).start()
            try:
                self._call(0, Agent.begin, (self._order,))
            except ReproError:
                self.lost.set()
                raise

    def _call(self, lane: int, method: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        number, expected = self._expect()
        message = pickle.dumps(Call(number, lane, method, arguments))
        self._ask(relay.post, message, seconds=SILENCE_SECONDS + len(message) / SLOWEST_BYTES_PER_SECOND)
        reply = self._await(expected)
        if reply.error:
            raise type(reply.error)(f"on worker {self.worker.name}: {reply.error}")
        return reply.value

    def _expect(self) -> tuple[int, Future[Reply]]:
        number = next(self._numbers)
        return number, self._replies.setdefault(number, Future())

    def _ask(self, function: Callable[..., Any], *arguments: object, seconds: float = SILENCE_SECONDS) -> Any:
        self._check()
        ask = partial(self._scheduler.ask, self.worker.address, function, self._token, seconds=seconds)
        try:
            return self._await(in_background(lambda: ask(*arguments)))
        except LostError:
            self.lost.set()
            raise

    def _await(self, future: Future[T]) -> T:
        while not self._is_done(future):
            pass
        return future.result()

    def _is_done(self, future: Future[Any]) -> bool:
        if wait([future], TICK_SECONDS).done:
            return True
        self._check()
        return False

    def _check(self) -> None:
        if self._stop.is_set():
            raise CancelledError("the run was stopped")
        if self.lost.is_set():
            raise LostError

    def _listen(self) -> None:
        try:
            while not self.lost.is_set():
                messages = self._scheduler.ask(self.worker.address, relay.collect, self._token)
                if messages is None:
                    break
                for message in messages:
                    self._take(pickle.loads(message))
        except LostError:
            pass
        finally:
            self.lost.set()
            for bar, _, _ in self._bars.values():
                bar.close()

    def _take(self, message: Message) -> None:
        if isinstance(message, Reply):
            if expected := self._replies.pop(message.number, None):
                expected.set_result(message)
        elif isinstance(message, Notice):
            self._progress.notice(f"Worker {self.worker.name}: {message.message}")
        else:
            self._draw(message)

    def _draw(self, task: TaskState) -> None:
        if task.number not in self._bars:
            bar, title = ExitStack(), f"{task.description} on {self.worker.name}"
            advance = bar.enter_context(self._progress.task(title, task.total, task.unit))
            self._bars[task.number] = bar, advance, 0
        bar, advance, drawn = self._bars.pop(task.number)
        advance(task.done - drawn)
        if task.ended:
            bar.close()
        else:
            self._bars[task.number] = bar, advance, task.done
