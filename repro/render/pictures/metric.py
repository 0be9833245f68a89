"""Plots a measurement, such as time, for each release, with its range over runs and where it changed."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, NullFormatter

from repro.model.results import BisectResult, Change, RunResult, Spread
from repro.render.pictures import page as picture
from repro.render.quantities import quantity, times

_MOST_LABELS = 55
_COLOURS = {"introduced": picture.VERMILION, "fixed": picture.GREEN, "changed": picture.PURPLE}
_KINDS = {"introduced": "worse", "fixed": "better", "changed": "changed"}


def draw_metric(result: BisectResult | RunResult, path: Path) -> None:
    if result.command == "bisect":
        title, subtitle, changes = result.target, result.summary, result.changes
        labels = {entry.id: entry.label for entry in result.timeline}
        spreads = {build.id: build.metric for build in result.builds if build.metric}
    else:
        rows = [row for row in result.results if row.metric]
        title, subtitle, changes = rows[0].target, "", ()
        labels = {row.id: row.label for row in result.results if row.target == title}
        spreads = {row.id: row.metric for row in rows if row.metric and row.target == title}
    column = {id: number for number, id in enumerate(labels)}
    dot = Line2D([], [], color=picture.BLUE, marker="o", linestyle="")
    legend = [(dot, "median, with a bar from the lowest run to the highest")]
    if any(spread.stopped for spread in spreads.values()):
        legend += [
            (Line2D([], [], color=picture.VERMILION, marker="^", linestyle=""), "stopped, or not finite")
        ]
    marks = [
        (Patch(color=_COLOURS[kind], alpha=0.25), _KINDS[kind])
        for kind in dict.fromkeys(c.kind for c in changes)
    ]
    machine = f"{result.machine.processor}, {result.machine.cores} cores."
    notes = [
        machine
        + (" A release without a dot was not run, or gave no value." if len(spreads) < len(labels) else "")
    ]
    with picture.page(
        [path], title=title, subtitle=subtitle, legend=[*legend, *marks], notes=notes, body_height=3.8
    ) as figure:
        axes = figure.subplots()
        _draw_spreads(axes, {column[id]: spread for id, spread in spreads.items()})
        _mark(axes, [(column[one.before_id], column[one.after_id], one) for one in changes])
        every = -(-len(labels) // _MOST_LABELS)
        names = [picture.one_line(label, 24) for label in labels.values()]
        axes.set_xticks(range(0, len(names), every), names[::every], rotation=90 * (len(names) > 10), size=8)
        axes.set_xlim(-0.7, len(names) - 0.3)


def _draw_spreads(axes: Axes, spreads: dict[int, Spread]) -> None:
    first = next(iter(spreads.values()))
    known = {x: (one.median, one.low, one.high) for x, one in spreads.items() if not one.stopped}
    values = [value or 0 for figures in known.values() for value in figures]
    middles, lows, highs = (values[start::3] for start in range(3))
    axes.plot(list(known), middles, color=picture.BLUE, marker="o", markersize=4, linewidth=0.6)
    axes.vlines(list(known), lows, highs, color=picture.BLUE, linewidth=2, alpha=0.5)
    stopped = [x for x in spreads if x not in known]
    axes.plot(
        stopped, [0.96] * len(stopped), "^", color=picture.VERMILION, transform=axes.get_xaxis_transform()
    )
    if values and min(values) > 0 and max(values) > 20 * min(values):
        axes.set_yscale("log")
        axes.yaxis.set_minor_formatter(NullFormatter())
    axes.margins(y=0.15)
    if first.unit and axes.get_yscale() == "linear":
        axes.set_ylim(0, 1.15 * max(values, default=0) or 1)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: quantity(value, first.unit)))
    axes.set_ylabel(picture.one_line(first.name, 40) + (", without imports" if first.unit else ""))
    axes.grid(axis="y", color=picture.FAINT)
    axes.spines[["top", "right"]].set_visible(False)


def _mark(axes: Axes, changes: Sequence[tuple[int, int, Change]]) -> None:
    for number, (left, right, change) in enumerate(sorted(changes, key=lambda marked: marked[0])):
        colour, ratio = _COLOURS[change.kind], change.metric and change.metric.ratio
        axes.axvspan(left, right, color=colour, alpha=0.1 if change.drift else 0.25, linewidth=0)
        if ratio:
            text = times(1 / ratio if change.kind == "fixed" and ratio < 1 else ratio)
            # Every other label is higher, so that neighbours do not overlap.
            place = ((left + right) / 2, 1.01 + 0.05 * (number % 2))
            axes.text(
                *place, text, color=colour, ha="center", weight="bold", transform=axes.get_xaxis_transform()
            )
