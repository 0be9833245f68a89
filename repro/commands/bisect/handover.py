"""Writes the shell commands that let users see for themselves the behaviour before and after a change."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from repro.commands.bisect.causes import PYTHON
from repro.commands.explaining import DiffOptions
from repro.commands.options import BisectOptions, EnteringOptions, RunOptions
from repro.model.point import Build
from repro.model.results import BisectResult, BuildFields, Change
from repro.model.suite import WHOLE
from repro.render.spans import sides_of
from repro.targets.model import Command, Script, Target

_INSTALLING = ("source", "index_url", "full", "requirements", "device", "threads")
_RUNNING = (*_INSTALLING, "with_", "sandbox", "file", "writable")
_JUDGING = (*_RUNNING, "env", "match", "metric", "catalogue", "claim")


def with_commands(result: BisectResult, target: Target, options: BisectOptions, torch: Build) -> BisectResult:
    """Adds to each change in the result the shell commands that show the behaviour before and after it.

    `torch` is the fixed build of a `--package` search. A bisection of commits gets no commands, since a
    command line cannot select the build of one commit.
    """
    if options.build:
        return result

    def commands(change: Change) -> Iterator[str]:
        if result.package:
            for version in (change.before, change.after):
                pinned = replace(options, with_=(*options.with_, f"{result.package}=={version}"))
                yield from _on_builds([torch], change, target, pinned)
            return
        sides = sides_of(result, change)
        yield from _on_builds(sides, change, target, options)
        if change.cause_versions and change.cause != PYTHON and not options.env:
            shared = _shared(options, (*_JUDGING, "rtol", "atol", "compare"))
            old, new = change.cause_versions
            search = BisectOptions(package=change.cause, torch=change.after, from_=old, to=new, **shared)
            yield search.command_line("bisect", *_named(target))
        elif change.diff and result.is_of_torch(change) and isinstance(target, Script) and not options.env:
            both = DiffOptions(torch=f"{change.before},{change.after}", **_shared(options, _RUNNING))
            yield both.command_line("diff", *_named(target))

    return replace(
        result, changes=tuple(replace(one, commands=tuple(commands(one))) for one in result.changes)
    )


def _on_builds(
    builds: Sequence[Build | BuildFields], change: Change, target: Target, options: BisectOptions
) -> Iterator[str]:
    words = _direct_command(target, change)
    if words is None or change.metric or options.sandbox or any(one.source == "installed" for one in builds):
        torch = None if options.env else ",".join(one.version for one in builds)
        yield RunOptions(torch=torch, **_shared(options, _JUDGING)).command_line("run", *_named(target))
        return
    entering = EnteringOptions(with_=(*options.with_, *target.requirements), **_shared(options, _INSTALLING))
    for build in builds:
        yield entering.command_line("exec", build.label, "--", *words)


def _shared(options: BisectOptions, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names}


def _named(target: Target) -> list[str]:
    return ["--", *target.words] if isinstance(target, Command) else [target.name]


def _direct_command(target: Target, change: Change) -> list[str] | None:
    """Returns the command that runs the target directly, without repro.

    It is None for what only `repro run` can run: a report, a reproducer, or a script that needed repairs.
    """
    if change.tests and isinstance(target, Command):
        # The user's own options may be what lets the test run at all.
        has_options = any(word.startswith("-") for word in target.arguments)
        test = change.tests[0]
        if test == WHOLE:
            return list(target.words)
        # pytest does not know the `*` (a varying id) or the ` #N` (a duplicate) in repro's test names.
        test = re.split(r"\[| #", test)[0] if re.search(r"\*| #\d+$", test) else test
        name = test.rpartition("::")[2]
        name = name if re.fullmatch(r"[\w\[\].-]+", name) else name.partition("[")[0]
        return [*target.words, "-k", name] if has_options else ["pytest", test]
    if isinstance(target, Command):
        return list(target.words)
    if not isinstance(target, Script) or target.untrusted or target.edits:
        return None
    return ["pytest" if target.kind == "pytest" else "python", target.name]
