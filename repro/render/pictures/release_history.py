"""One reproducer at one size on many releases, as a picture and as a table."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from pathlib import Path

from repro.model.results import Check, RunRow
from repro.render.curve_table import Table
from repro.render.curves import Panel, Sweep, gap
from repro.render.pictures.strip import BAD, GOOD, UNKNOWN, UNTESTABLE, Look, draw_strips

_LOOKS = {
    "good": GOOD,
    "bad": BAD,
    "crashed": Look("crashed", "#7A3500", "x"),
    "skipped": Look("skipped", UNKNOWN.colour),
    "untestable": UNTESTABLE,
}
_CHANGES = {("good", "bad"): "introduced", ("bad", "good"): "fixed"}


def _find(row: RunRow, panel: Panel, implementation: str, size: int) -> Check | None:
    wanted = (*panel, implementation, size)
    checks = row.get("checks", [])
    return next(
        (c for c in checks if (c["name"], c["device"], c["implementation"], c["size"]) == wanted), None
    )


def _state(check: Check | None) -> str:
    return "untestable" if check is None else gap(check) or ("bad" if check["errors"] else "good")


def _state_with_fix(row: RunRow) -> str:
    states = {_state(check) for check in row.get("checks", []) if check["implementation"] == "fixed"}
    return next((state for state in ("crashed", "bad", "good", "skipped") if state in states), "untestable")


def telling_releases(rows: Sequence[RunRow]) -> list[RunRow]:
    """The releases on each side of a change in any check, and the newest."""
    judged = [row for row in rows if row["verdict"] != "untestable"]

    def failing(row: RunRow) -> set[tuple[str, str, str]]:
        checks = (check for check in row.get("checks", []) if _state(check) in ("bad", "crashed"))
        return {(check["name"], check["device"], check["implementation"]) for check in checks}

    ends = [row for pair in pairwise(judged) if failing(pair[0]) != failing(pair[1]) for row in pair]
    return [row for row in judged if row in ends or row is judged[-1]]


def draw_history(rows: Sequence[RunRow], sweep: Sweep, path: Path) -> None:
    size = sweep.sizes[0]
    one_device = len({panel.device for panel in sweep.panels}) == 1
    strips = {
        (panel.check if one_device else str(panel)): [
            _LOOKS[_state(_find(row, panel, "stock", size))] for row in rows
        ]
        for panel in sweep.panels
    }
    strips["with the fix"] = [_LOOKS[_state_with_fix(row)] for row in rows]
    judged = [(column, row) for column, row in enumerate(rows) if row["verdict"] in ("good", "bad")]
    flags = [
        (
            before,
            after,
            f"{_CHANGES[old['verdict'], new['verdict']]} between {old['label']} and {new['label']}",
        )
        for (before, old), (after, new) in pairwise(judged)
        if old["verdict"] != new["verdict"]
    ]
    devices = " and ".join(dict.fromkeys(panel.device for panel in sweep.panels))
    draw_strips(
        path,
        title=f"{sweep.target}, release by release",
        subtitle=f"Each of these {len(rows)} was run, on {devices}, with {sweep.size_name} = {size:,}",
        labels=[row["label"] for row in rows],
        rows=strips,
        flags=flags,
    )


def history_table(rows: Sequence[RunRow], sweep: Sweep) -> Table:
    """Neighbours share a line while the same checks fail and the same figures are zero."""
    size = sweep.sizes[0]
    stock = {row["id"]: [_find(row, panel, "stock", size) for panel in sweep.panels] for row in rows}
    figures = _figure_columns(rows, sweep.panels, ["stock"], size)

    def values(row: RunRow) -> list[object]:
        return [_figure(_find(row, panel, "stock", size), name) for panel, name in figures.values()]

    def pattern(row: RunRow) -> list[object]:
        kinds = [value != 0 if isinstance(value, int | float) else value for value in values(row)]
        return [*map(_state, stock[row["id"]]), *kinds, _state_with_fix(row)]

    table = [["releases", *map(str, sweep.panels), *figures, "with the fix"]]
    for _, group in groupby(rows, pattern):
        alike = list(group)
        first, last = alike[0], alike[-1]
        table.append(
            [
                first["label"] if first is last else f"{first['label']} to {last['label']} ({len(alike)})",
                *map(_errors, zip(*(stock[row["id"]] for row in alike), strict=True)),
                *map(_span, zip(*map(values, alike), strict=True)),
                _state_with_fix(first),
            ]
        )
    return table


def figures_table(rows: Sequence[RunRow], sweep: Sweep) -> Table:
    """The checks' further figures at the largest size. Empty where they report none."""
    size = sweep.sizes[-1]
    figures = _figure_columns(rows, sweep.panels, ["stock", "fixed"], size)
    table = [["torch", *figures]]
    for implementation in ("stock", "fixed"):
        labels: dict[tuple[str, ...], list[str]] = {}
        for row in rows:
            found = [(_find(row, panel, implementation, size), name) for panel, name in figures.values()]
            cells = tuple((check and gap(check)) or _span([_figure(check, name)]) for check, name in found)
            labels.setdefault(cells, []).append(row["label"])
        table += [[f"{implementation} {', '.join(names)}", *cells] for cells, names in labels.items()]
    return table if figures else []


def _figure_columns(
    rows: Sequence[RunRow], panels: Sequence[Panel], implementations: Sequence[str], size: int
) -> dict[str, tuple[Panel, str]]:
    """By heading, which names the check only where two of them report a figure of one name."""
    checks = [(p, _find(row, p, kind, size)) for p in panels for row in rows for kind in implementations]
    columns = dict.fromkeys(
        (panel, name) for panel, check in checks if check for name in check.get("figures", {})
    )
    names = [name for _, name in columns]
    return {
        name.replace("_", " ") + (f", {panel}" if names.count(name) > 1 else ""): (panel, name)
        for panel, name in columns
    }


def _figure(check: Check | None, name: str) -> object:
    return check.get("figures", {}).get(name) if check else None


def _errors(checks: Sequence[Check | None]) -> str:
    counted = [check for check in checks if check and not gap(check)]
    if not counted:
        return _state(checks[0])
    return f"{_span([c['errors'] for c in counted])} of {_span([c['total'] for c in counted])}"


def _span(values: Sequence[object]) -> str:
    numbers = sorted(value for value in values if isinstance(value, int | float))
    if not numbers:
        return "" if values[0] is None else str(values[0])
    ends = (f"{end:,.0f}" if abs(end) >= 1000 else f"{end:.4g}" for end in (numbers[0], numbers[-1]))
    return " to ".join(dict.fromkeys(ends))
