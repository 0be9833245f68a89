"""`repro audit`."""

from repro.cli.diff import Target
from repro.cli.options import Json, finish, with_options
from repro.commands.explaining import AuditOptions
from repro.errors import NoAnswerError


@with_options
def command(words: Target, options: AuditOptions, as_json: Json = False) -> None:
    """It checks the target's calls into torch against float64, forward and backward, and compares what the
    target compiles with eager. Each finding says how it grows, whether it matters, and what may mend it.
    """
    from repro.cli.consent import in_terminal
    from repro.commands.audit import audit
    from repro.render.terminal.audit import show_audit
    from repro.render.terminal.console import ConsoleProgress, make_console, print_json

    progress = ConsoleProgress()
    result = audit(words, options, progress, in_terminal(yes=options.yes))
    if as_json:
        print_json(result)
    else:
        show_audit(make_console(), result, is_saved=options.out is not None)
    status = 1 if result.is_bad else 0 if result.complete else NoAnswerError.exit_status
    finish(progress, status if options.fail_on_bad else 0)
