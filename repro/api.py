"""The commands as Python functions. They print nothing, and raise `repro.errors.ReproError`."""

import os
from collections.abc import Callable, Sequence
from functools import wraps
from inspect import signature
from typing import Concatenate, ParamSpec, TypeVar

from repro.commands.bisect.command import bisect as _bisect
from repro.commands.explaining import AuditOptions, DiffOptions
from repro.commands.options import BisectOptions, RunOptions
from repro.commands.run.command import run as _run
from repro.errors import UsageError
from repro.model.audit import AuditResult
from repro.model.explanations import DiffResult
from repro.model.results import BisectResult, RunResult
from repro.progress import Progress

Reference = str | os.PathLike[str]

_Keywords = ParamSpec("_Keywords")
_Options = TypeVar("_Options")
_Target = TypeVar("_Target")
_Result = TypeVar("_Result")


def _with_keywords_of(
    options: Callable[_Keywords, _Options],
) -> Callable[[Callable[[_Target, _Options], _Result]], Callable[Concatenate[_Target, _Keywords], _Result]]:
    """Returns a decorator that turns a function's `options` parameter into one keyword for each field.

    Type checkers and `help` see those keywords too.
    """

    def decorate(
        function: Callable[[_Target, _Options], _Result],
    ) -> Callable[Concatenate[_Target, _Keywords], _Result]:
        @wraps(function)
        def with_keywords(target: _Target, /, *none: _Keywords.args, **keywords: _Keywords.kwargs) -> _Result:
            return function(target, options(*none, **keywords))

        own = signature(function)
        parameters = [own.parameters["target"], *signature(options).parameters.values()]
        vars(with_keywords)["__signature__"] = own.replace(parameters=parameters)
        return with_keywords

    return decorate


@_with_keywords_of(RunOptions)
def run(target: Reference | Sequence[Reference], /, options: RunOptions) -> RunResult:
    """Show whether a bug happens on each torch, as `repro run` does, for one target or a list of them.

    To test a command, pass `["--", "python", "train.py"]`. The keywords are the command-line options, with
    `with_` for `--with`. A bug report's code runs only with `yes=True`.
    """
    return _run(_words(target), options, Progress())


@_with_keywords_of(BisectOptions)
def bisect(target: Reference | Sequence[Reference], /, options: BisectOptions) -> BisectResult:
    """Find the release that brought a bug, and the one that fixed it, as `repro bisect` does.

    To test a command, pass `["--", "python", "train.py"]`. The keywords are the command-line options, with
    `from_` for `--from` and `with_` for `--with`. A bug report's code runs only with `yes=True`.
    """
    return _bisect(_words(target), options, Progress())


@_with_keywords_of(DiffOptions)
def diff(target: Reference | Sequence[Reference], /, options: DiffOptions) -> DiffResult:
    """Find the operators that differ between two builds, as `repro diff` does, given `torch="A,B"`.

    To test a command, pass `["--", "python", "train.py"]`. The keywords are the command-line options, with
    `with_` for `--with`. A bug report's code runs only with `yes=True`.
    """
    from repro.commands.diff.command import diff  # Late, as it imports NumPy, which is slow.

    return diff(_words(target), options, Progress())


@_with_keywords_of(AuditOptions)
def audit(target: Reference | Sequence[Reference], /, options: AuditOptions) -> AuditResult:
    """Find the operators that are less accurate than their inputs allow, as `repro audit` does.

    To test a command, pass `["--", "python", "train.py"]`. The keywords are the command-line options, with
    `with_` for `--with`. A bug report's code runs only with `yes=True`.
    """
    from repro.commands.audit import audit

    return audit(_words(target), options, Progress())


def _words(target: object) -> list[str]:
    return [_text(one) for one in (target if isinstance(target, list | tuple) else [target])]


def _text(target: object) -> str:
    if not isinstance(target, str | os.PathLike):
        raise UsageError(f"A target is a name, a path or a URL, not {target!r}.")
    return str(os.fspath(target))
