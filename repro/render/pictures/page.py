"""What all pictures share: the layout, fonts and colours, and saving to a file without a display."""

import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from matplotlib import style
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

# Okabe and Ito's palette, which stays distinct under colour blindness.
VERMILION, BLUE, GREEN = "#D55E00", "#0072B2", "#009E73"
ORANGE, PURPLE, SKY = "#E69F00", "#CC79A7", "#56B4E9"
INK, MUTED, FAINT = "#1F2328", "#59636E", "#E3E6EA"

# In inches. GitHub shows a picture about 850 pixels wide, so at this width 9-point text is not shrunk.
WIDTH = 9.0
_MARGIN = 0.15
_TITLE_LINE, _TEXT_LINE, _LEGEND_LINE = 0.25, 0.17, 0.22
_TITLE_COLUMNS, _TEXT_COLUMNS, _LEGEND_COLUMNS = 76, 130, 112

_STYLE = {
    "font.size": 9.5,
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "svg.fonttype": "none",
    "svg.hashsalt": "repro",
}


def one_line(text: str, limit: int) -> str:
    """Returns the text as one shortened line, without the control characters that an SVG cannot hold."""
    plain = " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
    return plain if len(plain) <= limit else plain[: limit - 1] + "…"


@contextmanager
def page(
    paths: Sequence[Path],
    *,
    title: str,
    subtitle: str,
    legend: Sequence[tuple[Artist, str]],
    notes: Sequence[str],
    body_height: float,
    width: float = WIDTH,
) -> Iterator[Figure]:
    """Yields a figure whose axes fit between the heading and the notes, and saves it after the block."""
    titles = _wrap(title, _TITLE_COLUMNS)
    subtitles = _wrap(subtitle, _TEXT_COLUMNS)
    footer = [line for note in notes for line in _wrap(note, _TEXT_COLUMNS)]
    labels = [one_line(label, _LEGEND_COLUMNS) for _, label in legend]
    columns = _legend_columns(labels)

    subtitle_top = _MARGIN + _TITLE_LINE * len(titles)
    legend_top = subtitle_top + _TEXT_LINE * len(subtitles) + 0.08
    body_top = legend_top + _LEGEND_LINE * -(-len(labels) // columns) + 0.05
    footer_height = _TEXT_LINE * len(footer) + _MARGIN
    height = body_top + body_height + footer_height
    left = _MARGIN / width

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        body = (left / 2, footer_height / height, 1 - 1.5 * left, body_height / height)
        figure = Figure((width, height), layout=ConstrainedLayoutEngine(rect=body, wspace=0.04, hspace=0.06))
        figure.text(left, 1 - _MARGIN / height, "\n".join(titles), va="top", size=13, weight="bold")
        figure.text(left, 1 - subtitle_top / height, "\n".join(subtitles), va="top", size=9, color=MUTED)
        figure.text(
            left, 0.1 / height, "\n".join(footer), va="bottom", size=8.5, color=MUTED, linespacing=1.4
        )
        figure.legend(
            [handle for handle, _ in legend],
            labels,
            loc="upper left",
            bbox_to_anchor=(left, 1 - legend_top / height),
            ncols=columns,
            frameon=False,
            borderpad=0,
            borderaxespad=0,
            columnspacing=1.6,
        )
        yield figure
        for path in paths:
            # Leave the date and matplotlib's version out of the file, so equal measurements give equal files.
            unset = ("Date", "Creator") if path.suffix == ".svg" else ("Software",)
            figure.savefig(path, dpi=160, metadata=dict.fromkeys(unset))


def _wrap(text: str, columns: int) -> list[str]:
    return textwrap.wrap(one_line(text, 3 * columns), columns)


def _legend_columns(labels: Sequence[str]) -> int:
    widths = [len(label) + 7 for label in labels] or [1]
    return len(widths) if sum(widths) <= _LEGEND_COLUMNS else max(_LEGEND_COLUMNS // max(widths), 1)
