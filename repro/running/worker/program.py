"""Runs any command, such as a shell script, and watches each Python process that it starts.

A `sitecustomize` on PYTHONPATH makes each of them report its errors and its torch, as a script's run does.
They report through files, since the command need not pass the worker's pipes on.
"""

from __future__ import annotations

import atexit
import os
import runpy
import shlex
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from typing import Any

from . import bytecode
from .failure import describe
from .imports import start_up_hook
from .logs import copy_logs
from .messages import Ending, Facts, Request, decode, encode
from .meter import measure_to_the_end
from .ownership import OwnCode
from .supervisor import Run
from .torch_watch import TorchWatch

# Replaces pip, since the pip on the user's PATH would install into their own environment.
_NO_PIP = b"#!/bin/sh\necho 'pip is not available in a run: pass --with or -r to repro' >&2\nexit 126\n"
_CANNOT_RUN = (126, 127)
_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL)


def run_program(run: Run) -> Facts:
    folder = tempfile.mkdtemp()
    _lay_out(folder, run.request)
    paths = {
        name: os.pathsep.join(filter(None, [folder, os.getenv(name)])) for name in ("PATH", "PYTHONPATH")
    }
    try:
        status = subprocess.call(run.request.arguments, env={**os.environ, **paths})
    except OSError as error:
        return Facts(
            ending=Ending("skipped", message=f"cannot run {run.request.arguments[0]}: {error.strerror}")
        )
    with open(os.path.join(folder, "log"), "rb") as log, open(run.log, "wb", closefd=False) as pipe:
        pipe.writelines(log)
    facts = _facts_in(folder)
    return facts._replace(importing=None, ending=_ending(status, facts.ending))


def watch_started(folder: str) -> None:
    """Sets up reporting in a Python process that the user's command started, before it runs any code."""
    with open(os.path.join(folder, "request"), "rb") as file:
        request = decode(file.read(), Request)
    events, log = (
        os.open(os.path.join(folder, name), os.O_WRONLY | os.O_APPEND) for name in ("events", "log")
    )
    run, watch, own, show = Run(request, events, -1, log), TorchWatch(), OwnCode(request), sys.excepthook

    def send_and_show(kind: Any, error: BaseException, frames: Any) -> None:
        own.script = getattr(sys.modules["__main__"], "__file__", "<string>")
        run.send(Facts(ending=describe(error, own)))
        show(kind, error, frames)

    def find_or_send_error(*arguments: Any) -> Any:
        try:
            return find(*arguments)
        except Exception as error:
            if type(error).__module__ == "runpy":  # `python -m` turns this one into an exit.
                run.send(Facts(ending=Ending("exception", "ModuleNotFoundError", str(error))))
            raise

    finder: Any = runpy
    find, finder._get_module_details = finder._get_module_details, find_or_send_error
    sys.excepthook = send_and_show
    run.send(Facts(ending=Ending("passed")))  # Clear any earlier Python's error, as the command went on.
    watch.follow(run)
    bytecode.follow(run)
    watch.before_target()
    if sys.stderr:
        copy_logs(own, log)
    run.start_hook()
    measure_to_the_end(request)
    atexit.register(lambda: run.send(watch.after_target()))


def _lay_out(folder: str, request: Request) -> None:
    python = os.fsencode(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    files = {
        "sitecustomize.py": start_up_hook("__started__", folder).encode(),
        "request": encode(request),
        "events": b"",
        "log": b"",
        "python": python,
        "python3": python,
        **dict.fromkeys(("pip", "pip3"), _NO_PIP),
    }
    for name, contents in files.items():
        with open(os.open(os.path.join(folder, name), os.O_CREAT | os.O_WRONLY, 0o700), "wb") as file:
            file.write(contents)


def _facts_in(folder: str) -> Facts:
    """Merges what the command's Python processes reported. The latest value of each field wins.

    But if any of them imported a torch other than the one under test, that torch's path and version are kept.
    """
    from importlib.util import find_spec

    sys.meta_path[:] = [finder for finder in sys.meta_path if not isinstance(finder, TorchWatch)]
    facts, stray, ours = Facts(), Facts(), getattr(find_spec("torch"), "origin", None)
    with open(os.path.join(folder, "events"), "rb") as lines:
        for line in lines:
            with suppress(ValueError, TypeError):
                news = decode(line, Facts)
                facts = facts.updated(news)
                stray = news if news.torch_file not in (None, ours) else stray
    return facts.updated(stray)


def _ending(status: int, last: Ending | None) -> Ending | None:
    if not status:
        return None
    if status in _CANNOT_RUN:
        return Ending("skipped", message=f"a command was not found, or cannot be run (exit status {status})")
    # A shell exits with 128 + N when its child is killed by signal N.
    if status < 0 or status - 128 in _CRASHES:
        return Ending("signal", signal.Signals(-status if status < 0 else status - 128).name)
    return last if last and last.outcome != "passed" else Ending("exit", str(status))
