"""Draws a bisection: each build in the range with its tested or inferred verdict, and where that changes."""

from collections.abc import Sequence
from itertools import cycle, groupby
from pathlib import Path

from matplotlib.colors import to_hex, to_rgb

from repro.model.results import BisectResult, TimelineEntry
from repro.render.pictures import page as picture
from repro.render.pictures.metric import draw_metric
from repro.render.pictures.strip import BAD, GOOD, UNKNOWN, UNTESTABLE, Look, draw_strips

_MOST_CELLS = 64
_FURTHER_LOOKS = (
    (picture.ORANGE, "s"),
    (picture.PURPLE, "D"),
    (picture.GREEN, "^"),
    (picture.INK, "v"),
    (picture.SKY, "P"),
)


def draw_timeline(result: BisectResult, path: Path) -> None:
    """Save the picture in the format that the path's suffix names."""
    if any(build.metric for build in result.builds):
        draw_metric(result, path)
        return
    timeline = result.timeline
    looks = _looks(result)
    cells = _cells(timeline)
    column = {entry.id: position for position, cell in enumerate(cells) for entry in cell}
    label = {entry.id: picture.one_line(entry.label, 24) for entry in timeline}
    flags = []
    for change in result.changes:
        before, after = change.before_id, change.after_id
        text = f"{change.kind} between {label[before]} and {label[after]}"
        flags.append((column[before], column[after], text))
    tested = sum(entry.tested for entry in timeline)
    inferred = any(entry.verdict and not entry.tested for entry in timeline)
    draw_strips(
        path,
        title=result.target,
        subtitle=f"Tested {tested:,} of {len(timeline):,} builds · {result.summary}",
        labels=[cell[0].label if len(cell) == 1 else f"({len(cell):,} more)" for cell in cells],
        rows={"": [_look(cell[0], looks) for cell in cells]},
        flags=flags,
        notes=["An inferred build was not run: the tested ones on both sides of it behave alike."]
        if inferred
        else [],
    )


def _cells(timeline: Sequence[TimelineEntry]) -> list[list[TimelineEntry]]:
    """Groups the builds into the picture's cells, normally one build to a cell.

    If there are too many cells, consecutive untested builds share one. If there are still too many, each
    stretch of tested builds that behave alike becomes three cells: the first, the middle ones and the last.
    """
    cells = [[entry] for entry in timeline]
    for fold_tested in (False, True):
        if len(cells) <= _MOST_CELLS:
            break
        cells = []
        for (tested, *_), group in groupby(timeline, lambda e: (e.tested, e.verdict, e.behaviour)):
            run = list(group)
            if not tested:
                cells.append(run)
            elif fold_tested and len(run) > 2:
                cells += [run[:1], run[1:-1], run[-1:]]
            else:
                cells += [[entry] for entry in run]
    return cells


def _looks(result: BisectResult) -> dict[tuple[str | None, int | None], Look]:
    """Returns a colour, marker and legend name for each distinct behaviour of the builds.

    If two behaviours have the same verdict, as two different errors do, their legend names quote the error or
    output.
    """
    builds = {build.id: build for build in result.builds}
    examples = {
        (entry.verdict, entry.behaviour): builds[entry.id]
        for entry in result.timeline
        if entry.id in builds and entry.verdict not in (None, "untestable")
    }
    verdicts = [build.verdict for build in examples.values()]
    usual = {"good": GOOD, "bad": BAD}
    further = cycle(_FURTHER_LOOKS)
    looks: dict[tuple[str | None, int | None], Look] = {}
    for position, (key, build) in enumerate(examples.items()):
        verdict = build.verdict
        first = usual.pop(verdict, None)
        colour, marker = (first.colour, first.marker) if first else next(further)
        name: str = verdict
        if verdicts.count(verdict) > 1:
            number = verdicts[: position + 1].count(verdict)
            shown = build.error or build.output or build.detail
            name = f"{'output' if verdict == 'good' else verdict} {number}: {picture.one_line(shown, 36)}"
        looks[key] = Look(name, colour, marker)
    return looks


def _look(entry: TimelineEntry, looks: dict[tuple[str | None, int | None], Look]) -> Look:
    if entry.verdict == "untestable":
        return UNTESTABLE
    look = looks.get((entry.verdict, entry.behaviour), UNKNOWN)
    if entry.tested or look is UNKNOWN:
        return look
    red, green, blue = (0.65 + 0.35 * channel for channel in to_rgb(look.colour))
    return Look(f"{look.name.partition(':')[0]}, inferred", to_hex((red, green, blue)))
