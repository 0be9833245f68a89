"""Looks up how a reproducer's checks did on each release, for the picture and tables of a bug's history."""

from collections.abc import Sequence
from itertools import pairwise

from repro.model.results import Check, RunRow
from repro.render.curves import NOT_FINITE, OTHER_FAULT, Panel, gap
from repro.render.fixes import NO_FIX


def find_check(row: RunRow, panel: Panel, implementation: str, size: int) -> Check | None:
    wanted = (*panel, implementation, size)
    checks = row.checks or ()
    return next((c for c in checks if (c.name, c.device, c.implementation, c.size) == wanted), None)


def deciding_check(row: RunRow, panel: Panel, size: int) -> Check | None:
    """Returns one check's result with torch's own operators, or None if the release could not be tested."""
    return None if row.verdict == "untestable" else find_check(row, panel, "stock", size)


def state_of(check: Check | None) -> str:
    if check is None:
        return "untestable"
    if check.lacks_fix:
        return NO_FIX
    if gap(check) == NOT_FINITE:
        return "bad"
    return gap(check) or ("bad" if check.errors else "good")


def state_with_fix(row: RunRow) -> str:
    """Returns one build's worst outcome with the fixes on, such as "crashed", "bad" or "good".

    "no fix" and "skipped" are returned only if no check has any other outcome.
    """
    states = {state_of(check) for check in row.checks or () if check.implementation == "fixed"}
    worst_first = ("crashed", "bad", OTHER_FAULT, "good", NO_FIX, "skipped")
    state = next((state for state in worst_first if state in states), "untestable")
    return "untestable" if row.verdict == "untestable" and state == "skipped" else state


def releases_at_changes(rows: Sequence[RunRow]) -> list[RunRow]:
    """Returns the releases just before and after any check starts or stops failing, and the newest one."""
    judged = [row for row in rows if row.verdict != "untestable"]

    def failing(row: RunRow) -> set[tuple[str, str, str]]:
        checks = (check for check in row.checks or () if state_of(check) in ("bad", "crashed"))
        return {(check.name, check.device, check.implementation) for check in checks}

    ends = [row for pair in pairwise(judged) if failing(pair[0]) != failing(pair[1]) for row in pair]
    return [row for row in judged if row in ends or row is judged[-1]]
