"""`repro audit`."""

import typer

from repro.cli.diff import Target
from repro.cli.options import Json, with_options
from repro.commands.explaining import AuditOptions


@with_options
def command(words: Target, options: AuditOptions, as_json: Json = False) -> None:
    """It checks the target's calls into torch against float64, forward and backward, and compares what the
    target compiles with eager. Each finding says how it grows, whether it matters, and what mends it.
    """
    from repro.cli.consent import in_terminal
    from repro.commands.audit.command import audit
    from repro.render.terminal.audit import show_audit
    from repro.render.terminal.console import ConsoleProgress, make_console, print_json

    result = audit(words, options, ConsoleProgress(), in_terminal(yes=options.yes))
    if as_json:
        print_json(result)
    else:
        show_audit(make_console(), result, is_saved=options.out is not None)
    if options.fail_on_bad and result.is_bad:
        raise typer.Exit(1)
