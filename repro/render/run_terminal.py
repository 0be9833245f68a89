"""A run in the terminal."""

from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from repro.render.console import make_table, plain, verdict_text
from repro.render.matrix import Matrix, problem_lines, side_by_side, unexpected_lines
from repro.render.text import excerpt
from repro.results import RunResult, RunRow

NAME_WIDTH = 34


def show_run(console: Console, result: RunResult) -> None:
    matrix = Matrix.of(result)
    if len(matrix.rows) > 1:
        _show_matrix(console, matrix)
    elif rows := result["results"]:
        (_show_checks if "checks" in rows[0] else _show_script)(console, rows)
    for heading, lines in (
        ("No answer for", problem_lines(result)),
        ("Unexpected:", unexpected_lines(result)),
    ):
        for line in lines:
            console.print(Text(f"{heading} ", "yellow") + plain(line), soft_wrap=True)


def _show_script(console: Console, rows: Sequence[RunRow]) -> None:
    table = make_table("torch", "verdict", "result with the fixes" if rows[0].get("fixed") else "result")
    for row in rows:
        output = [plain(excerpt(row["output"]), "dim")] if row.get("output") else []
        table.add_row(
            _name(row), verdict_text(row["verdict"]), Text("\n").join([plain(row["detail"]), *output])
        )
    console.print(table)


def _show_checks(console: Console, rows: Sequence[RunRow]) -> None:
    size_name = rows[0]["size_name"]
    table = make_table(
        "torch", "verdict", "check", size_name, "stock errors", "fixed errors", right=(size_name,)
    )
    footnotes: dict[str, None] = {}
    for row in rows:
        lead = [_name(row), verdict_text(row["verdict"])]
        for check, stock, fixed in side_by_side(row["checks"]):
            name = f"{check['name']} ({check['device']})"
            cells = [_cell(stock), _cell(fixed)]
            table.add_row(*lead, plain(name), f"{check['size']:,}", *cells)
            lead = [Text(), Text()]
            for words in (stock, fixed):
                what, _, why = words.partition(": ")
                where = f" on {row['label']} at {check['size']:,}" if what == "crashed" else ""
                footnotes.update({f"{name} {what}{where}: {why}": None} if why else {})
        if not row["checks"]:
            table.add_row(*lead)
        if not any(check["size"] == row["default_size"] for check in row["checks"]):
            footnotes[f"{row['label']} is {row['verdict']}: {row['detail']}"] = None
    console.print(plain(f"{rows[0]['target']}: {rows[0]['title']}", "bold"), end="\n\n")
    console.print(table)
    if footnotes:
        console.print()
        console.print(plain("\n".join(footnotes), "dim"), soft_wrap=True)


def _cell(words: str) -> Text:
    what = words.partition(": ")[0]
    return Text(what, "dim" if what == "skipped" else "" if what.startswith("0 of") else "red")


def _name(row: RunRow) -> Text:
    return plain(row["label"]) + Text(" slim" if row["slim"] else "", "dim")


def _show_matrix(console: Console, matrix: Matrix) -> None:
    for table in _matrix_tables(matrix, console.width):
        console.print(table)
        console.print()
    for target in matrix.rows:
        if row := matrix.latest_failure(target):
            console.print(
                plain(f"{target} on {row['label']}: ", "dim") + plain(row["detail"]), soft_wrap=True
            )


def _matrix_tables(matrix: Matrix, width: int) -> Iterator[Table]:
    """As many tables as it takes for every build to have a whole column."""
    room = width - min(NAME_WIDTH, max(map(len, matrix.rows)))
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
        for target in matrix.rows:
            table.add_row(
                plain(target), *(verdict_text(matrix.verdict(target, build_id)) for build_id in group)
            )
        yield table
