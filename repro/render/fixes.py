"""Sentences and tables on which replacement operators a run used, and their time against torch's own."""

from collections.abc import Iterable, Iterator, Sequence

from repro.model.results import Check, RunRow

NO_FIX = "no fix"


def fixes_applied(rows: Iterable[RunRow]) -> list[str]:
    applied = (fixes for row in rows for fixes in (row.fixes, *(check.fixes for check in row.checks or ())))
    return sorted({name for fixes in applied for name in fixes or ()})


def fix_line(rows: Sequence[RunRow]) -> str:
    """Returns a sentence on which fixes applied, or "" if no run got far enough to show that."""
    if names := fixes_applied(rows):
        return f"Fixes that applied: {', '.join(names)}."
    if any(row.fixes == () for row in rows):
        return "No fix applied: the script made no call that a fix covers, so this is stock's result."
    if any(check.lacks_fix for row in rows for check in row.checks or ()):
        return "There is no fix: no check calls, through `ops`, an operator that repro or a fix.py replaces."
    return ""


def timing_table(rows: Iterable[RunRow]) -> list[list[str]]:
    """Returns a table, headings first, of each check's time without and with the fix, if any is timed."""
    table = [["torch", "check", "size", "stock", "fixed", "fixed / stock"]]
    for row in rows:
        for check, stock, fixed in _timed(row):
            where = [row.label, f"{check.name} on {check.device}", f"{check.size:,}"]
            table.append([*where, _time(stock), _time(fixed), f"{fixed / stock:.2f}"])
    return table if table[1:] else []


def timing_lines(rows: Iterable[RunRow]) -> list[str]:
    return [
        f"Time of {check} at {size}, on {torch}: {stock} in stock and {fixed} with the fix ({ratio} times)."
        for torch, check, size, stock, fixed, ratio in timing_table(rows)[1:]
    ]


def _timed(row: RunRow) -> Iterator[tuple[Check, float, float]]:
    stock = {check.case: check.seconds for check in row.checks or () if check.implementation == "stock"}
    for check in row.checks or ():
        if check.implementation == "fixed" and check.seconds and (seconds := stock.get(check.case)):
            yield check, seconds, check.seconds


def _time(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"
