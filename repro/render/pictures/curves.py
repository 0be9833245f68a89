"""Draws a sweep: one panel for each check and device, with stock beside fixed."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from repro.model.results import Machine
from repro.render.curves import OTHER_FAULT, Curve, Panel, Sweep, gap, interval, rate, shown_interval
from repro.render.pictures import page as picture
from repro.render.text import counted

_CLEAN_COLOURS = (picture.BLUE, picture.SKY)
_ERRING_COLOURS = (picture.VERMILION, picture.PURPLE, picture.ORANGE, picture.INK, picture.MUTED)
_MARKERS = "osD^v<>h"
_GAP_MARKERS = {"crashed": "X", OTHER_FAULT: "P", "skipped": "d"}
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
    panels = sweep.distinct_panels
    columns = 3 if len(panels) in (3, 5, 6) else min(len(panels), 2)
    rows = -(-len(panels) // columns)
    about = [sweep.target] * (sweep.target != sweep.title)
    about += [f"{counted(sweep.trials, 'trial')} at each size", sweep.threads]
    with picture.page(
        paths,
        title=sweep.title,
        subtitle=" · ".join([*filter(None, about), f"{machine.processor}, {machine.system}"]),
        legend=[
            (Line2D([], [], **look), _label(sweep, curve))
            for curve, look in zip(sweep.curves, looks, strict=True)
        ],
        notes=_notes(sweep),
        body_height=(3.3 if rows == 1 else 2.8) * rows,
    ) as figure:
        for position, (title, panel) in enumerate(panels.items()):
            axes = figure.add_subplot(rows, columns, position + 1)
            _decorate(axes, sweep, title, ticks=12 // columns + 1)
            rate_axis.decorate(axes)
            if position % columns:
                axes.tick_params(labelleft=False)
            else:
                axes.set_ylabel("error rate" if rate_axis.decades is None else "error rate (log scale)")
            for curve, look in zip(sweep.curves, looks, strict=True):
                _draw_curve(axes, curve, panel, rate_axis, look)


def _label(sweep: Sweep, curve: Curve) -> str:
    if curve.implementation == "stock":
        return f"stock torch {curve.builds}"
    is_only = sum(other.implementation == "fixed" for other in sweep.curves) == 1
    return (
        "fixed, on each of them" if is_only and 1 < curve.count == sweep.builds else f"fixed {curve.builds}"
    )


def _looks(curves: Sequence[Curve]) -> list[dict[str, Any]]:
    """Warm colours err and cool ones do not. Each curve is finer than the last, so equal ones all show."""
    clean, erring = cycle(_CLEAN_COLOURS), cycle(_ERRING_COLOURS)
    looks = []
    for place, (curve, marker) in enumerate(zip(curves, cycle(_MARKERS))):
        fixed = curve.implementation == "fixed"
        colour = next(erring) if curve.errs else picture.GREEN if fixed else next(clean)
        above = (len(curves) - 1 - place) * min(1, 3 / len(curves))
        looks.append(
            {
                "color": colour,
                "marker": "o" if fixed else marker,
                "markersize": 4 + 2.3 * above,
                "markerfacecolor": "white" if fixed else colour,
                "linestyle": (0, (3, 2)) if fixed else "-",
                "linewidth": 1.3 + 0.45 * above,
                "zorder": 2 + place,
            }
        )
    return looks


def _rate_axis(sweep: Sweep) -> _RateAxis:
    checks = [check for curve in sweep.curves for check in curve.points.values()]
    gaps = [kind for kind in _GAP_MARKERS if any(gap(check) == kind for check in checks)]
    erring = [(value, interval(check)) for check in checks if (value := rate(check))]
    if all(value >= _LOG_SCALE_BELOW for value, _ in erring):
        return _RateAxis(None, gaps)
    lowest = min(max(bounds[0], value / 10) if bounds else value for value, bounds in erring)
    return _RateAxis(math.ceil(-math.log10(lowest)), gaps)


def _decorate(axes: Axes, sweep: Sweep, title: str, ticks: int) -> None:
    axes.set_title(textwrap.fill(picture.one_line(title, 14 * ticks), 7 * ticks - 2), loc="left", size=10.5)
    axes.set_xscale("log")
    smallest, largest = float(sweep.sizes[0]), float(sweep.sizes[-1])
    padding = max((largest / smallest) ** 0.06, 1.1)
    axes.set_xlim(smallest / padding, largest * padding)
    if largest / smallest < 100:
        sizes = _spaced(sweep.sizes, math.log(largest / smallest) / ticks)
        axes.set_xticks([float(size) for size in sizes], [f"{size:,}" for size in sizes])
    else:
        axes.xaxis.set_major_locator(LogLocator(numticks=2 * ticks))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda size, _: _power_of_ten(size, largest)))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlabel(picture.one_line(sweep.size_name, 7 * ticks - 5))
    axes.grid(color=picture.FAINT, linewidth=0.7)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)


def _spaced(sizes: Sequence[int], distance: float) -> list[int]:
    """As many as can be labelled without touching, on a log scale. `distance` has room for five letters."""
    kept = [sizes[0]]
    for size in sizes[1:]:
        if math.log(size / kept[-1]) >= distance * (len(f"{size:,}") + 1) / 7:
            kept.append(size)
    return kept


def _power_of_ten(size: float, largest: float) -> str:
    if largest < 100_000:
        return f"{size:,.0f}"
    return "10" + str(round(math.log10(size))).translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹"))


def _draw_curve(axes: Axes, curve: Curve, panel: Panel, rate_axis: _RateAxis, look: dict[str, Any]) -> None:
    points = sorted((float(size), check) for (where, size), check in curve.points.items() if where == panel)
    heights = []
    for size, check in points:
        value, bounds = rate(check), shown_interval(check)
        heights.append(math.nan if value is None else rate_axis.height(value))
        if kind := gap(check):
            mark: dict[str, Any] = {"marker": _GAP_MARKERS[kind], "markersize": 3 + look["markersize"]}
            axes.plot(size, rate_axis.gap_height(kind), **look | mark)
        elif bounds and value not in (0, 1):
            bar: dict[str, Any] = {"marker": "_", "linestyle": "-", "linewidth": 1.1, "markersize": 5}
            axes.plot([size, size], [rate_axis.height(bound) for bound in bounds], **look | bar)
    axes.plot([size for size, _ in points], heights, **look)


def _notes(sweep: Sweep) -> list[str]:
    checks = (check for curve in sweep.curves for check in curve.points.values())
    notes = []
    if sweep.trials == 1:
        notes.append("One trial gives no interval: ask for more with --trials.")
    elif any(shown_interval(check) and rate(check) not in (None, 0, 1) for check in checks):
        notes.append("Bars are 95% intervals. A point has none if every trial gave the same count.")
    notes += [f"{note.rstrip('.')}." for note in sweep.notes[:_MOST_NOTES]]
    if len(sweep.notes) > _MOST_NOTES:
        notes.append(f"And {len(sweep.notes) - _MOST_NOTES} more, which result.json lists.")
    return notes
