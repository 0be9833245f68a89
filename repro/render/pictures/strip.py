"""Draws builds side by side as rows of cells, each coloured by what the build did."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from repro.render.pictures import page as picture

# In inches.
_ROW, _FLAG_LINE, _LETTER, _NARROWEST_CELL = 0.3, 0.2, 0.075, 0.125
_LONGEST_LABEL = 28
_MARK: dict[str, Any] = {"markersize": 4, "markeredgewidth": 1.3, "mfc": "white", "mec": "white"}


@dataclass(frozen=True)
class Look:
    """The legend name, colour and marker of a cell that shows one build's outcome.

    Only builds that were run get a marker. Its shape lets a reader tell outcomes apart without colour.
    """

    name: str
    colour: str
    marker: str | None = None


GOOD = Look("good", picture.BLUE, "o")
BAD = Look("bad", picture.VERMILION, "x")
UNTESTABLE = Look("untestable", "#8C959F", "_")
UNKNOWN = Look("not known", picture.FAINT)


def draw_strips(
    path: Path,
    *,
    title: str,
    subtitle: str,
    labels: Sequence[str],
    rows: Mapping[str, Sequence[Look]],
    flags: Sequence[tuple[int, int, str]],
    notes: Sequence[str] = (),
) -> None:
    """Draws rows of coloured cells, with a column for each build, and saves the picture to `path`.

    Each of `flags` labels a change in behaviour, as (the column before it, the column after it, the text).
    """
    labels = [picture.one_line(label, _LONGEST_LABEL) for label in labels]
    names = [picture.one_line(name, _LONGEST_LABEL) for name in rows]
    names_width = _LETTER * max(map(len, names), default=0) + 0.4
    columns = max(len(labels), 1)
    width = max(picture.WIDTH, names_width + _NARROWEST_CELL * columns)
    cell = (width - names_width) / columns
    longest = _LETTER * max(map(len, labels), default=0)
    upright = longest < cell * 0.9
    placed = _place_flags(flags, columns, cell)
    headroom = _FLAG_LINE * max((level + 1.3 for level, _ in placed), default=0)
    looks = dict.fromkeys(look for row in rows.values() for look in row)

    with picture.page(
        [path],
        title=title,
        subtitle=subtitle,
        legend=[(_swatch(look), look.name) for look in looks],
        notes=notes,
        body_height=headroom + _ROW * len(rows) + (0.3 if upright else longest + 0.15),
        width=width,
    ) as figure:
        axes = figure.add_subplot(xlim=(0, columns), ylim=(len(rows), -headroom / _ROW), frame_on=False)
        axes.tick_params(length=0)
        axes.set_yticks([row + 0.5 for row in range(len(rows))], names)
        centres = [column + 0.5 for column in range(len(labels))]
        axes.set_xticks(centres, labels, rotation=0 if upright else 90, size=8.5)
        for row, cells in enumerate(rows.values()):
            for column, look in enumerate(cells):
                axes.add_patch(Rectangle((column, row), 1, 1, facecolor=look.colour, edgecolor="white"))
                if look.marker:
                    axes.plot(column + 0.5, row + 0.5, marker=look.marker, **_MARK)
        for flag, (level, leftwards) in zip(flags, placed, strict=True):
            _draw_flag(axes, flag, -(level + 1.1) * _FLAG_LINE / _ROW, leftwards)


def _swatch(look: Look) -> Line2D:
    return Line2D([], [], color=look.colour, lw=10, solid_capstyle="butt", marker=look.marker or "", **_MARK)


def _place_flags(flags: Sequence[tuple[int, int, str]], columns: int, cell: float) -> list[tuple[int, bool]]:
    """Places the labels of changes so that none overlap.

    Returns, for each label, the level that it is stacked at and whether its text extends to the left.
    """
    spans: list[tuple[float, float, int]] = []
    placed = {}
    reaches = [((before + 1 + after) / 2, (len(text) + 2) * _LETTER / cell) for before, after, text in flags]
    leftwards = [pole + reach > columns for pole, reach in reaches]
    # A label passes above the vertical lines of those that it extends towards, so they are laid out first.
    for index in sorted(range(len(flags)), key=lambda index: index if leftwards[index] else -index):
        pole, reach = reaches[index]
        start, end = (pole - reach, pole) if leftwards[index] else (pole, pole + reach)
        level = max((taken + 1 for left, right, taken in spans if left <= end and start <= right), default=0)
        spans.append((start, end, level))
        placed[index] = (level, leftwards[index])
    return [placed[index] for index in range(len(flags))]


def _draw_flag(axes: Axes, flag: tuple[int, int, str], top: float, leftwards: bool) -> None:
    before, after, text = flag
    pole = (before + 1 + after) / 2
    axes.plot([pole, pole], [top, -0.05], color=picture.INK, linewidth=1)
    axes.plot([before + 1, after], [-0.05, -0.05], color=picture.INK, linewidth=1)
    axes.annotate(
        text,
        (pole, top),
        xytext=(-4 if leftwards else 4, 0),
        textcoords="offset points",
        ha="right" if leftwards else "left",
        va="top",
    )
