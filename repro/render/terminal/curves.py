"""A sweep in the terminal: one table for each check and device."""

from rich.console import Console

from repro.render.curve_table import sweep_table
from repro.render.curves import Sweep
from repro.render.terminal.console import make_table, plain
from repro.render.text import counted


def show_sweep(console: Console, sweep: Sweep) -> None:
    intervals = ", with 95% intervals" * (sweep.trials > 1)
    console.print(plain(f"{sweep.target}: error rate in {counted(sweep.trials, 'trial')}{intervals}", "bold"))
    for panel in sweep.panels:
        headings, *lines = sweep_table(sweep, panel)
        table = make_table(*headings, right=(headings[0],))
        for line in lines:
            table.add_row(*map(plain, line))
        console.print(plain(f"\n{panel}"))
        console.print(table)
    if sweep.unmeasured:
        console.print(plain("\n".join(["", *sweep.unmeasured])), soft_wrap=True)
