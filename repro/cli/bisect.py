"""`repro bisect`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from repro.cli import options
from repro.errors import NoAnswerError, UsageError

_EXIT_STATUS = {"changed": 0, "always": 0, "never": 1, "inconclusive": NoAnswerError.exit_status}


def command(
    reference: options.TargetArgument,
    good: Annotated[
        str | None, typer.Option("--good", metavar="V", help="A release without the bug. It is checked.")
    ] = None,
    bad: Annotated[
        str | None, typer.Option("--bad", metavar="V", help="A release with the bug. It is checked.")
    ] = None,
    start: Annotated[str | None, typer.Option("--from", metavar="V", help="Search nothing older.")] = None,
    end: Annotated[str | None, typer.Option("--to", metavar="V", help="Search nothing newer.")] = None,
    exhaustive: Annotated[
        bool, typer.Option("--all", help="Test every release, and report every change.")
    ] = False,
    match: options.Match = None,
    runs: options.Runs = None,
    envs: options.Envs = None,
    source: options.Source = options.SourceName.PYPI,
    index_url: options.IndexUrl = None,
    full: options.Full = False,
    confirm_full: Annotated[
        bool, typer.Option("--confirm-full", help="Repeat both sides of each change on whole wheels.")
    ] = False,
    with_: options.With = None,
    requirements: options.Requirements = None,
    device: options.Device = None,
    repo: options.Repo = None,
    build_command: Annotated[
        str | None,
        typer.Option(
            "--build",
            metavar="COMMAND",
            help="Search the commits of --repo, from --from to --to, built by this.",
        ),
    ] = None,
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
) -> None:
    """Find the release that brought a bug, and the one that fixed it.

    No bounds are needed. A script shows the bug by failing in any way, or just by printing something else.
    With --repo, the commits most likely to be each change are listed too.
    """
    from repro.cli import output
    from repro.cli.setup import Setup
    from repro.commands.bisect import BisectPlan, bisect_target
    from repro.commands.journal import fingerprint, open_journal
    from repro.commands.ranges import add_suspects, check_repository, commit_range, release_range
    from repro.render.markdown.reports import bisect_report
    from repro.render.terminal.bisect import show_bisection
    from repro.render.terminal.console import make_console, print_json
    from repro.targets.load import load_target

    setup = Setup(
        envs, source, index_url, full, with_, requirements, device,
        timeout, max_memory, max_output, jobs, sandbox, cluster,
    )  # fmt: skip
    target = load_target(reference, catalogues=catalogues or (), device=setup.device_name)
    if build_command and not (repo and start and end):
        raise UsageError(
            "--build searches commits, so it needs --repo, --from and --to. Add what is missing."
        )
    if build_command and (cluster or envs or with_ or requirements or index_url):
        raise UsageError(
            "--build makes its own environments. Leave out --cluster, --env, --index-url and --with."
        )
    if repo:
        check_repository(repo)
    output.prepare(out, [reference])
    setup.agree_to_run([target], yes=yes)

    with ExitStack() as stack:
        if build_command and repo and start and end:
            searched = stack.enter_context(
                commit_range(target, repo, start, end, build_command, setup.progress)
            )
        else:
            searched = release_range(target, setup.provider, start, end)
        plan = BisectPlan(
            good=searched.find(good) if good else None,
            bad=searched.find(bad) if bad else None,
            reported=searched.reported,
            suspects=searched.suspects,
            match=match,
            runs=runs,
            exhaustive=exhaustive,
            confirm_full=confirm_full,
            limited=searched.limited,
        )
        identity = fingerprint("bisect", Path.cwd(), reference, build_command, setup.identity)
        journal = stack.enter_context(open_journal(identity, resume=resume, progress=setup.progress))
        lab = stack.enter_context(setup.open_lab(searched.source))
        result = bisect_target(target, searched.builds, lab, plan, journal)
    if not result.builds and result.problems and not as_json:
        raise NoAnswerError(result.problems[0].message)
    if repo and not build_command:
        result = add_suspects(result, target, repo, setup.progress)

    if as_json:
        print_json(result)
    else:
        show_bisection(make_console(), result)
    if out:
        from repro.render.pictures.timeline import draw_timeline

        output.write_result(out, result, bisect_report(result, target.source, output.command_line()))
        with output.writing(out):
            draw_timeline(result, out / "timeline.png")
    raise typer.Exit(_EXIT_STATUS[result.status])
