"""`repro list`."""

from repro.cli import options
from repro.errors import UsageError


def command(catalogues: options.Catalogues = None, as_json: options.Json = False) -> None:
    """Show the catalogue of documented bugs."""
    from repro.commands.list import list_catalogue

    result = list_catalogue(catalogues or ())
    if as_json:
        import json

        print(json.dumps(result.to_json(), indent=2))
    else:
        from repro.render.terminal.catalogue import list_lines

        print(*list_lines(result.entries), sep="\n", flush=True)
    if result.problems:
        raise UsageError("\n".join(problem.message for problem in result.problems))
