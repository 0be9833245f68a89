"""`repro list`."""

from repro.cli.options import Json, with_options
from repro.commands.options import CatalogueOptions
from repro.errors import UsageError


@with_options
def command(options: CatalogueOptions, as_json: Json = False) -> None:
    from repro.commands.list import list_catalogue

    result = list_catalogue(options.catalogue)
    if as_json:
        import json

        print(json.dumps(result.to_json(), indent=2))
    else:
        from repro.render.terminal.catalogue import list_lines

        print(*list_lines(result.entries), sep="\n", flush=True)
    if result.problems:
        raise UsageError("\n".join(problem.message for problem in result.problems)).after_result()
