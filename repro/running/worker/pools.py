"""Notes the failure of a pool's task that the script never asks about, which Python drops in silence."""

from __future__ import annotations

import atexit
from functools import wraps
from typing import Any

from . import first_failure
from .failure import describe
from .imports import when_imported
from .messages import Ending, Request
from .ownership import OwnCode


class PoolWatch:
    def __init__(self, request: Request) -> None:
        self._request, self._own = request, OwnCode(request)
        self._unseen: Ending | None = None
        self._asked = False
        """The script has seen some task's error, so what to make of them is its own affair."""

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
