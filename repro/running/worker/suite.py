"""Runs pytest, and tells each test's outcome as it ends, so that a crash loses only its own."""

from __future__ import annotations

import importlib
import os
import sys
import time
from contextlib import redirect_stdout
from typing import Any, Callable, Generator

from .failure import describe
from .messages import Ending, Facts, Tested
from .ownership import OwnCode
from .supervisor import Run
from .testing import pytest_options

OUTPUT_CHARACTERS = 2000


def run_suite(run: Run, seed: Callable[[], None]) -> Facts:
    pytest = importlib.import_module("pytest")
    pytest.hookimpl(hookwrapper=True)(_Recorder.pytest_cmdline_parse)
    recorder = _Recorder(run, seed)
    words = [*pytest_options(run.request), "--continue-on-collection-errors", *run.request.arguments]
    with redirect_stdout(sys.stderr):
        status = int(pytest.main(words, [recorder]))
    if recorder.fatal:
        return Facts(ending=recorder.fatal)
    if recorder.testing:
        return Facts(ending=Ending("exit", str(status), "it stopped pytest"))
    if status in (2, 3):
        return Facts(ending=Ending("skipped", message=f"pytest stopped early, with exit status {status}"))
    found = recorder.told or run.request.done_tests
    return Facts(ending=None if found else Ending("skipped", message="no test was found"))


class _Recorder:
    """A pytest plugin."""

    def __init__(self, run: Run, seed: Callable[[], None]) -> None:
        self._run, self._seed, self._own = run, seed, OwnCode(run.request)
        self._done, self._only = set(run.request.done_tests), set(run.request.only_files)
        self.fatal: Ending | None = None
        self.told = False
        self.testing = self._failed = ""
        self._error: Ending | None = None
        self._skipped: Ending | None = None

    def pytest_cmdline_parse(self) -> Generator[None, Any, None]:
        outcome = yield
        error = outcome.excinfo and outcome.excinfo[1]
        if type(error).__name__ == "ConftestImportFailure":
            self.fatal = describe(error.__cause__ or error.__context__, self._own)
        elif error:
            said = [line for line in str(error).splitlines() if "error" in line] or [str(error)]
            self.fatal = Ending("skipped", message=f"pytest does not start: {said[0]}")

    def pytest_configure(self, config: Any) -> None:
        self._config = config
        # Every test must get its turn, and in this process.
        config.option.maxfail, config.option.dist = 0, "no"

    def pytest_make_collect_report(self, collector: Any) -> Any:
        if not isinstance(collector, sys.modules["pytest"].File):
            return None
        file = self._id(collector.nodeid)
        if file in self._done or (self._only and file not in self._only):
            return sys.modules["_pytest.reports"].CollectReport(collector.nodeid, "passed", None, [])
        self._start(file)
        return None

    def pytest_collectreport(self, report: Any) -> None:
        if report.skipped:
            self._tell(Tested(self._id(report.nodeid), _skip(report)))

    def pytest_collection_finish(self, session: Any) -> None:
        session.items[:] = [item for item in session.items if self._id(item.nodeid) not in self._done]
        self.testing = ""
        self._run.tell(Facts(testing=""))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._start(self._id(nodeid))
        self._seed()

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._stdout = report.capstdout
        if report.failed:
            self._failed = self._failed or str(report.longrepr)
        elif report.skipped:
            self._skipped = _skip(report)

    def pytest_exception_interact(self, node: Any, call: Any, report: Any) -> None:
        error, name = call.excinfo.value, self._id(node.nodeid)
        if type(error).__name__ in ("CollectError", "ConftestImportFailure"):
            error = error.__cause__ or error.__context__ or error
        self._own.script = os.path.normpath(os.path.join(self._own.start, name.partition("::")[0]))
        if type(error).__name__ == "FixtureLookupError":
            ending = Ending("exception", "NameError", f"no fixture '{error.argname}'", in_script=True)
        else:
            ending = describe(error, self._own)
        if getattr(report, "when", "collect") == "collect":
            self._tell(Tested(name, ending))
        else:
            self._error = self._error or ending

    def pytest_runtest_logfinish(self) -> None:
        # A strict xfail that passes has failed without an error.
        failure = Ending("exception", "Failed", self._failed[:OUTPUT_CHARACTERS], deliberate=True)
        ending = self._error or (failure if self._failed else self._skipped or Ending("passed"))
        seconds = round(time.monotonic() - self._started, 4)
        self._tell(Tested(self.testing, ending, seconds, self._stdout[-OUTPUT_CHARACTERS:]))

    def _start(self, name: str) -> None:
        self.testing, self._started, self._stdout, self._failed = name, time.monotonic(), "", ""
        self._error = self._skipped = None
        self._run.tell(Facts(testing=name))

    def _tell(self, tested: Tested) -> None:
        self.told, self.testing = True, ""
        self._run.tell(Facts(testing="", tested=tested))

    def _id(self, nodeid: str) -> str:
        """As the user would type it in the current folder."""
        file, separator, test = nodeid.partition("::")
        root = getattr(self._config, "rootpath", None) or self._config.rootdir
        return os.path.relpath(os.path.join(root, file), self._own.start) + separator + test


def _skip(report: Any) -> Ending:
    if hasattr(report, "wasxfail"):
        return Ending("skipped", message=f"expected to fail: {report.wasxfail}".rstrip(": "))
    reason = str(report.longrepr[2]) if isinstance(report.longrepr, tuple) else ""
    return Ending("skipped", message="skipped: " + reason.replace("Skipped: ", "", 1))
