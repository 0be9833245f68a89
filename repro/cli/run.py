"""`repro run`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from repro.cli import options
from repro.errors import NoAnswerError, UsageError

if TYPE_CHECKING:
    from repro.model.results import Problem, RunResult
    from repro.targets.model import Target

GIT_BISECT_SKIP = 125
GIT_BISECT_ABORT = 128


def command(
    references: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="TARGET...",
            help=f"{options.TARGET_HELP} A folder stands for every target in it.",
            autocompletion=options.complete_name,
        ),
    ] = None,
    torch: options.Torch = None,
    envs: options.Envs = None,
    source: options.Source = options.SourceName.PYPI,
    index_url: options.IndexUrl = None,
    full: options.Full = False,
    with_: options.With = None,
    requirements: options.Requirements = None,
    device: options.Device = None,
    match: options.Match = None,
    runs: options.Runs = None,
    fixed: Annotated[bool, typer.Option("--fixed", help="Run a script with the fixes patched in.")] = False,
    sizes: options.Sizes = None,
    trials: options.Trials = None,
    check: Annotated[
        bool, typer.Option("--check", help="Run the catalogue, and exit 1 if a release is not as expected.")
    ] = False,
    catalogues: options.Catalogues = None,
    timeout: options.Timeout = None,
    max_memory: options.MaxMemory = None,
    max_output: options.MaxOutput = None,
    jobs: options.Jobs = None,
    sandbox: options.Sandbox = False,
    cluster: options.Cluster = None,
    yes: options.Yes = False,
    resume: options.Resume = False,
    as_json: options.Json = False,
    out: options.Out = None,
    exit_code: Annotated[
        bool, typer.Option("--exit-code", help="For `git bisect run`: exit 0 good, 1 bad, 125 neither.")
    ] = False,
) -> None:
    """Show whether a bug happens on each torch.

    Without --torch or --env it uses every torch you have installed, or the newest release if there is none.
    """
    from dataclasses import replace

    from repro.cli import output
    from repro.cli.setup import Setup
    from repro.commands.journal import fingerprint, open_journal
    from repro.commands.run import RunPlan, run_targets
    from repro.render.markdown.reports import run_report
    from repro.render.terminal.console import make_console, print_json
    from repro.render.terminal.run import show_run
    from repro.targets.load import expand
    from repro.targets.model import Reproducer

    setup = Setup(
        envs, source, index_url, full, with_, requirements, device,
        timeout, max_memory, max_output, jobs, sandbox, cluster,
    )  # fmt: skip
    plan = RunPlan(options.parse_sizes(sizes), trials or 1, runs or 1, match, fixed, check)
    targets, unreadable = _load(references or [], catalogues or [], setup.device_name, check=check)
    reproducers = sum(isinstance(target, Reproducer) for target in targets)
    if (sizes or trials) and not reproducers:
        raise UsageError(
            "--sizes and --trials need a reproducer, a file with CHECKS. To repeat a script, use --runs."
        )
    if (match or runs) and reproducers == len(targets) > 0:
        raise UsageError(
            "--match and --runs are for scripts. To repeat a reproducer with more seeds, use --trials."
        )
    if check and (sizes or reproducers < len(targets)):
        raise UsageError(
            "--check compares catalogue entries at their default size. Leave out scripts and --sizes."
        )
    output.prepare(out, expand(references or [], catalogues or []))
    setup.agree_to_run(targets, yes=yes)
    builds = setup.provider.select(torch)
    if exit_code and (len(builds) > 1 or len(targets) + len(unreadable) > 1):
        raise UsageError(
            "--exit-code needs one target and one build. Choose the build with --env or --torch."
        )

    identity = fingerprint("run", Path.cwd(), references, torch, envs, plan, setup.identity)
    with open_journal(identity, resume=resume, progress=setup.progress) as journal, setup.open_lab() as lab:
        result = run_targets(targets, builds, lab, plan, journal)
    if not result.results and len({problem.message for problem in result.problems}) == 1 and not as_json:
        raise NoAnswerError(result.problems[0].message)
    status = _exit_status(result, exit_code=exit_code)
    result = replace(result, problems=(*result.problems, *unreadable))
    if as_json:
        print_json(result)
    else:
        show_run(make_console(), result)
    if out:
        script = targets[0].source if len(targets) == 1 else None
        output.write_result(out, result, run_report(result, script, output.command_line()))
    raise typer.Exit(status)


def _load(
    references: Sequence[str], catalogues: Sequence[Path], device: str | None, *, check: bool
) -> "tuple[list[Target], list[Problem]]":
    """A bad file in a folder costs only its own row. One that the user named is an error."""
    from repro.commands.documents import problem
    from repro.targets.catalogue.entries import entry_names
    from repro.targets.load import expand, load_target

    if not references and not check:
        raise UsageError("Name a script or a catalogue entry to run. `repro list` shows the entries.")
    references = references or entry_names(catalogues)
    targets, unreadable = [], []
    for reference in dict.fromkeys(expand(references, catalogues)):
        try:
            targets.append(load_target(reference, catalogues=catalogues, device=device))
        except UsageError as error:
            if reference in references or check:
                raise
            unreadable.append(problem(error, target=reference))
    if not targets:
        raise UsageError(f"No target could be read. {unreadable[0].message}")
    return targets, unreadable


def _exit_status(result: "RunResult", *, exit_code: bool) -> int:
    verdicts = [row.verdict for row in result.results]
    if exit_code:
        return {"good": 0, "bad": 1}.get("".join(verdicts), GIT_BISECT_SKIP)
    if any(row.unexpected for row in result.results):
        return 1
    # A build that no target could use was not installed. A check that could not run has not passed.
    reached = {row.id for row in result.results}
    unchecked = any(row.unexpected is not None and row.verdict == "untestable" for row in result.results)
    incomplete = unchecked or any(problem.id not in reached for problem in result.problems)
    return NoAnswerError.exit_status if incomplete or set(verdicts) <= {"untestable"} else 0
