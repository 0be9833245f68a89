"""Prints the result of `repro vary`: which settings, such as the thread count, change a script's output."""

from rich.console import Console

from repro.model.explanations import VaryResult
from repro.render.terminal.console import make_table, plain, print_table
from repro.render.terminal.sections import diff_lines, show_notes, show_section

_ANSWERS = {True: ("yes", "bold red"), False: ("no", "green"), None: ("unknown", "dim")}


def show_vary(console: Console, result: VaryResult) -> None:
    console.print(plain(f"On torch {result.build.label}, {result.summary}", "bold"), soft_wrap=True)
    table = make_table("factor", "matters", "evidence")
    for factor in result.factors:
        table.add_row(plain(factor.name), plain(*_ANSWERS[factor.matters]), plain(factor.detail))
    console.print()
    print_table(console, table)
    if result.diff:
        show_section(console, "Two runs of the target as it is:", diff_lines(result.diff))
    for factor in result.factors:
        if factor.diff:
            show_section(console, f"What {factor.name} changes:", diff_lines(factor.diff))
    if result.notes:
        console.print()
    show_notes(console, result.notes)
