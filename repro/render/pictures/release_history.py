"""Draws which of a reproducer's checks fail on each release, at one problem size."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from repro.model.results import RunRow
from repro.render.curves import OTHER_FAULT, CurveSet
from repro.render.fixes import NO_FIX, fix_line
from repro.render.pictures.page import PURPLE
from repro.render.pictures.strip import BAD, GOOD, UNKNOWN, UNTESTABLE, Look, draw_strips
from repro.render.release_history import deciding_check, find_check, state_of, state_with_fix
from repro.render.text import counted

_LOOKS = {
    "good": replace(GOOD, name="no errors"),
    "bad": replace(BAD, name="errors"),
    "crashed": Look("crashed", "#7A3500", "x"),
    OTHER_FAULT: Look("another fault", PURPLE, "+"),
    NO_FIX: Look(NO_FIX, UNKNOWN.colour),
    "skipped": Look("skipped", UNKNOWN.colour),
    "untestable": UNTESTABLE,
}
_MOST_NOTES = 4
_CHANGES = {("good", "bad"): "introduced", ("bad", "good"): "fixed"}


def draw_history(rows: Sequence[RunRow], sweep: CurveSet, path: Path) -> None:
    size = sweep.sizes[0]
    one_device = len({panel.device for panel in sweep.panels}) == 1
    strips = {
        (panel.check if one_device else str(panel)): [
            _LOOKS[state_of(deciding_check(row, panel, size))] for row in rows
        ]
        for panel in sweep.panels
    }
    with_fix = [state_with_fix(row) for row in rows]
    if sweep.fixes or NO_FIX not in with_fix:
        strips["with the fix"] = [_LOOKS[state] for state in with_fix]
    judged = [(column, row) for column, row in enumerate(rows) if row.verdict in ("good", "bad")]
    flags = [
        (before, after, f"{_change(old, new)} between {old.label} and {new.label}")
        for (before, old), (after, new) in pairwise(judged)
        if _change(old, new)
    ]
    devices = " and ".join(dict.fromkeys(panel.device for panel in sweep.panels))
    about = [
        f"{counted(len(rows), 'build')}, each run on {devices}",
        f"{sweep.size_name} = {size:,}",
        sweep.threads,
    ]
    draw_strips(
        path,
        title=f"{sweep.target}, release by release",
        subtitle=" · ".join(filter(None, about)),
        labels=[row.label for row in rows],
        rows=strips,
        flags=flags,
        notes=_notes(rows, sweep, size),
    )


def _change(old: RunRow, new: RunRow) -> str:
    """Returns "introduced", "fixed" or "changed" for two builds, or "" if nothing changed.

    A check that only one of them could run does not count.
    """
    if kind := _CHANGES.get((old.verdict, new.verdict)):
        return (
            "changed" if any(check.other_fault for row in (old, new) for check in row.checks or ()) else kind
        )
    before, after = (
        {c.case: c.failed for c in row.checks or () if c.implementation == "stock" and c.skipped is None}
        for row in (old, new)
    )
    return "changed" if any(before[case] != after[case] for case in before.keys() & after.keys()) else ""


def _notes(rows: Sequence[RunRow], sweep: CurveSet, size: int) -> list[str]:
    checks = [find_check(row, panel, "stock", size) for row in rows for panel in sweep.panels]
    notes = [f"Another fault: {check.other_fault}." for check in checks if check and check.other_fault]
    notes += [f"Skipped: {check.skipped}." for check in checks if check and check.skipped]
    return [*list(dict.fromkeys(notes))[:_MOST_NOTES], *filter(None, [fix_line(rows)])]
