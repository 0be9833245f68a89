"""`repro run`."""

from typing import TYPE_CHECKING, Annotated

import typer

from repro.cli.options import COMMAND_HELP, TARGET_HELP, Json, complete_name, finish, with_options
from repro.commands.options import RunOptions
from repro.errors import NoAnswerError

if TYPE_CHECKING:
    from repro.model.results import RunResult

GIT_BISECT_SKIP = 125

Targets = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="TARGET...",
        help=f"{TARGET_HELP} A folder stands for its tests, or every target in it. {COMMAND_HELP}",
        autocompletion=complete_name,
    ),
]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Also print each run's output and traceback.")]


@with_options
def command(
    options: RunOptions, references: Targets = None, verbose: Verbose = False, as_json: Json = False
) -> None:
    """Without --torch or --env it uses every torch you have installed, or else the newest release."""
    from repro.cli.consent import in_terminal
    from repro.commands.run.command import run
    from repro.render.terminal.console import ConsoleProgress, make_console, print_json
    from repro.render.terminal.run import show_run

    progress = ConsoleProgress()
    result = run(references or [], options, progress, in_terminal(yes=options.yes))
    causes = {problem.message for problem in result.problems if problem.id}
    if as_json:
        print_json(result)
    elif not result.results and len(causes) == 1 and result.complete:
        raise NoAnswerError(causes.pop())
    else:
        show_run(make_console(), result, verbose=verbose)
    finish(progress, _for_git_bisect(result) if options.exit_code else _exit_status(result, options))


def _for_git_bisect(result: "RunResult") -> int:
    verdicts = {row.verdict for row in result.results if not row.skipped}
    return 1 if "bad" in verdicts else 0 if verdicts == {"good"} and result.complete else GIT_BISECT_SKIP


def _exit_status(result: "RunResult", options: RunOptions) -> int:
    rows = result.results
    failing = ("bad", "different") if options.compare else ("bad",)
    if any(row.unexpected or (options.fail_on_bad and row.verdict in failing) for row in rows):
        return 1
    # A test that cannot run, or fails in a way that --match does not name, would fail under pytest too.
    # So CI must not pass.
    tests = [row for row in rows if row.suite or ".py::" in row.target]
    stopped = any(row.verdict != "good" and not row.skipped for row in tests)
    if options.fail_on_bad and tests and (stopped or result.problems):
        return NoAnswerError.exit_status
    # There is no answer if a build failed to install (it has problems but no results), or if a run with an
    # expected verdict could not be tested.
    missing = {problem.id for problem in result.problems if problem.id} - {row.id for row in rows}
    unchecked = any(row.unexpected is not None and row.verdict == "untestable" for row in rows)
    nothing_tested = all(row.verdict == "untestable" for row in rows)
    return NoAnswerError.exit_status if missing or unchecked or nothing_tested or not result.complete else 0
