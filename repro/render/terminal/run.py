"""Prints the result of `repro run`."""

from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest

from rich.console import Console
from rich.table import Table
from rich.text import Text

from repro.model.results import RunResult, RunRow
from repro.render.criterion import claim_lines, criterion_clause, criterion_line
from repro.render.fixes import NO_FIX, fix_line, fixes_applied, timing_lines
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
from repro.render.quantities import spread_in_words
from repro.render.terminal.console import make_table, plain, print_table, verdict_text
from repro.render.text import excerpt, is_shortened

NAME_WIDTH = 34
TEST_WIDTH = 56


def show_run(console: Console, result: RunResult, *, verbose: bool = False) -> None:
    if verbose:
        _show_in_full(console, result.results)
    matrix = Matrix.of(result)
    if matrix.has_tests:
        _show_tests(console, matrix)
    elif len(matrix.rows) > 1:
        _show_matrix(console, matrix)
    elif rows := result.results:
        if rows[0].checks is not None:
            _show_checks(console, rows)
        elif any(row.metric for row in rows):
            _show_metric(console, rows)
        else:
            _show_script(console, rows, with_output=not verbose)
        if lines := [*remark_lines(rows), *filter(None, [fix_line(rows)]), *timing_lines(rows)]:
            console.print()
            console.print(plain("\n".join(lines)), soft_wrap=True)
        if criterion := matrix.criterion(rows[0].target):
            console.print()
            console.print(plain(criterion_line(criterion)), soft_wrap=True)
        if rows[0].claims:
            console.print(plain("\n".join(claim_lines(rows[0].claims)), "dim"), soft_wrap=True)
    if not result.complete:
        console.print(plain(INCOMPLETE, "bold yellow"), soft_wrap=True)
    for heading, lines in (
        ("No answer for", problem_lines(result)),
        ("Unexpected:", unexpected_lines(result)),
    ):
        for line in lines:
            console.print(Text(f"{heading} ", "yellow") + plain(line), soft_wrap=True)


def _show_in_full(console: Console, rows: Sequence[RunRow]) -> None:
    """Prints each run's whole output and error, outside a table so that long lines are not wrapped."""
    for row in rows:
        if text := "\n".join(filter(None, (row.output, row.error))):
            console.print(plain(f"{row.target} on {row.label}:", "bold"), soft_wrap=True)
            console.print(plain(text.rstrip("\n")), end="\n\n", soft_wrap=True)


def _show_script(console: Console, rows: Sequence[RunRow], *, with_output: bool) -> None:
    table = make_table("torch", "verdict", "result with the fixes" if fixes_applied(rows) else "result")
    for row in rows:
        is_in_detail = row.detail == f"prints {row.output}"
        output = (
            [plain(excerpt(row.output), "dim")] if row.output and with_output and not is_in_detail else []
        )
        table.add_row(
            _name(row, row.label),
            verdict_text(row.verdict),
            Text("\n").join([plain(row.detail), *output]),
        )
    print_table(console, table)
    if with_output and any(is_shortened(row.output or "") for row in rows):
        console.print(plain("\nThe output is shortened. To see all of it, add --verbose.", "dim"))


def _show_metric(console: Console, rows: Sequence[RunRow]) -> None:
    name = next(row.metric.name for row in rows if row.metric)
    table = make_table("torch", "verdict", f"{name} (spread)", "runs", "result", right=("runs",))
    table.columns[2].no_wrap = True
    for row in rows:
        spread = plain(spread_in_words(row.metric) if row.metric else "")
        table.add_row(
            _name(row, row.label), verdict_text(row.verdict), spread, str(row.runs), plain(row.detail)
        )
    print_table(console, table)


def _show_checks(console: Console, rows: Sequence[RunRow]) -> None:
    size_name = rows[0].size_name or "size"
    headers = ("torch", "verdict", "check", size_name, "stock errors", "fixed errors")
    table = make_table(*headers, right=(size_name,))
    for row in rows:
        # An environment's name goes under its version, which leaves room for the checks at 80 columns.
        version, _, environment = row.label.partition(" ")
        leads = [[_name(row, version), verdict_text(row.verdict)]]
        leads += [[plain(environment, "dim"), Text()]] if environment else []
        checks = [
            [
                plain(f"{check.name} ({check.device})"),
                Text(f"{check.size:,}"),
                _cell(stock),
                _cell(fixed),
            ]
            for check, stock, fixed in side_by_side(row.checks or ())
        ]
        for lead, cells in zip_longest(leads, checks):
            table.add_row(*(lead or ["", ""]), *(cells or []))
    console.print(plain(f"{rows[0].target}: {rows[0].title}", "bold"), end="\n\n", soft_wrap=True)
    print_table(console, table)
    if footnotes := dict.fromkeys(note for row in rows for note in _footnotes(row)):
        console.print()
        console.print(plain("\n".join(footnotes), "dim"), soft_wrap=True)


def _footnotes(row: RunRow) -> Iterator[str]:
    """Yields the details that do not fit in a cell, such as why a check was skipped or crashed."""
    for check in row.checks or ():
        if check.skipped is not None:
            yield f"Skipped on {check.device}: {check.skipped}"
        if check.crashed is not None and not check.lacks_fix:
            where = f"{check.name}, {check.implementation}, at {check.size:,}"
            yield f"Crashed on {row.label} ({where}): {check.crashed}"
    if not any(check.size == row.default_size for check in row.checks or ()):
        yield f"{row.label} is {row.verdict}: {row.detail}"


def _cell(words: str) -> Text:
    what = words.partition(": ")[0]
    return Text(
        what, "dim" if what in ("skipped", NO_FIX) else "" if what.startswith(("0 of", "right to")) else "red"
    )


def _name(row: RunRow, label: str) -> Text:
    return plain(label) + Text(" slim" if row.slim else "", "dim")


def _show_matrix(console: Console, matrix: Matrix) -> None:
    for table in _matrix_tables(matrix, console.width):
        print_table(console, table)
        console.print()
    for target in matrix.rows:
        if row := matrix.latest_failure(target):
            line = plain(f"{target} on {row.label}: ", "dim") + plain(row.detail)
            if criterion := matrix.criterion(target):
                line += plain(f" ({criterion_clause(criterion)})", "dim")
            console.print(line, soft_wrap=True)


def _show_tests(console: Console, matrix: Matrix) -> None:
    shown = matrix.worth_showing()
    for table in _matrix_tables(shown, console.width) if shown.rows else ():
        print_table(console, table)
        console.print()
    alike: dict[tuple[str, str], list[str]] = {}
    for test in matrix.without_uniform_tests().rows:
        if row := matrix.latest_failure(test):
            alike.setdefault((row.label, row.detail), []).append(test)
    for (label, detail), tests in alike.items():
        others = f" and {len(tests) - 1} more" if len(tests) > 1 else ""
        console.print(plain(f"{tests[0]}{others} on {label}: ", "dim") + plain(detail), soft_wrap=True)
    if hidden := hidden_line(matrix):
        console.print(plain(hidden, "dim"), soft_wrap=True)
    for line in passing_lines(matrix):
        console.print(plain(line, "bold"), soft_wrap=True)


def _matrix_tables(matrix: Matrix, width: int) -> Iterator[Table]:
    """Yields each script's or test's verdict on each build, in as many tables as it takes to fit `width`."""
    # A pytest id is long, so its file name gets a row of its own, above the file's tests.
    parts = {
        target: target.partition("::") if matrix.has_tests else ("", "", target) for target in matrix.rows
    }
    names = {target: f"  {test}" if file and test else target for target, (file, _, test) in parts.items()}
    room = width - min(
        TEST_WIDTH if matrix.has_tests else NAME_WIDTH,
        max(map(len, [*names.values(), *(one[0] for one in parts.values())])),
    )
    groups: list[list[str]] = []
    used = room
    for build_id, label in matrix.builds.items():
        needed = 2 + max(len(label), *(len(matrix.verdict(target, build_id)) for target in matrix.rows))
        if used + needed > room:
            groups.append([])
            used = 0
        groups[-1].append(build_id)
        used += needed
    for group in groups:
        table = make_table("target", *(matrix.builds[build_id] for build_id in group))
        for column in table.columns[1:]:
            column.no_wrap = True
        for file, targets in groupby(matrix.rows, lambda target: parts[target][0] * bool(parts[target][2])):
            if file:
                table.add_row(plain(file, "dim"))
            for target in targets:
                verdicts = (verdict_text(matrix.verdict(target, build_id)) for build_id in group)
                table.add_row(plain(names[target]), *verdicts)
        yield table
