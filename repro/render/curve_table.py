"""A reproducer's errors at each problem size, as table cells and as CSV."""

import csv
import io

from repro.model.results import Check, RunResult
from repro.model.shares import share
from repro.render.curves import CurveSet, Panel, gap, interval, rate, shown_interval
from repro.render.fixes import NO_FIX

Table = list[list[str]]
"""Rows of plain-text cells. The first row holds the headings."""

_CSV_COLUMNS = (
    *("target", "build", "version", "check", "implementation", "device", "size"),
    *("trials", "errors", "total", "rate", "low", "high", "status", "detail", "threads", "seconds"),
)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def percent(part: float) -> str:
    """Formats a fraction as a percentage with three digits, or more if three would round it up to 100."""
    digits = 3
    while part < 1 and f"{100 * part:.{digits}g}" == "100" and digits < 15:
        digits += 1
    return f"{100 * part:.{digits}g}%"


def sweep_table(sweep: CurveSet, panel: Panel) -> Table:
    """Returns the errors of one check on one device, with a row for each size and a column for each curve."""
    curves = [curve for curve in sweep.curves if any(where == panel for where, _ in curve.points)]
    table = [[sweep.size_name, *(curve.label for curve in curves)]]
    for size in sweep.sizes:
        table.append([f"{size:,}", *(_cell(curve.points.get((panel, size))) for curve in curves)])
    return table


def _cell(check: Check | None) -> str:
    if check is None:
        return "not run"
    value, bounds = rate(check), shown_interval(check)
    if value is None:
        return str(gap(check))
    if check.measures:
        least, largest = map(share, bounds or (value, value))
        return share(value) + (f" ({least} to {largest})" if least != largest else "")
    if value == 0:
        return f"0 of {check.total:,}"
    if bounds is None or value == 1:
        return percent(value)
    return f"{percent(value)} ({percent(bounds[0])} to {percent(bounds[1])})"


def to_csv(result: RunResult) -> str:
    """Returns CSV with a line for each check of each build, and one for a build that has no checks.

    Any extra values that the checks report come last, in columns named `figure:NAME`.
    """
    lines: list[dict[str, object]] = []
    for row in result.results:
        build = {"target": row.target, "build": row.label, "version": row.version, "threads": row.threads}
        lines += [{**build, **_csv_fields(check)} for check in row.checks or ()]
        if not row.checks:
            lines.append({**build, "status": row.verdict, "detail": row.detail})
    for problem in result.problems:
        lines.append({"version": problem.version, "status": "not run", "detail": problem.message})
    columns = dict.fromkeys([*_CSV_COLUMNS, *(column for line in lines for column in line)])
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_csv_cell(line.get(column)) for column in columns] for line in lines)
    return text.getvalue()


def _csv_fields(check: Check) -> dict[str, object]:
    low, high = interval(check) or (None, None)
    which = {
        "check": check.name,
        "implementation": check.implementation,
        "device": check.device,
        "size": check.size,
    }
    if check.lacks_fix:
        return {**which, "status": NO_FIX}
    return {
        **which,
        "trials": len(check.trials or ()) or None,
        "errors": check.errors,
        "total": check.total,
        **({"error": check.error, "tolerance": check.tolerance} if check.measures else {"rate": rate(check)}),
        "low": low,
        "high": high,
        "status": gap(check) or "measured",
        "detail": check.crashed or check.skipped or check.other_fault,
        "seconds": check.seconds,
        **{f"figure:{name}": figure for name, figure in (check.figures or {}).items()},
    }


def _csv_cell(value: object) -> object:
    """Formats a CSV cell.

    Text that starts like a formula gets an apostrophe, so spreadsheets do not run it.
    """
    if isinstance(value, float):
        return f"{value:.9g}"
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
