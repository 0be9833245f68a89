"""Formats a result as report.md, ready to paste into a GitHub issue."""

import re
from collections.abc import Iterable, Iterator, Sequence

from repro.model.recipe import Recipe
from repro.model.results import (
    BisectResult,
    BuildFields,
    Change,
    Machine,
    RunResult,
    RunRow,
    Statement,
    Suspect,
    SuspectsResult,
)
from repro.render.criterion import claim_lines, criterion_line
from repro.render.fixes import fix_line, timing_table
from repro.render.matrix import (
    INCOMPLETE,
    Matrix,
    hidden_line,
    passing_lines,
    problem_lines,
    remark_lines,
    side_by_side,
    unexpected_lines,
)
from repro.render.quantities import shift_in_words, spread_in_words
from repro.render.spans import (
    PYTORCH,
    backend_line,
    changed_tests,
    comparison_link,
    cost_line,
    other_tests,
    sides_of,
    spans_of,
)
from repro.render.suspects import outcome_lines, proved_line
from repro.render.text import code_span, counted, excerpt, fenced, is_shortened, prose, verdicts_on

ABOUT = (
    "Made with `repro` (the Python package `torch-repro`), a tool that runs the same code on many builds of "
    "PyTorch and compares what it does."
)


def bisect_report(result: BisectResult, recipe: Recipe) -> str:
    spans = spans_of(result)
    timeline = ([prose(span.name), span.verdict, prose(span.evidence), _cell(span.shown)] for span in spans)
    return _document(
        f"**{prose(result.summary)}**",
        _criterion(result.criterion),
        _bullets(claim_lines(result.claims)),
        table([prose(result.package or "torch"), "verdict", "evidence", "output or error"], timeline),
        _bullets([*result.notes, *(f"Skipped {p.version}: {p.message}" for p in result.problems)]),
        *(part for change in result.changes for part in _change(result, change)),
        *(f"### {prose(heading)}\n\n{_tests(groups)}" for heading, groups in other_tests(result).items()),
        *_environment(_builds_named(result), result.machine),
        cost_line(result),
        *_how_to_repeat(recipe),
    )


def suspects_report(result: SuspectsResult, recipe: Recipe) -> str:
    return _document(
        f"## Suspects for {code_span(result.target)}, from {prose(result.start)} to {prose(result.end)}",
        "" if result.complete else INCOMPLETE,
        *(_suspects(result.commits) if result.commits else ["No commit mentions anything in the target."]),
        *_how_to_repeat(recipe),
    )


def run_report(result: RunResult, recipe: Recipe) -> str:
    matrix, rows = Matrix.of(result), result.results
    if matrix.has_tests:
        shown = matrix.worth_showing()
        body = [f"**{prose(line)}**" for line in passing_lines(matrix)]
        body += [_matrix(shown) if shown.rows else "", hidden_line(matrix)]
    elif len(matrix.rows) == 1 and rows:
        body = [
            _verdicts(rows),
            *(_checks if rows[0].checks is not None else _script)(rows),
        ]
        body += [_bullets(remark_lines(rows)), _criterion(matrix.criterion(rows[0].target))]
        body += [_bullets(claim_lines(rows[0].claims)), *fix_paragraphs(rows)]
    else:
        bad = len({row.target for row in rows if row.verdict == "bad"})
        body = [
            f"**Of {counted(len(matrix.rows), 'target')}, {bad:,} failed on some build.**",
            _matrix(matrix),
        ]
    return _document(
        *body,
        _bullets(f"No answer for {line}" for line in problem_lines(result)),
        "" if result.complete else INCOMPLETE,
        _bullets(f"Unexpected: {line}" for line in unexpected_lines(result)),
        *_environment(list({row.id: row for row in rows}.values()), result.machine),
        *_how_to_repeat(recipe),
    )


def fix_paragraphs(rows: Sequence[RunRow]) -> Iterator[str]:
    """Yields paragraphs on which replacement operators were used, and on their time against torch's own."""
    yield from filter(None, [prose(fix_line(rows))])
    if timings := timing_table(rows):
        yield "The best time that one trial spends in those operators:"
        yield table(timings[0], (list(map(prose, line)) for line in timings[1:]))


def own_fix(source: str | None) -> list[str]:
    """Returns paragraphs that quote a documented bug's fix.py, given its text, or [] if it has none."""
    return [] if source is None else ["This is the entry's `fix.py`:", fenced(source, "python", exact=True)]


def table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Returns a Markdown table. The cells must be escaped already."""
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headers, ["---"] * len(headers), *rows))


def _verdicts(rows: Sequence[RunRow]) -> str:
    words = verdicts_on((row.verdict, row.label) for row in rows)
    return f"**{code_span(rows[0].target)} is {prose(words)}.**"


def _builds_named(result: BisectResult) -> Sequence[BuildFields]:
    """Returns the builds to list under "Environment".

    They are those just before and after each change (the first and last, if nothing changed), and any that
    the summary or the criterion mentions.
    """
    sides = {side.id for change in result.changes for side in sides_of(result, change)}
    sides = sides or {build.id for build in (*result.builds[:1], *result.builds[-1:])}
    words = f"{result.summary} {result.criterion.text if result.criterion else ''}"
    return [
        build
        for build in result.builds
        if build.id in sides or re.search(rf"(?<![\w.]){re.escape(build.label)}(?!\w)", words)
    ]


def _criterion(criterion: Statement | None) -> str:
    return prose(criterion_line(criterion)) if criterion else ""


def _change(result: BisectResult, change: Change) -> Iterator[str]:
    before, after = sides_of(result, change)
    kind = "Only rounding changed" if change.rounding else change.kind.capitalize()
    yield f"### {kind}: {prose(before.label)} to {prose(after.label)}"
    if link := comparison_link(result, change):
        yield f"[Compare them]({link})"
    if change.metric:
        yield prose(("Over the whole range, " if change.drift else "") + shift_in_words(change.metric))
    if change.backend:
        yield prose(backend_line(result, change))
    if change.tests:
        yield _tests(changed_tests(result, change))
    if change.diff is not None:
        yield fenced("\n".join(change.diff), "diff")
    for side in (before, after):
        if side.error is not None:
            yield f"On {prose(side.label)}:"
            yield fenced(excerpt(side.error, lines=40))
    yield from _suspects((result.suspects or {}).get(change.after_id, ()))


def _suspects(suspects: Sequence[Suspect]) -> Iterator[str]:
    has_outcomes = any(one.proof for one in suspects)

    def cells(one: Suspect) -> list[str]:
        link, outcome = f"[{one.sha[:10]}]({PYTORCH}/commit/{one.sha})", map(prose, outcome_lines(one))
        return [link, _cell(one.subject), _cell(one.why), *(["<br>".join(outcome)] if has_outcomes else [])]

    if proved := proved_line(suspects):
        yield f"**{prose(proved)}**"
    if suspects:
        yield table(
            ["suspect", "subject", "why", *(["outcome"] if has_outcomes else [])], map(cells, suspects)
        )


def _tests(groups: Iterable[tuple[Sequence[str], str]]) -> str:
    return table(["tests", "failure"], ([_cell("\n".join(tests)), _cell(why)] for tests, why in groups))


def _script(rows: Sequence[RunRow]) -> Iterator[str]:
    if name := next((row.metric.name for row in rows if row.metric), None):
        cells = ([r.label, r.verdict, spread_in_words(r.metric) if r.metric else "", r.detail] for r in rows)
        yield table(["torch", "verdict", prose(name), "result"], (list(map(prose, row)) for row in cells))
        return
    yield table(
        ["torch", "verdict", "result", "output"],
        ([prose(r.label), r.verdict, _cell(r.detail), _cell(excerpt(r.output or ""))] for r in rows),
    )
    if any(is_shortened(row.output or "") for row in rows):
        yield "Long output is shortened here."


def _checks(rows: Sequence[RunRow]) -> Iterator[str]:
    yield table(["torch", "verdict", "why"], ([prose(r.label), r.verdict, prose(r.detail)] for r in rows))
    yield table(
        ["torch", "check", "device", prose(rows[0].size_name or "size"), "stock errors", "fixed errors"],
        (
            [*map(prose, (row.label, check.name, check.device, f"{check.size:,}", stock, fixed))]
            for row in rows
            for check, stock, fixed in side_by_side(row.checks or ())
        ),
    )


def _matrix(matrix: Matrix) -> str:
    stated = not matrix.has_tests and any(map(matrix.criterion, matrix.rows))

    def cells(target: str) -> list[str]:
        failure, criterion = matrix.latest_failure(target), matrix.criterion(target)
        verdicts = (matrix.verdict(target, build_id) for build_id in matrix.builds)
        emphasised = (f"**{verdict}**" if verdict == "bad" else verdict for verdict in verdicts)
        bad_if = [_cell(criterion.text) if criterion else ""] if stated else []
        return [_cell(target), *emphasised, _cell(failure.detail) if failure else "", *bad_if]

    headers = [
        "target",
        *map(prose, matrix.builds.values()),
        "failure",
        *(["a run is bad if it"] if stated else []),
    ]
    return table(headers, map(cells, matrix.rows))


def _environment(builds: Sequence[BuildFields], machine: Machine) -> Iterator[str]:
    def cells(build: BuildFields) -> list[str]:
        origin = f"{build.source}, {'slim' if build.slim else 'whole'}"
        facts = [
            build.full_version or build.label,
            origin,
            build.python,
            build.numpy,
            build.threads,
        ]
        return [prose(str(fact or "")) for fact in (*facts, build.gpu or build.cpu_capability)]

    yield "### Environment"
    yield prose(f"{machine.system}, {machine.processor}, {machine.cores} cores.")
    if builds:
        yield table(["torch", "build", "Python", "NumPy", "threads", "hardware"], map(cells, builds))
    if any(build.slim for build in builds):
        yield "A slim build is the official wheel's CPU code, without its CUDA libraries."


def _how_to_repeat(recipe: Recipe) -> Iterator[str]:
    yield "### To repeat it"
    yield ABOUT
    yield fenced(recipe.command, "sh", exact=True)
    if names := ", ".join(map(code_span, recipe.unshown_variables)):
        yield f"The script also names these variables, which were set and whose values are left out: {names}."
    if recipe.script is not None:
        yield f"This is {code_span(recipe.file) if recipe.file else 'the code that was run'}:"
        yield fenced(recipe.script, "python", exact=True)
    yield from own_fix(recipe.fix)


def _cell(text: str) -> str:
    return "<br>".join(code_span(line, in_table=True) for line in text.split("\n"))


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {prose(line)}" for line in lines)


def _document(*parts: str) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"
