"""Detects when a shrunk script shows another difference between two releases than the original did."""

from collections.abc import Mapping
from dataclasses import dataclass

from repro.commands.diff.command import paired
from repro.errors import NoAnswerError
from repro.model.closeness import USUAL
from repro.model.explanations import FindingKind
from repro.model.observation import Observation
from repro.model.point import Point
from repro.running.runner import Runner
from repro.targets.model import Script
from repro.tracing.comparing import compare

Changes = Mapping[str, FindingKind]
"""The operators that differ, each with its most serious kind of difference."""


@dataclass(frozen=True)
class Slip:
    """A warning that the shrunk script may show another bug than the original."""

    is_likely: bool
    note: str


def changes_in(script: Script, good: Point, bad: Point, runner: Runner, on_good: Observation) -> Changes:
    """Returns the operators that differ between the two builds when the script runs.

    Both builds replay the calls recorded on the good build, since on the bad build the bug may already have
    corrupted the inputs.
    """
    with paired(script, [good, bad], runner, USUAL) as pair:
        try:
            found = compare(pair, [pair.sides[0].record(on_good)] * 2).differences
        except NoAnswerError:
            return {}
    # Ignore errors in calls that torch makes internally, which another release may simply not accept.
    relevant = (one for one in reversed(found) if one.kind != "error" or not one.program.call.through)
    return {one.program.call.name: one.kind for one in relevant}


def slip_between(whole: Changes, small: Changes) -> Slip | None:
    """Returns a warning if the operators that differ for the shrunk script (`small`) suggest another bug."""
    shown = [name for name, kind in small.items() if kind != "rounding"]
    if shown and not any(whole.get(name) == small[name] for name in shown):
        names = ", ".join(shown)
        return Slip(True, f"A smaller script showed a change in {names}, which may be another bug.")
    if lost := [name for name, kind in whole.items() if kind == "value" and name not in small]:
        names = ", ".join(lost)
        return Slip(not small, f"A smaller script lost the change in {names}, and may show another bug.")
    return None
