"""Plots a reproducer's error against size, with and without the fix, in a subplot per check and device."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from repro.model.results import Check, Machine
from repro.model.shares import share
from repro.render.curves import (
    NOT_FINITE,
    OTHER_FAULT,
    Curve,
    CurveSet,
    Panel,
    gap,
    interval,
    rate,
    shown_interval,
)
from repro.render.pictures import page as picture
from repro.render.text import counted

_CLEAN_COLOURS = (picture.BLUE, picture.SKY)
_ERRING_COLOURS = (picture.VERMILION, picture.PURPLE, picture.ORANGE, picture.INK, picture.MUTED)
_MARKERS = "osD^v<>h"
_GAP_MARKERS = {"crashed": "X", OTHER_FAULT: "P", NOT_FINITE: "*", "skipped": "d"}
_LOG_SCALE_BELOW = 0.02
_ROW = 0.11
_MOST_NOTES = 6
_ROUNDING = {"float64": 2**-53, "float32": 2**-24, "float16": 2**-11, "bfloat16": 2**-8}
_ROUNDING_LOOK: dict[str, Any] = {"color": picture.MUTED, "linestyle": ":", "linewidth": 1.1, "zorder": 1.5}
_HEADROOM = 0.2
"""How far an error may lie above the y axis's top power of ten and still fit, in powers of ten."""


@dataclass(frozen=True)
class _RateAxis:
    """A plot's y axis, which maps error rates or relative errors to heights from 0 to 1.

    A log scale has no zero, so zeros are drawn in a band below it. Each outcome in `gaps`, such as "crashed",
    has no value and is drawn in its own band above the scale.
    """

    decades: int | None
    gaps: Sequence[str]
    measures: bool = False
    """True if the values are relative errors, which may exceed 1."""
    top: int = 0
    """The power of ten at the top of the axis."""

    @property
    def label(self) -> str:
        return "relative error" if self.measures else "error rate" + (" (log scale)" if self.decades else "")

    def height(self, value: float) -> float:
        if self.decades is None or value == 0:
            return value
        return _ROW + (1 - _ROW) * max(1 + (math.log10(value) - self.top) / self.decades, 0)

    def gap_height(self, kind: str) -> float:
        return 1 + _ROW * (1 + self.gaps.index(kind))

    def decorate(self, axes: Axes) -> None:
        if self.decades is None:
            values = [0.25, 0.5, 0.75, 1]
        else:
            step = -(-self.decades // 6)
            powers = range(self.top - self.decades, self.top + 1)
            values = [10.0**power for power in powers if power % step == 0]
            axes.axhspan(-_ROW / 2, _ROW / 2, color=picture.FAINT, alpha=0.6, linewidth=0)
        labels = {value: share(value) if self.measures else f"{100 * value:g}%" for value in values}
        ticks = {0.0: "0", **{self.height(value): label for value, label in labels.items()}}
        ticks |= {self.gap_height(kind): kind for kind in self.gaps}
        axes.set_yticks(list(ticks), list(ticks.values()))
        top = max(1, *ticks) + _ROW / 2
        axes.set_ylim(-_ROW / 2, top)
        if self.gaps:
            axes.axhspan(1 + _ROW / 2, top, color=picture.FAINT, alpha=0.6, linewidth=0)


def draw_curves(sweep: CurveSet, machine: Machine, paths: Sequence[Path]) -> None:
    """Save the picture to each path, in the format that its suffix names."""
    looks = _looks(sweep.curves)
    panels = sweep.distinct_panels
    kinds = {sweep.measures(panel) for panel in panels.values()}
    dtypes = _float_dtypes(check for panel in panels.values() for check in sweep.checks(panel))
    columns = 3 if len(panels) in (3, 5, 6) else min(len(panels), 2)
    rows = -(-len(panels) // columns)
    about = [sweep.target] if sweep.target != sweep.title else []
    about += [f"{counted(sweep.trials, 'trial')} at each size", sweep.threads]
    with picture.page(
        paths,
        title=sweep.title,
        subtitle=" · ".join([*filter(None, about), f"{machine.processor}, {machine.system}"]),
        legend=[
            (Line2D([], [], **look), _label(sweep, curve))
            for curve, look in zip(sweep.curves, looks, strict=True)
        ]
        + ([(Line2D([], [], **_ROUNDING_LOOK), f"one rounding in {' or '.join(dtypes)}")] if dtypes else []),
        notes=_notes(sweep),
        body_height=(3.3 if rows == 1 else 2.8) * rows,
    ) as figure:
        for position, (title, panel) in enumerate(panels.items()):
            axes = figure.add_subplot(rows, columns, position + 1)
            _decorate(axes, sweep, title, ticks=12 // columns + 1)
            rate_axis = _rate_axis(sweep, sweep.measures(panel))
            rate_axis.decorate(axes)
            for dtype in _float_dtypes(sweep.checks(panel)):
                axes.axhline(rate_axis.height(_ROUNDING[dtype]), **_ROUNDING_LOOK)
            if position % columns and len(kinds) == 1:
                axes.tick_params(labelleft=False)
            else:
                axes.set_ylabel(rate_axis.label)
            for curve, look in zip(sweep.curves, looks, strict=True):
                _draw_curve(axes, curve, panel, rate_axis, look)


def _label(sweep: CurveSet, curve: Curve) -> str:
    if curve.implementation == "stock":
        return f"stock torch {curve.builds}"
    is_only = sum(other.implementation == "fixed" for other in sweep.curves) == 1
    return (
        "fixed, on each of them" if is_only and 1 < curve.count == sweep.builds else f"fixed {curve.builds}"
    )


def _looks(curves: Sequence[Curve]) -> list[dict[str, Any]]:
    """Returns each curve's line style: warm colours for curves with errors, and cool ones otherwise.

    Each curve is thinner than the one before, so that overlapping curves all show.
    """
    clean, erring = cycle(_CLEAN_COLOURS), cycle(_ERRING_COLOURS)
    looks = []
    for place, (curve, marker) in enumerate(zip(curves, cycle(_MARKERS))):
        fixed = curve.implementation == "fixed"
        colour = next(erring) if curve.has_errors else picture.GREEN if fixed else next(clean)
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


def _rate_axis(sweep: CurveSet, measures: bool) -> _RateAxis:
    """Returns the y axis shared by all subplots of relative errors if `measures`, or else of error rates."""
    alike = (panel for panel in sweep.panels if sweep.measures(panel) == measures)
    checks = [check for panel in alike for check in sweep.checks(panel)]
    gaps = [kind for kind in _GAP_MARKERS if any(gap(check) == kind for check in checks)]
    if measures:
        errors = [
            error for check in checks for error in (check.error, *(check.error_range or ())[1:]) if error
        ]
        errors += [_ROUNDING.get(check.dtype or "", 1e-3) for check in checks if check.measures]
        top = max(math.ceil(math.log10(max(errors)) - _HEADROOM), 0)
        return _RateAxis(top - math.floor(math.log10(min(errors))) or 1, gaps, measures, top)
    erring = [(value, interval(check)) for check in checks if (value := rate(check))]
    if all(value >= _LOG_SCALE_BELOW for value, _ in erring):
        return _RateAxis(None, gaps)
    lowest = min(max(bounds[0], value / 10) if bounds else value for value, bounds in erring)
    return _RateAxis(math.ceil(-math.log10(lowest)), gaps)


def _float_dtypes(checks: Iterable[Check]) -> list[str]:
    return sorted(_ROUNDING.keys() & {check.dtype for check in checks})


def _decorate(axes: Axes, sweep: CurveSet, title: str, ticks: int) -> None:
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
    """Returns the sizes to label on a log x axis, skipping those whose labels would touch.

    `distance` is the room that a label of about six characters needs, as a difference of natural logs.
    """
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
        elif bounds and (check.measures or value not in (0, 1)):
            bar: dict[str, Any] = {"marker": "_", "linestyle": "-", "linewidth": 1.1, "markersize": 5}
            axes.plot([size, size], [rate_axis.height(bound) for bound in bounds], **look | bar)
    axes.plot([size for size, _ in points], heights, **look)


def _notes(sweep: CurveSet) -> list[str]:
    checks = [check for panel in sweep.panels for check in sweep.checks(panel) if shown_interval(check)]
    notes = ["One trial gives no interval: ask for more with --trials."] if sweep.trials == 1 else []
    if not notes and any(not check.measures and rate(check) not in (None, 0, 1) for check in checks):
        notes.append("A rate's bar is its 95% interval. It has none if every trial gave the same count.")
    if any(check.measures for check in checks):
        notes.append("An error is the median of its trials, and its bar spans them all.")
    notes += [f"{note.rstrip('.')}." for note in sweep.notes[:_MOST_NOTES]]
    if len(sweep.notes) > _MOST_NOTES:
        notes.append(f"And {len(sweep.notes) - _MOST_NOTES} more, which result.json lists.")
    return notes
