"""Runs the user's script, module or pytest file. An exception from it is passed on to the caller."""

from __future__ import annotations

import importlib
import os
import sys
import traceback
from contextlib import redirect_stdout
from types import ModuleType
from typing import Any, Callable

from .messages import Ending, Facts, Request
from .testing import Tally, pytest_options


def execute(request: Request, name: str) -> ModuleType:
    file = request.file
    sys.argv = [file, *request.arguments]
    sys.path.insert(0, os.path.dirname(file))
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = file
    try:
        code = compile(request.source, file, "exec", dont_inherit=True)
    except (RecursionError, MemoryError):
        raise SyntaxError("it is nested too deeply for this Python") from None
    exec(code, vars(module))
    return module


def _execute_module(request: Request) -> None:
    import runpy

    sys.argv = list(request.arguments)
    sys.path.insert(0, request.start)
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        # What `python -m` calls. The public function would drop the module before its threads have ended.
        runpy._run_module_as_main(sys.argv[0])  # type: ignore[attr-defined]
    except SystemExit as stop:
        if type(stop.__context__).__module__ == "runpy":
            raise ModuleNotFoundError(str(stop.__context__)) from None
        raise


def _run_script(request: Request) -> Facts:
    tally = Tally(request)
    tally.follow_script()
    try:
        if request.kind == "module":
            _execute_module(request)
        else:
            execute(request, "__main__")
    except SystemExit as stop:
        # Test runners exit with 4 or 5 when they find nothing to run.
        if stop.code not in (None, 0) and not (stop.code in (4, 5) and tally.nothing_ran()):
            raise
        steps = traceback.walk_tb(stop.__traceback__)
        lines = [line for frame, line in steps if frame.f_code.co_filename == request.file]
        return Facts(ending=tally.nothing_ran(), exit_line=lines[-1] if lines else None)
    return Facts(ending=tally.nothing_ran())


class _PassOnPrints:
    """A pytest plugin that shows what the tests print, without pytest's own chatter."""

    def __init__(self) -> None:
        self._stdout = sys.stdout

    def pytest_collectreport(self, report: Any) -> None:
        self._stdout.write(report.capstdout)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "call":
            self._stdout.write(report.capstdout)


def _run_pytest(request: Request) -> Facts:
    pytest = importlib.import_module("pytest")
    tally = Tally(request)
    test = f"{request.file}::{request.test}" if request.test else request.file
    plugins = [tally, _PassOnPrints()]
    with redirect_stdout(sys.stderr):
        status = int(pytest.main([test, *pytest_options(request), "--runxfail"], plugins))
    if tally.skipped and not tally.ran:
        return skipped(tally.skipped)
    if status > 1:
        return skipped(f"pytest could not find or start {request.test or 'any test'}")
    return Facts(ending=Ending("exit", "1") if status else None)


def _list_checks(request: Request) -> Facts:
    return Facts(value=[str(name) for name in execute(request, "reproducer").CHECKS])


def skipped(reason: str) -> Facts:
    return Facts(ending=Ending("skipped", message=reason))


RUNNERS: dict[str, Callable[[Request], Facts]] = {
    "script": _run_script,
    "module": _run_script,
    "pytest": _run_pytest,
    "list": _list_checks,
}
