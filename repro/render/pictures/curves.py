"""Draws a sweep: one panel for each check and device, with stock beside fixed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from matplotlib.transforms import offset_copy

from repro.model.results import Machine
from repro.render.curves import Curve, Panel, Sweep, gap, interval, rate
from repro.render.pictures import page as picture
from repro.render.text import counted

_CLEAN_COLOURS = (picture.BLUE, picture.SKY)
_ERRING_COLOURS = (picture.VERMILION, picture.PURPLE, picture.ORANGE, picture.INK, picture.MUTED)
_MARKERS = "os^vP<>h"
_GAP_MARKERS = {"crashed": "X", "skipped": "d"}
_LOG_SCALE_BELOW = 0.02
_ROW = 0.11
_MOST_NOTES = 6


@dataclass(frozen=True)
class _RateAxis:
    """Places rates from 0 to 1 on the page. A log scale has no zero, so zero gets a row beneath it."""

    decades: int | None
    gaps: Sequence[str]

    def height(self, value: float) -> float:
        if self.decades is None or value == 0:
            return value
        return _ROW + (1 - _ROW) * max(1 + math.log10(value) / self.decades, 0)

    def gap_height(self, kind: str) -> float:
        return 1 + _ROW * (1 + self.gaps.index(kind))

    def decorate(self, axes: Axes) -> None:
        if self.decades is None:
            values = [0.25, 0.5, 0.75, 1]
        else:
            values = [10.0**-power for power in range(0, self.decades + 1, -(-self.decades // 6))]
            axes.axhspan(-_ROW / 2, _ROW / 2, color=picture.FAINT, alpha=0.6, linewidth=0)
        ticks = {0.0: "0", **{self.height(value): f"{100 * value:g}%" for value in values}}
        ticks |= {self.gap_height(kind): kind for kind in self.gaps}
        axes.set_yticks(list(ticks), list(ticks.values()))
        top = max(ticks) + _ROW / 2
        axes.set_ylim(-_ROW / 2, top)
        if self.gaps:
            axes.axhspan(1 + _ROW / 2, top, color=picture.FAINT, alpha=0.6, linewidth=0)


def draw_curves(sweep: Sweep, machine: Machine, paths: Sequence[Path]) -> None:
    """Save the picture to each path, in the format that its suffix names."""
    looks = _looks(sweep.curves)
    rate_axis = _rate_axis(sweep)
    columns = 3 if len(sweep.panels) in (3, 5, 6) else min(len(sweep.panels), 2)
    rows = -(-len(sweep.panels) // columns)
    about = [sweep.target] * (sweep.target != sweep.title)
    about += [
        f"{counted(sweep.trials, 'trial')} at each size",
        f"{machine.processor}, {machine.system}",
    ]
    with picture.page(
        paths,
        title=sweep.title,
        subtitle=" · ".join(about),
        legend=[
            (Line2D([], [], **look), curve.label) for curve, look in zip(sweep.curves, looks, strict=True)
        ],
        notes=_notes(sweep),
        body_height=3.3 * rows,
    ) as figure:
        for position, panel in enumerate(sweep.panels):
            axes = figure.add_subplot(rows, columns, position + 1)
            _decorate(axes, sweep, panel, ticks=12 // columns + 1)
            rate_axis.decorate(axes)
            if position % columns:
                axes.tick_params(labelleft=False)
            else:
                axes.set_ylabel("error rate" if rate_axis.decades is None else "error rate (log scale)")
            for curve, look, nudge in zip(sweep.curves, looks, _nudges(sweep.curves), strict=True):
                shifted = offset_copy(axes.transData, figure, x=nudge, units="points")
                _draw_curve(axes, curve, panel, rate_axis, {**look, "transform": shifted})


def _looks(curves: Sequence[Curve]) -> list[dict[str, Any]]:
    """Warm colours err and cool ones do not. The marker and the dashes tell them apart without colour."""
    clean, erring = cycle(_CLEAN_COLOURS), cycle(_ERRING_COLOURS)
    looks = []
    for curve, marker in zip(curves, cycle(_MARKERS)):
        fixed = curve.implementation == "fixed"
        colour = next(erring) if curve.errs else picture.GREEN if fixed else next(clean)
        looks.append(
            {
                "color": colour,
                "marker": marker,
                "markersize": 5,
                "markerfacecolor": "white" if fixed else colour,
                "linestyle": (0, (3, 2)) if fixed else "-",
                "linewidth": 1.6,
                "zorder": 4 if fixed else 3 if curve.errs else 2,
            }
        )
    return looks


def _nudges(curves: Sequence[Curve]) -> list[float]:
    """Points sideways, so that equal curves do not hide each other. Those that err move least."""
    step = min(3.0, 16 / len(curves))
    order = sorted(range(len(curves)), key=lambda index: not curves[index].errs)
    ranks = [order.index(index) for index in range(len(curves))]
    return [step * ((rank + 1) // 2) * (-1) ** rank for rank in ranks]


def _rate_axis(sweep: Sweep) -> _RateAxis:
    checks = [check for curve in sweep.curves for check in curve.points.values()]
    gaps = [kind for kind in _GAP_MARKERS if any(gap(check) == kind for check in checks)]
    erring = [(value, interval(check)) for check in checks if (value := rate(check))]
    if all(value >= _LOG_SCALE_BELOW for value, _ in erring):
        return _RateAxis(None, gaps)
    lowest = min(max(bounds[0], value / 10) if bounds else value for value, bounds in erring)
    return _RateAxis(math.ceil(-math.log10(lowest)), gaps)


def _decorate(axes: Axes, sweep: Sweep, panel: Panel, ticks: int) -> None:
    axes.set_title(picture.one_line(str(panel), 7 * ticks - 5), loc="left", size=10.5)
    axes.set_xscale("log")
    smallest, largest = float(sweep.sizes[0]), float(sweep.sizes[-1])
    padding = max((largest / smallest) ** 0.06, 1.1)
    axes.set_xlim(smallest / padding, largest * padding)
    if largest / smallest < 100:
        sizes = sweep.sizes[:: -(-len(sweep.sizes) // ticks)]
        axes.set_xticks([float(size) for size in sizes], [f"{size:,}" for size in sizes])
    else:
        axes.xaxis.set_major_locator(LogLocator(numticks=2 * ticks))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda size, _: _power_of_ten(size, largest)))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlabel(picture.one_line(sweep.size_name, 7 * ticks - 5))
    axes.grid(color=picture.FAINT, linewidth=0.7)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)


def _power_of_ten(size: float, largest: float) -> str:
    if largest < 100_000:
        return f"{size:,.0f}"
    return "10" + str(round(math.log10(size))).translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹"))


def _draw_curve(axes: Axes, curve: Curve, panel: Panel, rate_axis: _RateAxis, look: dict[str, Any]) -> None:
    points = sorted((float(size), check) for (where, size), check in curve.points.items() if where == panel)
    heights = []
    for size, check in points:
        value, bounds = rate(check), interval(check)
        heights.append(math.nan if value is None else rate_axis.height(value))
        if kind := gap(check):
            mark: dict[str, Any] = {"marker": _GAP_MARKERS[kind], "markersize": 7}
            axes.plot(size, rate_axis.gap_height(kind), **look | mark)
        elif bounds and value not in (0, 1):
            bar: dict[str, Any] = {"marker": "_", "linestyle": "-", "linewidth": 1.1}
            axes.plot([size, size], [rate_axis.height(bound) for bound in bounds], **look | bar)
    axes.plot([size for size, _ in points], heights, **look)


def _notes(sweep: Sweep) -> list[str]:
    if sweep.trials == 1:
        notes = ["One trial gives no interval: ask for more with --trials."]
    else:
        notes = [
            "Bars are 95% intervals from the spread between trials. "
            "A point at 0 or 100% has none: every sample of every trial agreed."
        ]
    notes += sweep.unmeasured[:_MOST_NOTES]
    if len(sweep.unmeasured) > _MOST_NOTES:
        notes.append(f"And {len(sweep.unmeasured) - _MOST_NOTES} more, which result.json lists.")
    return notes
