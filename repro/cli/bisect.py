"""`repro bisect`."""

from dataclasses import replace
from typing import Annotated

import typer

from repro.cli.options import COMMAND_HELP, TARGET_HELP, Json, complete_name, finish, with_options
from repro.commands.options import BisectOptions
from repro.errors import NoAnswerError

_EXIT_STATUS = {"changed": 0, "always": 0, "never": 1, "inconclusive": NoAnswerError.exit_status}

Target = Annotated[
    list[str],
    typer.Argument(
        metavar="TARGET",
        help=f"{TARGET_HELP} Or a folder of tests. {COMMAND_HELP}",
        autocompletion=complete_name,
    ),
]


@with_options
def command(words: Target, options: BisectOptions, as_json: Json = False) -> None:
    """No bounds are needed. A script shows the bug by failing in any way, or just by printing something else.
    With --repo, the commits most likely to be each change are listed too, and proved where possible.
    """
    from repro.cli.consent import in_terminal
    from repro.cli.judging import judging_in_terminal
    from repro.commands.bisect.command import bisect
    from repro.render.terminal.bisect import show_bisection
    from repro.render.terminal.console import ConsoleProgress, make_console, print_json

    progress = ConsoleProgress()
    if options.ask and options.match is None:
        options = replace(options, ask=judging_in_terminal(words[-1], progress))
    result = bisect(words, options, progress, in_terminal(yes=options.yes))
    if as_json:
        print_json(result)
    elif result.problems and not result.builds:
        raise NoAnswerError(result.problems[0].message)
    else:
        show_bisection(make_console(), result)
    finish(progress, _EXIT_STATUS[result.status])
