"""`repro suspects`."""

from repro.cli.options import Json, TargetArgument, finish, with_options
from repro.commands.options import SuspectsOptions


@with_options
def command(reference: TargetArgument, options: SuspectsOptions, as_json: Json = False) -> None:
    """Without --from and --to, a bisection finds the two releases first. A suspect that changes only Python
    is then applied to one release or reverted on the other, and is proved if that flips the verdict.
    """
    from repro.cli.consent import in_terminal
    from repro.commands.suspects import suspects
    from repro.render.terminal.console import ConsoleProgress, make_console, print_json
    from repro.render.terminal.suspects import show_suspects

    progress = ConsoleProgress()
    result = suspects(reference, options, progress, in_terminal(yes=options.yes))
    print_json(result) if as_json else show_suspects(make_console(), result)
    finish(progress)
