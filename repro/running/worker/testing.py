"""Hooks into unittest and pytest, whose exit status tells neither what failed nor whether anything ran."""

from __future__ import annotations

import os
import sys
from functools import wraps
from typing import Any, Callable

from . import first_failure
from .failure import describe
from .imports import when_imported
from .messages import Ending, Request
from .ownership import OwnCode


class Tally:
    """Tracks whether any unittest or pytest test ran, and notes failures. It is also a pytest plugin."""

    def __init__(self, request: Request) -> None:
        self._request, self._own = request, OwnCode(request)
        self.started = self.ran = False
        self.skipped = ""

    def follow_script(self) -> None:
        when_imported("unittest.result", lambda module: self._follow_unittest(module.TestResult))
        when_imported("pytest", self._follow_pytest)

    def nothing_ran(self) -> Ending | None:
        if self.ran or not self.started:
            return None
        return Ending("skipped", message=self.skipped or "no test was found")

    def pytest_exception_interact(self, call: Any) -> None:
        error = call.excinfo.value
        if type(error).__name__ == "CollectError":
            error = error.__cause__ or error.__context__ or error
        if type(error).__name__ == "FixtureLookupError":
            self.skipped = f"pytest has no fixture '{error.argname}'"
        else:
            self._fail(error)

    def pytest_collectreport(self, report: Any) -> None:
        if report.skipped:
            self.skipped = report.longrepr[2] if isinstance(report.longrepr, tuple) else "expected to fail"

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.pytest_collectreport(report)
        self.ran = self.ran or (report.when == "call" and not report.skipped)

    def _fail(self, error: BaseException) -> None:
        self.ran = True
        first_failure.note(self._request, describe(error, self._own))

    def _follow_pytest(self, pytest: Any) -> None:
        main = pytest.main

        @wraps(main)
        def main_with_plugin(args: Any = None, plugins: Any = None) -> Any:
            self.started = True
            sys.dont_write_bytecode = True  # pytest writes its rewritten modules beside the user's tests.
            return main(args, [*(plugins or ()), self])

        pytest.main = main_with_plugin

    def _follow_unittest(self, result: Any) -> None:
        def noting(name: str, method: Callable[..., None]) -> Callable[..., None]:
            def add(result: Any, *arguments: Any) -> None:
                self.started = True
                if name == "addSkip":
                    self.skipped = f"skipped: {arguments[-1]}"
                elif name in ("addError", "addFailure", "addSubTest") and arguments[-1]:
                    self._fail(arguments[-1][1])
                elif name != "startTestRun":
                    self.ran = True
                method(result, *arguments)

            return add

        for name in ("startTestRun", *(name for name in vars(result) if name.startswith("add"))):
            if name != "addDuration":
                setattr(result, name, noting(name, getattr(result, name)))


def pytest_options(request: Request) -> list[str]:
    """Prepares `sys` for pytest, and returns the command-line options to give it.

    They keep caches out of the user's folder, and leave C++ output uncaptured, so an abort's message is seen.
    """
    sys.dont_write_bytecode, sys.argv = True, ["pytest"]
    sys.path.insert(0, request.start)  # As `python -m pytest` does.
    cache = os.path.join(os.environ["TMPDIR"], "pytest-cache")
    return ["-q", "--tb=no", "--capture=sys", "-o", f"cache_dir={cache}"]
