"""The commands that let the user see both sides of a change for themselves."""

import re
from collections.abc import Iterator
from dataclasses import replace

from repro.commands.explaining import DiffOptions
from repro.commands.options import BisectOptions, EnteringOptions, RunOptions
from repro.model.results import BisectResult, Change
from repro.render.spans import sides_of
from repro.targets.model import Command, Script, Target


def with_commands(result: BisectResult, target: Target, options: BisectOptions) -> BisectResult:
    """A commit has no name that another command could take."""
    if options.build:
        return result
    changes = (
        replace(
            one, commands=(*_commands(result, one, target, options), *_diff(result, one, target, options))
        )
        for one in result.changes
    )
    return replace(result, changes=tuple(changes))


def _commands(result: BisectResult, change: Change, target: Target, options: BisectOptions) -> Iterator[str]:
    sides = sides_of(result, change)
    installing = {
        name: getattr(options, name)
        for name in ("source", "index_url", "full", "requirements", "device", "threads")
    }
    words = _typed(target, change)
    if words is None or change.metric or options.sandbox or any(side.source == "installed" for side in sides):
        shared = {
            name: getattr(options, name)
            for name in ("with_", "env", "sandbox", "file", "match", "metric", "catalogue")
        }
        torch = None if options.env else ",".join(side.version for side in sides)
        named = ["--", *target.words] if isinstance(target, Command) else [target.name]
        yield RunOptions(torch=torch, **installing, **shared).command_line("run", *named)
        return
    entering = EnteringOptions(with_=(*options.with_, *target.requirements), **installing)
    for side in sides:
        yield entering.command_line("exec", side.label, "--", *words)


def _diff(result: BisectResult, change: Change, target: Target, options: BisectOptions) -> Iterator[str]:
    """Where the output changed, `diff` can name the operator."""
    if not change.diff or not isinstance(target, Script) or options.env:
        return
    names = ("source", "index_url", "full", "with_", "requirements", "device", "threads", "sandbox", "file")
    torch = ",".join(side.version for side in sides_of(result, change))
    named = ["--", *target.words] if isinstance(target, Command) else [target.name]
    shared = {name: getattr(options, name) for name in names}
    yield DiffOptions(torch=torch, **shared).command_line("diff", *named)


def _typed(target: Target, change: Change) -> list[str] | None:
    """None for what only `repro run` can run: a report, a reproducer, or a script that needed repairs."""
    if change.tests and isinstance(target, Command):
        # The user's own options may be what lets the test run at all.
        has_options = any(word.startswith("-") for word in target.arguments)
        name = change.tests[0].rpartition("::")[2]
        name = name if re.fullmatch(r"[\w\[\].-]+", name) else name.partition("[")[0]
        return [*target.words, "-k", name] if has_options else ["pytest", change.tests[0]]
    if isinstance(target, Command):
        return list(target.words)
    if not isinstance(target, Script) or target.untrusted or target.edits:
        return None
    return ["pytest" if target.kind == "pytest" else "python", target.name]
