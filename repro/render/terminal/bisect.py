"""A bisection in the terminal."""

from rich.console import Console
from rich.text import Text

from repro.model.results import BisectResult, Change
from repro.render.criterion import criterion_line
from repro.render.spans import comparison_link, cost_line, sides_of, spans_of
from repro.render.terminal.console import make_table, plain, print_table, verdict_text

_DIFF_STYLES = {"-": "red", "+": "green"}


def show_bisection(console: Console, result: BisectResult) -> None:
    console.print(plain(result.summary, "bold"), soft_wrap=True)
    if result.criterion:
        console.print(plain(criterion_line(result.criterion)), soft_wrap=True)
    if result.builds:
        table = make_table("torch", "verdict", "evidence")
        for span in spans_of(result):
            evidence = [plain(span.evidence, "dim"), *([plain(span.shown)] if span.shown else [])]
            table.add_row(plain(span.name), verdict_text(span.verdict), Text("\n").join(evidence))
        console.print()
        print_table(console, table)
    for change in result.changes:
        _show_change(console, result, change)
    console.print()
    for note in result.notes:
        console.print(Text("Note: ", "yellow") + plain(note), soft_wrap=True)
    for problem in result.problems:
        console.print(plain(f"Skipped {problem.version}: {problem.message}", "yellow"), soft_wrap=True)
    console.print(plain(cost_line(result), "dim"))


def _show_change(console: Console, result: BisectResult, change: Change) -> None:
    before, after = sides_of(result, change)
    link = comparison_link(before, after)
    lines = [plain(line, _DIFF_STYLES.get(line[:1], "")) for line in change.diff or ()]
    for rank, suspect in enumerate((result.suspects or {}).get(change.after_id, ()), 1):
        lines.append(plain(f"{rank}. {suspect.sha[:10]} {suspect.subject}"))
        lines.append(plain(f"   {suspect.why}", "dim"))
    if link or lines:
        console.print()
        heading = f"{before.label} to {after.label}{' (only rounding)' * bool(change.rounding)}: "
        console.print(plain(heading, "bold") + plain(link or ""), soft_wrap=True)
        for line in lines:
            console.print(Text("  ") + line, soft_wrap=True)
