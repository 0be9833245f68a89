"""`repro diff`."""

from typing import Annotated

import typer

from repro.cli.options import COMMAND_HELP, Json, finish, with_options
from repro.commands.explaining import DiffOptions

Target = Annotated[
    list[str],
    typer.Argument(
        metavar="TARGET", help=f"A .py file, tests, a bug report or its GitHub URL. {COMMAND_HELP}"
    ),
]


@with_options
def command(words: Target, options: DiffOptions, as_json: Json = False) -> None:
    """It records the target's calls into torch, and replays them with the same inputs on both builds,
    forward and backward. float64 tells which side is wrong.
    """
    from repro.cli.consent import in_terminal
    from repro.commands.diff.command import diff
    from repro.render.terminal.console import ConsoleProgress, make_console, print_json
    from repro.render.terminal.diff import show_diff

    progress = ConsoleProgress()
    result = diff(words, options, progress, in_terminal(yes=options.yes))
    if as_json:
        print_json(result)
    else:
        show_diff(make_console(), result, is_saved=bool(options.out))
    finish(progress)
