"""Table cells for a reproducer's errors on many releases, and for the extra values that its checks report."""

from collections.abc import Sequence
from itertools import groupby

from repro.model.results import Check, RunRow
from repro.model.shares import share
from repro.render.curve_table import Table
from repro.render.curves import CurveSet, Panel, gap
from repro.render.fixes import NO_FIX
from repro.render.release_history import deciding_check, find_check, state_of, state_with_fix


def history_table(rows: Sequence[RunRow], sweep: CurveSet) -> Table:
    """Returns a table of errors by release.

    To keep it short, consecutive releases share a line if they differ only in the size of nonzero numbers.
    """
    size = sweep.sizes[0]
    stock = {row.id: [deciding_check(row, panel, size) for panel in sweep.panels] for row in rows}
    figures = _figure_columns(rows, sweep.panels, ["stock"], size, kinds=(int, float))

    def values(row: RunRow) -> list[object]:
        return [_figure(find_check(row, panel, "stock", size), name) for panel, name in figures.values()]

    def pattern(row: RunRow) -> list[object]:
        kinds = [value != 0 if isinstance(value, int | float) else value for value in values(row)]
        return [*map(state_of, stock[row.id]), *map(_words, stock[row.id]), *kinds, state_with_fix(row)]

    table = [["releases", *map(str, sweep.panels), *figures, "with the fix"]]
    for _, group in groupby(rows, pattern):
        alike = list(group)
        first, last = alike[0], alike[-1]
        table.append(
            [
                first.label if first is last else f"{first.label} to {last.label} ({len(alike)})",
                *map(_errors, zip(*(stock[row.id] for row in alike), strict=True)),
                *map(_span, zip(*map(values, alike), strict=True)),
                state_with_fix(first),
            ]
        )
    return table


def figures_table(rows: Sequence[RunRow], sweep: CurveSet) -> Table:
    """Returns a table of the extra values that the checks report at the largest size, if there are any."""
    size = sweep.sizes[-1]
    figures = _figure_columns(rows, sweep.panels, ["stock", "fixed"], size, kinds=(int, float, str))
    table = [["torch", *figures]]
    for implementation in ("stock", "fixed"):
        labels: dict[tuple[str, ...], list[str]] = {}
        for row in rows:
            found = [(find_check(row, panel, implementation, size), name) for panel, name in figures.values()]
            cells = tuple(_figure_cell(check, name) for check, name in found)
            if set(cells) != {NO_FIX}:
                labels.setdefault(cells, []).append(row.label)
        table += [[f"{implementation} {', '.join(names)}", *cells] for cells, names in labels.items()]
    return table if figures else []


def _figure_columns(
    rows: Sequence[RunRow],
    panels: Sequence[Panel],
    implementations: Sequence[str],
    size: int,
    kinds: tuple[type, ...],
) -> dict[str, tuple[Panel, str]]:
    """Returns a column for each extra value that the checks report, as {heading: (check, value's name)}.

    The heading is the value's name. The check's name is added if two checks report a value of that name.
    """
    checks = [(p, find_check(row, p, kind, size)) for p in panels for row in rows for kind in implementations]
    columns = dict.fromkeys(
        (panel, name)
        for panel, check in checks
        if check
        for name, figure in (check.figures or {}).items()
        if isinstance(figure, kinds)
    )
    names = [name for _, name in columns]
    return {
        name.replace("_", " ") + (f", {panel}" if names.count(name) > 1 else ""): (panel, name)
        for panel, name in columns
    }


def _figure(check: Check | None, name: str) -> object:
    return (check.figures or {}).get(name) if check else None


def _figure_cell(check: Check | None, name: str) -> str:
    if check is None or check.lacks_fix or check.errors is None:
        return state_of(check)
    return _span([_figure(check, name)])


def _words(check: Check | None) -> dict[str, str]:
    figures = (check and check.figures) or {}
    return {name.replace("_", " "): figure for name, figure in figures.items() if isinstance(figure, str)}


def _errors(checks: Sequence[Check | None]) -> str:
    """Returns one table cell with the checks' errors, then any messages, which are too rare for a column."""
    counted = [check for check in checks if check and not gap(check)]
    if not counted:
        return (checks[0] and gap(checks[0])) or state_of(checks[0])
    said = "; ".join(dict.fromkeys(f"{name}: {text}" for c in counted for name, text in _words(c).items()))
    counts = f"{_span([c.errors for c in counted])} of {_span([c.total for c in counted])}"
    if counted[0].measures:
        errors = [check.error or 0 for check in counted]
        counts = "off by " + " to ".join(dict.fromkeys(map(share, (min(errors), max(errors)))))
    return f"{counts} ({said})" if said else counts


def _span(values: Sequence[object]) -> str:
    numbers = sorted(value for value in values if isinstance(value, int | float))
    if not numbers:
        return "none" if values[0] is None else str(values[0])
    ends = (f"{end:,.0f}" if abs(end) >= 1000 else f"{end + 0.0:.4g}" for end in (numbers[0], numbers[-1]))
    return " to ".join(dict.fromkeys(ends))
