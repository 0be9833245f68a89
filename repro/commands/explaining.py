"""The options of `diff`, `audit` and `vary`, and the loading of the single target that each takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from repro.commands.declaring import option
from repro.commands.options import (
    Budgeting,
    Comparing,
    Fixing,
    LongRunning,
    RepoOptions,
    Running,
    Saving,
    ToleranceOptions,
)
from repro.errors import UsageError
from repro.targets.model import Reproducer, Script

FACTORS = ("backend", "threads", "cpu_capability", "onednn", "deterministic", "PYTHONHASHSEED")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False, init=False)
class ExplainOptions(Running, LongRunning, Budgeting):
    # These commands' runs depend on a temporary folder, so they cannot be resumed.
    resume: ClassVar[bool] = False  # type: ignore[misc]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DiffOptions(ToleranceOptions, ExplainOptions, RepoOptions, Saving):
    torch: str | None = option("The two builds, such as 1.13.1,2.0.0. --env can give either.", "A,B")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AuditOptions(Fixing, ExplainOptions, Saving):
    torch: str | None = option("The build.  [default: yours, or else the newest release]", "V")
    fail_on_bad: bool = option("Exit 1 if there is a finding.", default=False)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class VaryOptions(ExplainOptions, Comparing):
    factor: Sequence[str] = option(f"Try only this one of {', '.join(FACTORS)}. Repeatable.", "NAME", ())
    torch: str | None = option("The build.  [default: yours, or else the newest release]", "V")


def one_target(command: str, words: Sequence[str], options: ExplainOptions) -> Script:
    """Loads the single target of `diff`, `audit` or `vary`. `words` are its name, or `--` and a command.

    Raises UsageError for a reproducer (a file with CHECKS), which these commands do not take.
    """
    from repro.commands.cases import with_claim
    from repro.targets.command import load_command
    from repro.targets.load import load_target_or_suite, split_command

    references, typed = split_command(words, options.catalogue)
    if typed:
        return load_command(typed)
    if len(references) != 1:
        raise UsageError(f"{command} takes one target. Write a command after `--`: -- python FILE ARGS")
    target = load_target_or_suite(references[0], catalogues=options.catalogue, device=options.device)
    if isinstance(target, Reproducer):
        raise UsageError(
            f"{command} takes a script, a command, tests or a report, and {target.name} is a reproducer. "
            "Use `repro run` or `repro bisect` for it."
        )
    return with_claim(target, options.claim)
