"""Whether a smaller script has slipped to another of the changes between two releases."""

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
    is_likely: bool
    note: str


def changes_in(script: Script, good: Point, bad: Point, runner: Runner, on_good: Observation) -> Changes:
    """Returns the operators that differ between the two builds when the script runs.

    Calls are replayed with the good side's inputs, since the bug may have corrupted the bad side's.
    """
    with paired(script, [good, bad], runner, USUAL) as pair:
        try:
            found = compare(pair, [pair.sides[0].record(on_good)] * 2).differences
        except NoAnswerError:
            return {}
    # torch's own code makes calls that only its own release accepts.
    relevant = (one for one in reversed(found) if one.kind != "error" or not one.program.call.through)
    return {one.program.call.name: one.kind for one in relevant}


def slip_between(whole: Changes, small: Changes) -> Slip | None:
    shown = [name for name, kind in small.items() if kind != "rounding"]
    if shown and not any(whole.get(name) == small[name] for name in shown):
        names = ", ".join(shown)
        return Slip(True, f"A smaller script showed a change in {names}, which may be another bug.")
    if lost := [name for name, kind in whole.items() if kind == "value" and name not in small]:
        names = ", ".join(lost)
        return Slip(not small, f"A smaller script lost the change in {names}, and may show another bug.")
    return None
