"""`repro plot`."""

from typing import Annotated

import typer

from repro.cli.options import Json, complete_name, with_options
from repro.commands.options import PlotOptions
from repro.errors import NoAnswerError

Target = Annotated[
    str,
    typer.Argument(
        metavar="TARGET",
        help="A catalogue name, a .py file with CHECKS, or a saved result.json to draw again.",
        autocompletion=complete_name,
    ),
]


@with_options
def command(reference: Target, options: PlotOptions, as_json: Json = False) -> None:
    """It runs 5 trials at each of the reproducer's sizes, and saves NAME-error-rate.png in the current
    folder. With --out it saves PNG, SVG, CSV and result.json there instead.
    """
    from repro.commands.plot.command import plot
    from repro.render.terminal.console import ConsoleProgress, make_console, print_json
    from repro.render.terminal.curves import show_sweep

    progress = ConsoleProgress()
    plotted = plot(reference, options, progress, draw_here=not as_json)
    result = plotted.result
    if as_json:
        print_json(result)
    if plotted.why_empty:
        raise NoAnswerError(f"Nothing was measured. {plotted.why_empty}").after_result()
    if not as_json and result.command == "run":
        show_sweep(make_console(), result)
    if plotted.files:
        progress.notice(f"Saved {', '.join(map(str, plotted.files))}")
    if plotted.measured and result.problems:
        raise typer.Exit(NoAnswerError.exit_status)
