"""Summarises the result of `repro shrink` in a line."""

from repro.model.results import ShrinkResult
from repro.render.criterion import criterion_line


def shrink_summary(result: ShrinkResult) -> str:
    bad, good = result.bad.label, result.good
    if result.status == "never":
        return (
            f"No bug on {bad}: {result.detail}. Choose another --torch, or if the bug is in what the "
            "script prints, give --good or --match."
        )
    where = f"{bad} but not {good.label}" if good else bad
    checked = "checked in a fresh process" if result.verified else "the best so far"
    criterion = f"\n{criterion_line(result.criterion)}" if result.criterion else ""
    return (
        f"From {result.lines_before} lines to {result.lines_after} in {result.runs} runs and "
        f"{result.seconds:.0f} s, {checked}. On {where}: {result.detail}{criterion}"
    )
