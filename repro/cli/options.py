"""Turns a command's options class into the parameters that Typer reads."""

from collections.abc import Callable, Iterator
from dataclasses import Field, fields
from functools import wraps
from inspect import Parameter, get_annotations, signature
from typing import Annotated, Any, NoReturn, TypeVar

import typer

from repro.commands.declaring import Option, Options, flag_of, shape_of
from repro.progress import Progress

T = TypeVar("T")

TARGET_HELP = (
    "A catalogue name, a .py file, a pytest id, a bug report or its GitHub URL, or - for standard input."
)
COMMAND_HELP = "A command goes after --, as in: -- python -m pkg.train --lr 0.1"


def complete_name(incomplete: str) -> list[str]:
    """Returns the catalogue names that start with `incomplete`. If none does, the shell completes files."""
    from repro.targets.catalogue.entries import entry_names

    return [name for name in entry_names() if name.startswith(incomplete)]


TargetArgument = Annotated[
    str, typer.Argument(metavar="TARGET", help=TARGET_HELP, autocompletion=complete_name)
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON document.")]


def with_options(command: Callable[..., T]) -> Callable[..., T]:
    """Replaces a command's `options` parameter with one parameter for each field, for Typer.

    The wrapper collects their values into an options object again when it calls the command.
    """
    parameters = dict(signature(command).parameters)
    kind: type[Options] = parameters.pop("options").annotation

    @wraps(command)
    def gathering(**given: Any) -> T:
        options = kind(**{one.name: given.pop(one.name) for one in fields(kind) if one.name in given})
        return command(options=options, **given)

    own = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in parameters.values()]
    spread = [*map(_parameter, _own_fields_first(kind)), *own]
    vars(gathering)["__signature__"] = signature(command).replace(parameters=spread)
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return gathering


def _own_fields_first(kind: type[Options]) -> Iterator[Field[Any]]:
    by_name = {one.name: one for one in fields(kind)}
    return (by_name.pop(name) for group in kind.__mro__ for name in get_annotations(group) if name in by_name)


def _parameter(one: Field[Any]) -> Parameter:
    declared: Option = one.metadata["option"]
    kind, repeated = (str, False) if declared.parse else shape_of(one.type)
    least, most = declared.within or (None, None)
    flag = f"{flag_of(one.name)}/{flag_of(f'no_{one.name}')}" if declared.negatable else flag_of(one.name)
    names = filter(None, (flag, declared.short))
    option = typer.Option(*names, metavar=declared.metavar, help=declared.help, min=least, max=most)
    annotation: Any = Annotated[list[kind] if repeated else kind, option]  # type: ignore[valid-type]
    return Parameter(
        one.name, Parameter.KEYWORD_ONLY, default=None if repeated else one.default, annotation=annotation
    )


def finish(progress: Progress, status: int = 0) -> NoReturn:
    """Ends a command that has printed its result: with `status`, or with 130 if Ctrl-C cut the work short."""
    raise typer.Abort if progress.was_interrupted else typer.Exit(status)
