"""Generates the sections of a documented bug's README that come from measurements, as Markdown."""

from collections.abc import Iterable

from repro.model.recipe import Recipe
from repro.model.results import RunResult
from repro.render.curve_table import Table, sweep_table
from repro.render.curves import CurveSet, build_sweep, threads_in_words
from repro.render.markdown.reports import fix_paragraphs, own_fix, table
from repro.render.release_tables import figures_table, history_table
from repro.render.text import code_span, counted, prose

TIMELINE_PICTURE, TIMELINE_DATA = "timeline.png", "timeline.csv"
CURVES_PICTURE, CURVES_DATA, CURVES_RESULT = "error-rate.png", "error-rate.csv", "result.json"


def writeup_sections(history: RunResult, curves: RunResult, recipe: Recipe) -> dict[str, str]:
    """Returns the Markdown of each generated section of a documented bug's README, by name.

    `history` holds runs at the default size on every release, and `curves` runs at every size on a few
    releases.
    """
    at_default, sweep = build_sweep(history), build_sweep(curves)
    figures = figures_table(curves.results, sweep)
    return {
        "timeline": _paragraphs(
            f"![The result of each check on each release]({TIMELINE_PICTURE})",
            f"Errors with {_size(at_default)}:",
            _markdown(history_table(history.results, at_default)),
        ),
        "curves": _paragraphs(
            f"![Errors against {prose(sweep.size_name)}, stock beside fixed]({CURVES_PICTURE})",
            f"<details><summary>The {sweep.heading}</summary>",
            *(
                f"{prose(title)}:\n\n{_markdown(sweep_table(sweep, panel))}"
                for title, panel in sweep.distinct_panels.items()
            ),
            "</details>",
        ),
        "figures": _paragraphs(f"In one trial with {_size(sweep)}:", _markdown(figures)) if figures else "",
        "fix": _paragraphs(*fix_paragraphs(curves.results), *own_fix(recipe.fix)),
        "setup": _setup(history, curves, sweep, recipe.command),
    }


def _setup(history: RunResult, curves: RunResult, sweep: CurveSet, command: str) -> str:
    rows, machine = history.results, history.machine
    hardware = [
        machine.system,
        machine.processor,
        counted(machine.cores, "core"),
        *filter(None, [threads_in_words(rows)]),
        *_distinct(row.cpu_capability for row in rows),
        *(_distinct(row.gpu for row in rows) or ["no GPU"]),
    ]
    slim = sum(bool(row.slim) for row in rows)
    origin = " and ".join(_distinct(row.source for row in rows)) + (f", {slim} of them slim" if slim else "")
    swept = ", ".join(row.label for row in curves.results)
    return "\n".join(
        [
            f"- Hardware: {prose(', '.join(hardware))}.",
            f"- Timeline: one trial on {counted(len(rows), 'build')} ({origin}). [Data]({TIMELINE_DATA}).",
            f"- Curves: {counted(sweep.trials, 'trial')} at each size on {prose(swept)}. "
            f"[Data]({CURVES_DATA}), [each trial]({CURVES_RESULT}).",
            *(f"- {prose(line.rstrip('.'))}." for line in sweep.notes),
            f"- {code_span(command)} measures all of it again.",
        ]
    )


def _size(sweep: CurveSet) -> str:
    return f"{prose(sweep.size_name)} = {sweep.sizes[-1]:,}"


def _distinct(values: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, values)))


def _markdown(cells: Table) -> str:
    headings, *lines = ([prose(cell) for cell in line] for line in cells)
    return table(headings, lines)


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(parts)
