"""`repro suspects`."""

from typing import Annotated

import typer

from repro.cli import options
from repro.errors import UsageError


def command(
    reference: options.TargetArgument,
    repo: options.Repo = None,
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="REF", help="A release, nightly or git ref before the change."),
    ] = None,
    end: Annotated[str | None, typer.Option("--to", metavar="REF", help="One after the change.")] = None,
    limit: Annotated[int, typer.Option("--limit", metavar="N", min=1, help="The most commits to list.")] = 10,
    source: options.Source = options.SourceName.PYPI,
    index_url: options.IndexUrl = None,
    with_: options.With = None,
    device: options.Device = None,
    catalogues: options.Catalogues = None,
    timeout: options.Timeout = None,
    jobs: options.Jobs = None,
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Rank the commits most likely to have changed a target's behaviour, without building any.

    With --from and --to nothing is run. Without them, a bisection finds the two releases first.
    """
    from repro.cli.setup import Setup
    from repro.commands.suspects import Boundary, find_boundary
    from repro.history.repository import Repository
    from repro.history.suspects import rank_suspects
    from repro.model.results import SuspectsResult
    from repro.render.terminal.console import make_console, print_json
    from repro.render.terminal.suspects import show_suspects
    from repro.targets.load import load_target

    if repo is None:
        raise UsageError("Suspects come from PyTorch's history. Give --repo the path of a git clone.")
    if bool(start) != bool(end):
        raise UsageError("--from and --to go together. Give both, or neither to find them by bisecting.")
    setup = Setup(source=source, index_url=index_url, with_=with_, device=device, timeout=timeout, jobs=jobs)
    target = load_target(reference, catalogues=catalogues or (), device=setup.device_name)
    if start and end:
        boundary = Boundary(start, end)
    else:
        Repository(repo)  # A wrong path is refused before the search, not after it.
        setup.agree_to_run([target], yes=yes)
        with setup.open_lab() as lab:
            boundary = find_boundary(target, setup.provider, lab)
    with setup.progress.task("Ranking commits"):
        suspects = rank_suspects(
            repo,
            boundary.start,
            boundary.end,
            target,
            error=boundary.error,
            limit=limit,
            progress=setup.progress,
        )

    result = SuspectsResult(
        target=target.name, start=boundary.start, end=boundary.end, commits=tuple(suspects)
    )
    print_json(result) if as_json else show_suspects(make_console(), result)
