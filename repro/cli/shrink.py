"""`repro shrink`."""

from repro.cli.options import Json, TargetArgument, finish, with_options
from repro.commands.options import ShrinkOptions


@with_options
def command(reference: TargetArgument, options: ShrinkOptions, as_json: Json = False) -> None:
    """The script goes to stdout, and with --out to shrunk.py. A stop gives the best one so far."""
    from repro.cli.consent import in_terminal
    from repro.commands.shrink.command import shrink
    from repro.render.terminal.console import ConsoleProgress, print_json
    from repro.render.terminal.shrink import shrink_summary
    from repro.render.text import inert

    progress = ConsoleProgress()
    result = shrink(reference, options, progress, in_terminal(yes=options.yes))
    if as_json:
        print_json(result)
    elif result.status != "never":
        print(inert(result.script) if result.untrusted else result.script, end="", flush=True)
    for line in (shrink_summary(result), *result.notes):
        progress.notice(line)
    finish(progress, int(result.status == "never"))
