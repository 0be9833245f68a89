"""Prints the result of `repro bisect`."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from repro.model.results import BisectResult, Change
from repro.render.criterion import claim_lines, criterion_line
from repro.render.quantities import shift_in_words
from repro.render.spans import (
    backend_line,
    changed_tests,
    comparison_link,
    cost_line,
    named,
    other_tests,
    sides_of,
    spans_of,
)
from repro.render.terminal.console import make_table, plain, print_table, verdict_text
from repro.render.terminal.suspects import own_outcome, shared_outcomes

LISTED_FAILURES = 8

_DIFF_STYLES = {"-": "red", "+": "green", "!": "yellow"}


def show_bisection(console: Console, result: BisectResult) -> None:
    console.print(plain(result.summary, "bold"), soft_wrap=True)
    if result.criterion:
        console.print(plain(criterion_line(result.criterion)), soft_wrap=True)
    if result.claims:
        console.print(plain("\n".join(claim_lines(result.claims)), "dim"), soft_wrap=True)
    if result.builds:
        table = make_table(result.package or "torch", "verdict", "evidence")
        for span in spans_of(result):
            evidence = [plain(span.evidence, "dim"), *([plain(span.shown)] if span.shown else [])]
            table.add_row(plain(span.name), verdict_text(span.verdict), Text("\n").join(evidence))
        console.print()
        print_table(console, table)
    for change in result.changes:
        _show_change(console, result, change)
    for heading, groups in other_tests(result).items():
        _show_section(console, plain(f"{heading}:", "bold"), _test_lines(groups))
    console.print()
    for note in result.notes:
        console.print(Text("Note: ", "yellow") + plain(note), soft_wrap=True)
    for problem in result.problems:
        console.print(plain(f"Skipped {problem.version}: {problem.message}", "yellow"), soft_wrap=True)
    console.print(plain(cost_line(result), "dim"))
    if commands := dict.fromkeys(command for change in result.changes for command in change.commands or ()):
        _show_section(console, plain("To see both sides yourself:", "bold"), [plain(one) for one in commands])


def _show_change(console: Console, result: BisectResult, change: Change) -> None:
    before, after = sides_of(result, change)
    link = comparison_link(result, change)
    lines = [plain(line, _DIFF_STYLES.get(line[:1], "")) for line in change.diff or ()]
    lines += [plain(shift_in_words(change.metric))] if change.metric else []
    lines += [plain(backend_line(result, change))] if change.backend else []
    lines += _test_lines(changed_tests(result, change))
    suspects = (result.suspects or {}).get(change.after_id, ())
    for rank, suspect in enumerate(suspects, 1):
        lines.append(plain(f"{rank}. {suspect.sha[:10]} {suspect.subject}"))
        lines.append(plain(f"   {suspect.why}", "dim"))
        lines += own_outcome(suspect, suspects, "   ")
    lines += shared_outcomes(suspects)
    if link or lines:
        what = " (only rounding)" if change.rounding else (f" ({change.kind})" if change.tests else "")
        what = " (over the whole range)" if change.drift else what
        heading = plain(f"{before.label} to {after.label}{what}: ", "bold")
        _show_section(console, heading + plain(link or ""), lines)


def _test_lines(groups: Sequence[tuple[Sequence[str], str]]) -> list[Text]:
    lines = [
        line
        for tests, why in groups[:LISTED_FAILURES]
        for line in (plain(named(tests)), plain(f"  {why}", "dim"))
    ]
    rest = sum(len(tests) for tests, _ in groups[LISTED_FAILURES:])
    return lines + ([plain(f"and {rest} more, which --json lists", "dim")] if rest else [])


def _show_section(console: Console, heading: Text, lines: Sequence[Text]) -> None:
    console.print()
    console.print(heading, soft_wrap=True)
    for line in lines:
        console.print(Text("  ") + line, soft_wrap=True)
