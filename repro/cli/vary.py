"""`repro vary`."""

from repro.cli.diff import Target
from repro.cli.options import Json, finish, with_options
from repro.commands.explaining import VaryOptions


@with_options
def command(words: Target, options: VaryOptions, as_json: Json = False) -> None:
    """It tries threads, CPU capability, oneDNN and deterministic mode, each against repeats of the baseline.
    For a target that compiles, it names the first backend that fails.
    """
    from repro.cli.consent import in_terminal
    from repro.commands.vary.command import vary
    from repro.render.terminal.console import ConsoleProgress, make_console, print_json
    from repro.render.terminal.vary import show_vary

    progress = ConsoleProgress()
    result = vary(words, options, progress, in_terminal(yes=options.yes))
    if as_json:
        print_json(result)
    else:
        show_vary(make_console(), result)
    finish(progress)
