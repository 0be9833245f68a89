"""`repro envs`: the cache of builds."""

from typing import Annotated

import typer

from repro.cli.options import Json, with_options
from repro.commands.options import EnvsInstallOptions, EnvsListOptions, EnvsRemoveOptions
from repro.errors import NoAnswerError, UsageError

app = typer.Typer(rich_markup_mode=None)

Specs = Annotated[list[str] | None, typer.Argument(metavar="[SPEC]...", help="The same as --torch.")]


@app.command("list")
@with_options
def list_(options: EnvsListOptions, as_json: Json = False) -> None:
    """Show the cached builds with their sizes, and your own environments.

    With --torch, show just those builds, cached or not: `--torch all` is everything that can be fetched.
    """
    from repro.commands.envs import list_environments
    from repro.render.terminal.console import ConsoleProgress, make_console, print_json
    from repro.render.terminal.envs import show_list

    result = list_environments(options, ConsoleProgress())
    print_json(result) if as_json else show_list(make_console(), result)


@app.command()
@with_options
def install(options: EnvsInstallOptions, specs: Specs = None, as_json: Json = False) -> None:
    """Fetch builds now, so that later commands start at once and work offline."""
    from repro.commands.envs import install_environments
    from repro.render.terminal.console import ConsoleProgress, make_console, print_json
    from repro.render.terminal.envs import show_installed

    result = install_environments(_spec(specs, options.torch, "install"), options, ConsoleProgress())
    if result.sole_failure and not as_json:
        raise NoAnswerError(result.sole_failure)
    print_json(result) if as_json else show_installed(make_console(), result)
    raise typer.Exit(NoAnswerError.exit_status if result.problems else 0)


@app.command()
@with_options
def remove(options: EnvsRemoveOptions, specs: Specs = None, as_json: Json = False) -> None:
    """Remove cached builds, by version or by id. Your own environments are never touched."""
    from repro.commands.envs import remove_environments
    from repro.render.terminal.console import make_console, print_json
    from repro.render.terminal.envs import show_removed

    result = remove_environments(_spec(specs, options.torch, "remove"), options)
    print_json(result) if as_json else show_removed(make_console(), result)
    raise typer.Exit(NoAnswerError.exit_status if result.kept else 0)


@app.command()
def prune(
    max_size: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="Evict down to this, such as 5GB.  [default: the cache's limit]"),
    ] = None,
    older_than: Annotated[
        float | None, typer.Option(metavar="DAYS", min=0, help="Also remove what was not used for this long.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Remove everything that is not in use.")] = False,
    as_json: Json = False,
) -> None:
    """Clear away what is half-made or damaged, and evict the least recently used builds."""
    from repro.commands.envs import prune_environments
    from repro.render.terminal.console import make_console, print_json
    from repro.render.terminal.envs import show_removed
    from repro.sizes import parse_size

    limit = None if max_size is None else parse_size(max_size, "--max-size")
    result = prune_environments(limit, older_than, everything=everything)
    print_json(result) if as_json else show_removed(make_console(), result)


@app.command()
def doctor(
    index_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Also check this index, or one of PyTorch's, such as cpu."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Show the indexes, proxy, certificates, sandbox, disk and GPU that would be used, and try each."""
    from repro.commands.doctor import diagnose
    from repro.render.terminal.console import ConsoleProgress, make_console, print_json
    from repro.render.terminal.envs import show_checks

    result = diagnose(index_url, ConsoleProgress())
    print_json(result) if as_json else show_checks(make_console(), result)
    raise typer.Exit(NoAnswerError.exit_status if result.has_problems else 0)


def _spec(specs: list[str] | None, torch: str | None, verb: str) -> str:
    if not (spec := ",".join([*(specs or []), *([torch] if torch else [])])):
        raise UsageError(f"Say which builds, as in `repro envs {verb} 2.5.1`, '>=2.4' or all.")
    return spec
