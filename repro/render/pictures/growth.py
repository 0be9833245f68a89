"""Plots an operator's error against input size, beside the error that rounding its inputs would explain."""

from pathlib import Path
from typing import Any

from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullLocator

from repro.model.audit import AuditResult, Inaccuracy
from repro.model.shares import share
from repro.render.audit import cause_sentence, error_sentence, place_of
from repro.render.pictures import page as picture

_ERROR: dict[str, Any] = {"color": picture.VERMILION, "marker": "o", "linewidth": 1.8}
_ALLOWED: dict[str, Any] = {"color": picture.BLUE, "linestyle": (0, (3, 2)), "linewidth": 1.4}
_MOST_TICKS = 8


def draw_growth(finding: Inaccuracy, result: AuditResult, path: Path) -> None:
    sizes, errors = [one.size for one in finding.curve], [one.error for one in finding.curve]
    allowed = [one.allowed for one in finding.curve]
    # A log scale has no zero.
    floor = min(value for value in (*errors, *allowed, finding.error) if value) / 3
    about = (f"torch {result.build.label}", place_of(finding), f"{result.machine.processor}")
    notes = [error_sentence(finding), cause_sentence(finding) or ""]
    notes += ["Other sizes are the recorded inputs, cut or repeated."]
    notes += ["The lowest points are exact."] if 0 in errors else []
    with picture.page(
        [path],
        title=f"{finding.name} in {finding.dtype}",
        subtitle=" · ".join(filter(None, about)),
        legend=[
            (Line2D([], [], **_ERROR), "error against float64"),
            (Line2D([], [], **_ALLOWED), "what the inputs' own rounding allows"),
        ],
        notes=[" ".join(filter(None, notes))],
        body_height=3.4,
    ) as figure:
        axes = figure.add_subplot(xscale="log", yscale="log")
        axes.plot(sizes, [max(one, floor) for one in allowed], **_ALLOWED)
        axes.plot(sizes, [max(one, floor) for one in errors], **_ERROR)
        axes.axvline(finding.size or sizes[-1], color=picture.MUTED, linewidth=0.8, zorder=1)
        where = (finding.size or sizes[-1], 0.02)
        axes.annotate(" yours", where, xycoords=("data", "axes fraction"), color=picture.MUTED)
        ticks = sizes[::-1][:: -(-len(sizes) // _MOST_TICKS)]
        axes.set_xticks(ticks, [f"{size:,}" for size in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: share(value)))
        axes.set(xlabel=picture.one_line(finding.size_name or "size", 60), ylabel="relative error")
        axes.grid(color=picture.FAINT, linewidth=0.7)
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)
