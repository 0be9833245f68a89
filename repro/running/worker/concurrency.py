"""Makes an error in a thread or a child process fail the run. Python itself would only print it."""

from __future__ import annotations

import atexit
import os
import signal
import sys
import threading
import traceback
from functools import wraps
from typing import Any

from . import first_failure
from .failure import describe
from .imports import when_imported
from .messages import Ending, Request, decode, encode
from .meter import measure_to_the_end
from .ownership import OwnCode

# Only these count as a child's crash. A script may send other signals to stop its children.
_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL)
_STARTED_AT = "_repro_started_at"


def watch_spawned(line: bytes) -> None:
    """Starts watching for failures in a spawned interpreter, before it loads the script."""
    request = decode(line, Request)
    watch, show = ConcurrencyWatch(request), sys.excepthook
    measure_to_the_end(request)

    def note_and_show(kind: Any, error: BaseException, frames: Any) -> None:
        watch.note(error)
        show(kind, error, frames)

    sys.excepthook = note_and_show
    watch.start()


class ConcurrencyWatch:
    def __init__(self, request: Request) -> None:
        self._request, self._own = request, OwnCode(request)

    def start(self) -> None:
        self._watch_runs(threading.Thread, "_bootstrap_inner")
        when_imported("multiprocessing.process", lambda module: self._watch_processes(module.BaseProcess))
        when_imported("multiprocessing.spawn", self._follow_spawns)

    def note(self, error: BaseException, started_at: int | None = None) -> None:
        """Records a thread's or a child's error as the run's failure, if the user's code is involved.

        `started_at` is the line of the script that started the thread or child. It is 0 if another of the
        user's modules started it, and None if a library did or the starter is unknown.
        """
        files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
        if isinstance(error, SystemExit):
            # Only an exit in the user's code counts. A library reports to the parent in its own way.
            counts = error.code not in (None, 0) and files[-1] in self._own
        else:
            counts = started_at is not None or any(file in self._own for file in files)
        if counts and not isinstance(error, KeyboardInterrupt):
            ending = describe(error, self._own)
            if started_at and not ending.line:
                ending = ending._replace(line=started_at, top_line=started_at)
            first_failure.note(self._request, ending)

    def _watch_runs(self, kind: Any, bootstrap_name: str) -> None:
        """Patches the thread or process class `kind` to note where each is started, and what `run` raises."""
        start, bootstrap = kind.start, getattr(kind, bootstrap_name)

        @wraps(start)
        def marking_start(task: Any) -> None:
            caller = sys._getframe(1)
            if caller.f_code.co_filename in self._own:
                in_script = caller.f_code.co_filename == self._own.script
                setattr(task, _STARTED_AT, caller.f_lineno if in_script else 0)
            start(task)

        def watching_bootstrap(task: Any, *arguments: Any, **options: Any) -> Any:
            run = task.run

            def watched_run() -> None:
                del task.run  # Break the reference cycle, so that the task's arguments can be freed.
                try:
                    run()
                except BaseException as error:
                    self.note(error, getattr(task, _STARTED_AT, None))
                    raise

            task.run = watched_run
            return bootstrap(task, *arguments, **options)

        kind.start = marking_start
        setattr(kind, bootstrap_name, watching_bootstrap)

    def _watch_processes(self, kind: Any) -> None:
        self._watch_runs(kind, "_bootstrap")
        join = kind.join

        @wraps(join)
        def checking_join(process: Any, timeout: float | None = None) -> None:
            join(process, timeout)
            status, line = process.exitcode or 0, getattr(process, _STARTED_AT, None)
            if line is not None and -status in _CRASHES:
                first_failure.note(self._request, Ending("signal", signal.Signals(-status).name))
            elif line is not None and status > 0:
                first_failure.note(self._request, Ending("exit", str(status), "", line or None, line or None))

        kind.join = checking_join

    def _follow_spawns(self, spawn: Any) -> None:
        prepare, watch = spawn.get_preparation_data, _WatchWhenUnpickled(self._request)
        spawn.get_preparation_data = lambda name: {**prepare(name), "repro": watch}


class _WatchWhenUnpickled:
    """Makes a spawned child report its errors too.

    multiprocessing pickles this object for the child, where unpickling it installs the error hooks.
    """

    def __init__(self, request: Request) -> None:
        self._request = request

    def __reduce__(self) -> tuple[Any, ...]:
        import runpy

        start = os.path.join(os.path.dirname(__file__), "start.py")
        return runpy.run_path, (start, {"REQUEST": encode(self._request._replace(source=""))}, "__spawned__")


class PoolWatch:
    """Fails the run if a pool's task or a future raises, and the script never looks at any failed task."""

    def __init__(self, request: Request) -> None:
        self._request, self._own = request, OwnCode(request)
        self._unseen: Ending | None = None
        self._asked = False
        """Whether the script has fetched any task's error. If so, handling errors is left to the script."""

    def start(self) -> None:
        when_imported("multiprocessing.pool", self._watch_pools)
        when_imported("concurrent.futures._base", lambda module: self._watch_futures(module.Future))
        atexit.register(self._note_unseen)

    def _watch_futures(self, kind: Any) -> None:
        set_exception = kind.set_exception

        def keeping(future: Any, error: BaseException) -> None:
            self._keep_unseen(error)
            set_exception(future, error)

        kind.set_exception = keeping
        for name in ("result", "exception"):
            self._watch_asking(kind, name, lambda future: future._exception is not None)

    def _watch_pools(self, pool: Any) -> None:
        def keeping(set_result: Any) -> Any:
            def keep_and_set(result: Any, index: int, outcome: tuple[bool, Any]) -> None:
                if not outcome[0] and not result._error_callback:
                    self._keep_unseen(outcome[1])
                set_result(result, index, outcome)

            return keep_and_set

        for kind in (pool.ApplyResult, pool.MapResult):
            kind._set = keeping(kind._set)
        self._watch_asking(pool.ApplyResult, "get", lambda result: result.ready() and not result._success)

    def _watch_asking(self, kind: Any, name: str, has_failed: Any) -> None:
        ask = getattr(kind, name)

        @wraps(ask)
        def asking(task: Any, timeout: float | None = None) -> Any:
            try:
                return ask(task, timeout)
            finally:
                self._asked = self._asked or has_failed(task)

        setattr(kind, name, asking)

    def _keep_unseen(self, error: BaseException) -> None:
        if self._unseen is None and isinstance(error, Exception):
            ending = describe(error, self._own)
            self._unseen = ending if ending.line else None

    def _note_unseen(self) -> None:
        if self._unseen and not self._asked:
            first_failure.note(self._request, self._unseen)
