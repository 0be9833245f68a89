"""Runs pytest, and reports each test's outcome as it ends, so that a crash loses only one test."""

from __future__ import annotations

import importlib
import os
import re
import sys
import time
from collections import Counter
from contextlib import redirect_stdout
from typing import Any, Callable, Generator

from .failure import describe
from .gpu import finish_kernels
from .messages import Ending, Facts, Tested
from .ownership import OwnCode
from .supervisor import Run
from .testing import pytest_options

OUTPUT_CHARACTERS = 2000
_PASSED = Ending("passed")
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-f]+")


def run_suite(run: Run, seed: Callable[[], None]) -> Facts:
    pytest = importlib.import_module("pytest")
    for hook in ("cmdline_parse", "make_collect_report", "runtest_protocol"):
        pytest.hookimpl(hookwrapper=True)(getattr(_Recorder, f"pytest_{hook}"))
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
    if status not in (0, 5) and recorder.has_sent and not recorder.has_sent_failure:
        return Facts(ending=Ending("exit", str(status), "pytest failed, though no test did"))
    found = recorder.has_sent or run.request.done_tests
    return Facts(ending=None if found else Ending("skipped", message="no test was found"))


class _Recorder:
    """A pytest plugin that reports the start and the outcome of each test to the supervisor."""

    def __init__(self, run: Run, seed: Callable[[], None]) -> None:
        self._run, self._seed, self._own = run, seed, OwnCode(run.request)
        self._done, self._only = set(run.request.done_tests), set(run.request.only_files)
        self.fatal: Ending | None = None
        self.has_sent = self.has_sent_failure = False
        self._names: dict[int, str] = {}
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
        # Override `-x` and xdist: every test must run, and in this process.
        config.option.maxfail, config.option.dist = 0, "no"

    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        name = self._id(collector)
        if isinstance(collector, sys.modules["pytest"].File) and not _is_package(collector):
            if name in self._done or (self._only and name not in self._only):
                collector.collect = list
            else:
                self._start(name)
        outcome = yield
        if not outcome.excinfo and outcome.get_result().skipped:
            self._send(Tested(name, _skip(outcome.get_result())))

    def pytest_collection_finish(self, session: Any) -> None:
        seen: Counter[str] = Counter()
        for item in session.items:
            name = self._id(item)
            seen[name] += 1
            self._names[id(item)] = name if seen[name] == 1 else f"{name} #{seen[name]}"
        session.items[:] = [item for item in session.items if self._names[id(item)] not in self._done]
        self.testing = ""
        self._run.send(Facts(testing=""))

    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        self._next = self._names.get(id(item)) or self._id(item)
        if hasattr(item, "addSkip") and not hasattr(item, "addSubTest"):
            self._follow_subtests(item)
        yield

    def pytest_runtest_logstart(self) -> None:
        self._start(self._next)
        self._seed()

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._stdout = report.capstdout
        if report.failed:
            self._failed = self._failed or str(report.longrepr) or "it failed"
        elif hasattr(report, "context"):
            self._subtests.append(_skip(report) if report.skipped else _PASSED)
        elif report.skipped:
            self._skipped = _skip(report)

    def pytest_exception_interact(self, node: Any, call: Any, report: Any) -> None:
        error, name = call.excinfo.value, self._id(node)
        if type(error).__name__ in ("CollectError", "ConftestImportFailure"):
            error = error.__cause__ or error.__context__ or error
        self._own.script = os.path.normpath(os.path.join(self._own.start, name.partition("::")[0]))
        if type(error).__name__ == "FixtureLookupError":
            ending = Ending("exception", "NameError", f"no fixture '{error.argname}'", in_script=True)
        else:
            ending = describe(error, self._own)
        if ending.outcome == "skipped":  # `describe` calls it a skip, but pytest failed the test.
            ending = _failure(str(call.excinfo.value) if call.when == "collect" else ending.message)
        if call.when == "collect":
            self._send(Tested(name, ending))
        elif not report.skipped:
            self._error = self._error or ending

    def pytest_runtest_logfinish(self) -> None:
        # A strict xfail that passes has failed without an error.
        failure = self._error or (_failure(self._failed) if self._failed else None)
        only_skips = self._subtests and _PASSED not in self._subtests
        ending = failure or self._skipped or (self._subtests[0] if only_skips else _PASSED)
        error = finish_kernels()
        if error:
            # Every later test would fail too, so this one ends the process, as a crash does.
            self._run.send(Facts(ending=self._error or describe(error, self._own)))
            os._exit(1)
        seconds = round(time.monotonic() - self._started, 4)
        self._send(Tested(self.testing, ending, seconds, self._stdout[-OUTPUT_CHARACTERS:]))

    def _follow_subtests(self, item: Any) -> None:
        """Records the outcome of each unittest subtest of `item`.

        Before pytest 9, which old Pythons cannot run, one skipped subtest would end the whole test.
        """
        skip_test = item.addSkip

        def add_skip(case: Any, reason: str) -> None:
            if type(case).__name__ == "_SubTest":
                self._subtests.append(Ending("skipped", message=f"skipped: {reason}"))
            else:
                skip_test(case, reason)

        def add_subtest(case: Any, subtest: Any, error: Any) -> None:
            if error:
                item.addFailure(case, error)
            else:
                self._subtests.append(_PASSED)

        item.addSkip, item.addSubTest, item.failfast = add_skip, add_subtest, False

    def _start(self, name: str) -> None:
        self.testing, self._started, self._stdout, self._failed = name, time.monotonic(), "", ""
        self._error = self._skipped = None
        self._subtests: list[Ending] = []
        self._run.send(Facts(testing=name))

    def _send(self, tested: Tested) -> None:
        self.has_sent, self.testing = True, ""
        self.has_sent_failure = self.has_sent_failure or tested.ending.outcome not in ("passed", "skipped")
        self._run.send(Facts(testing="", tested=tested))

    def _id(self, node: Any) -> str:
        """Returns the node's test id, with its path relative to the working folder.

        pytest's own id leaves out the path of a file that is outside its rootdir.
        """
        path = os.path.dirname(_path(node)) if _is_package(node) else _path(node)
        _, installed, file = path.rpartition("/site-packages/")
        _, separator, test = str(node.nodeid).partition("::")
        file = file if installed else os.path.relpath(path, self._own.start)
        return file + separator + _ADDRESS.sub("*", test)


def _path(node: Any) -> str:
    return str(getattr(node, "path", None) or node.fspath)


def _is_package(node: Any) -> bool:
    """Returns whether the node is a package whose path is its `__init__.py`, as before pytest 8."""
    return type(node).__name__ == "Package" and _path(node).endswith("__init__.py")


def _failure(message: str) -> Ending:
    return Ending("exception", "Failed", message[:OUTPUT_CHARACTERS], deliberate=True)


def _skip(report: Any) -> Ending:
    if hasattr(report, "wasxfail"):
        return Ending("skipped", message=f"expected to fail: {report.wasxfail}".rstrip(": "))
    reason = str(report.longrepr[2]) if isinstance(report.longrepr, tuple) else ""
    return Ending("skipped", message="skipped: " + reason.replace("Skipped: ", "", 1))
