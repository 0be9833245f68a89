"""`repro run`."""

from typing import TYPE_CHECKING, Annotated

import typer

from repro.cli.options import TARGET_HELP, Json, complete_name, with_options
from repro.commands.options import RunOptions
from repro.errors import NoAnswerError

if TYPE_CHECKING:
    from repro.model.results import RunResult

GIT_BISECT_SKIP = 125

Targets = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="TARGET...",
        help=f"{TARGET_HELP} A folder stands for every target in it.",
        autocompletion=complete_name,
    ),
]


@with_options
def command(options: RunOptions, references: Targets = None, as_json: Json = False) -> None:
    """Without --torch or --env it uses every torch you have installed, or else the newest release."""
    from repro.cli.consent import in_terminal
    from repro.commands.run.command import run
    from repro.render.terminal.console import ConsoleProgress, make_console, print_json
    from repro.render.terminal.run import show_run

    result = run(references or [], options, ConsoleProgress(), in_terminal(yes=options.yes))
    causes = {problem.message for problem in result.problems if problem.id}
    if as_json:
        print_json(result)
    elif not result.results and len(causes) == 1:
        raise NoAnswerError(causes.pop())
    else:
        show_run(make_console(), result)
    raise typer.Exit(_for_git_bisect(result) if options.exit_code else _exit_status(result))


def _for_git_bisect(result: "RunResult") -> int:
    return {"good": 0, "bad": 1}.get("".join(row.verdict for row in result.results), GIT_BISECT_SKIP)


def _exit_status(result: "RunResult") -> int:
    rows = result.results
    if any(row.unexpected for row in rows):
        return 1
    # A build that no target could use was not installed. A check that could not run has not passed.
    missing = {problem.id for problem in result.problems if problem.id} - {row.id for row in rows}
    unchecked = any(row.unexpected is not None and row.verdict == "untestable" for row in rows)
    nothing_tested = all(row.verdict == "untestable" for row in rows)
    return NoAnswerError.exit_status if missing or unchecked or nothing_tested else 0
