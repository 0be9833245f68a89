"""The map: a row for each operator, a panel for each dtype, and a square for each size that was measured."""

from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from rows import DTYPES, TIMES_ALLOWED, Finding, is_wrong, rows

from repro.render.pictures.page import FAINT, MUTED, page

_SOUND = "#C9CFD6"
# The largest error of each shade.
_SHADES = {
    0.01: ("#FDD89B", "off by under 1%"),
    0.1: ("#F59B42", "1% to 10%"),
    0.5: ("#D55E00", "10% to 50%"),
    float("inf"): ("#6B1F00", "over 50%, or not finite"),
}
_TICKS = {1: "1", 10**2: "100", 10**4: "10⁴", 10**6: "10⁶"}


def draw_map(measured: dict[str, Any], path: Path) -> None:
    table = rows(measured["findings"])
    faulty = len({one["case"] for one in measured["findings"]})
    legend = [(_SOUND, "about as accurate as its inputs allow"), *_SHADES.values()]
    with page(
        [path],
        title=f"Where torch {measured['torch']} is less accurate than its inputs allow",
        subtitle=f"Relative error against float64, on the CPU with one thread. Of {len(measured['cases'])} "
        f"calls that were audited, these {faulty} have a finding.",
        legend=[(Line2D([], [], marker="s", ls="", ms=8, color=colour), words) for colour, words in legend],
        notes=[
            "The size is that of the dimension that changes the error most: rows, classes, indices, or an "
            f"image's side. A square is coloured if the error is at least 0.01%, and {TIMES_ALLOWED} times "
            "what rounding the inputs explains. A blank line means that nothing was found."
        ],
        body_height=0.9 + 0.215 * len(table),
    ) as figure:
        panels = figure.subplots(1, len(DTYPES), sharey=True)
        for dtype, panel in zip(DTYPES, panels, strict=True):
            _frame(panel, dtype, list(table))
            for row, by_dtype in enumerate(table.values()):
                if dtype in by_dtype:
                    _squares(panel, row, by_dtype[dtype])


def _frame(panel: Axes, dtype: str, names: list[str]) -> None:
    panel.set(xscale="log", xlim=(1, 10**7.2), ylim=(len(names) - 0.5, -0.5), xlabel="size")
    panel.set_title(dtype, size=10.5, weight="bold")
    panel.set_xticks(list(_TICKS), list(_TICKS.values()))
    panel.set_yticks(range(len(names)), names)
    panel.minorticks_off()
    panel.tick_params(left=False, labeltop=True, top=True)
    panel.grid(color=FAINT, linewidth=0.6)
    panel.set_axisbelow(True)


def _squares(panel: Axes, row: int, finding: Finding) -> None:
    if not finding["curve"]:
        words = f"off by {finding['error']:.1%}; no curve"
        panel.text(2, row, words, va="center", size=8, color=MUTED, backgroundcolor="white")
    for point in finding["curve"]:
        shade = next(colour for most, (colour, _) in _SHADES.items() if point["error"] < most)
        panel.plot(point["size"], row, "s", ms=9, color=shade if is_wrong(point) else _SOUND)
