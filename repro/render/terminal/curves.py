"""Prints a reproducer's errors at each problem size, with one table for each check and device."""

from rich.console import Console

from repro.model.results import RunResult
from repro.render.curve_table import sweep_table
from repro.render.curves import build_sweep
from repro.render.fixes import fix_line, timing_lines
from repro.render.terminal.console import make_table, plain, print_table
from repro.render.text import counted


def show_sweep(console: Console, result: RunResult) -> None:
    sweep = build_sweep(result)
    console.print(plain(f"{sweep.target}, {counted(sweep.trials, 'trial')}: {sweep.heading}", "bold"))
    for panel in sweep.panels:
        headings, *lines = sweep_table(sweep, panel)
        table = make_table(*headings, right=(headings[0],))
        for line in lines:
            table.add_row(*map(plain, line))
        console.print(plain(f"\n{panel}"))
        print_table(console, table)
    fixes = [fix_line(result.results), *timing_lines(result.results)] if sweep.fixes else []
    if notes := [*sweep.unmeasured, *fixes]:
        console.print(plain("\n".join(["", *notes])), soft_wrap=True)
