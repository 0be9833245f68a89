"""How an option is declared once, for the command line and for Python alike."""

import os
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from repro.credentials import redact
from repro.errors import UsageError


@dataclass(frozen=True)
class Option:
    help: str
    metavar: str | None = None
    short: str | None = None
    within: tuple[int, int] | None = None
    parse: Callable[[Any, str], Any] | None = None
    """Takes the value (text or a Python object) and the flag. Returns what to store, or raises UsageError."""
    shareable: bool = True
    """Whether the option affects the answer, and so belongs in a command that someone else repeats."""
    or_function: bool = False
    """Whether Python callers may pass a function for this flag."""
    negatable: bool = False
    """Whether the flag also has a `--no-` form. That form is left out of a command that is shared."""


def option(help: str, metavar: str | None = None, default: Any = None, **details: Any) -> Any:
    return field(default=default, metadata={"option": Option(help, metavar, **details)})


def flag_of(name: str) -> str:
    return "--" + name.rstrip("_").replace("_", "-")


def shape_of(annotation: Any) -> tuple[Any, bool]:
    """Returns the type of one value of an option, and whether the option may be repeated."""
    if get_origin(annotation) in (Union, UnionType):
        annotation = next(part for part in get_args(annotation) if part is not NoneType)
    repeated = get_origin(annotation) not in (None, Literal)
    return (get_args(annotation)[0] if repeated else annotation), repeated


@dataclass(frozen=True, kw_only=True, eq=False, repr=False, init=False)
class Options:
    """The base of all options classes.

    Each field is the option of that name. Values are validated on construction, whether they come from the
    command line or from Python.
    """

    def __post_init__(self) -> None:
        for one in fields(self):
            value = getattr(self, one.name)
            if "option" in one.metadata and value is not one.default:
                checked = (
                    one.default
                    if value is None
                    else _checked(value, one.type, one.metadata["option"], flag_of(one.name))
                )
                object.__setattr__(self, one.name, checked)

    def command_line(self, *start: str, also: tuple[str, ...] = (), edit: Callable[[str], str] = str) -> str:
        """Returns the `repro` command line for these options, after any `NAME=value` that affects torch.

        `start` is the subcommand and its arguments. Options declared with `shareable=False`, such as `repo`,
        are left out unless `also` names them. `edit` is applied to each word.
        """
        from repro.running.variables import worth_repeating

        variables = worth_repeating(os.environ, getattr(self, "threads", None))
        mark = start.index("--") if "--" in start else len(start)
        words = ["repro", *start[:mark], *self.words(also), *start[mark:]]
        settings = (f"{name}={shlex.quote(value)}" for name, value in variables.items())
        return " ".join([*settings, shlex.join(redact(edit(word)) for word in words)])

    def words(self, also: tuple[str, ...]) -> Iterator[str]:
        for one in fields(self):
            value, declared = getattr(self, one.name), one.metadata.get("option")
            if (
                not declared
                or value == one.default
                or value is False
                or not (declared.shareable or one.name in also)
            ):
                continue
            if isinstance(value, tuple) and declared.parse:
                value = ",".join(map(str, value))
            for item in value if isinstance(value, tuple) else [value]:
                yield from (
                    [flag_of(one.name)] if item is True or callable(item) else [flag_of(one.name), str(item)]
                )


def _checked(value: Any, annotation: Any, declared: Option, flag: str) -> Any:
    if declared.parse:
        return declared.parse(value, flag)
    if declared.or_function and callable(value):
        return value
    kind, repeated = shape_of(annotation)
    if repeated:
        return tuple(
            _checked(item, kind, declared, flag)
            for item in (value if isinstance(value, list | tuple) else [value])
        )
    if get_origin(kind) is Literal:
        if value not in get_args(kind):
            raise UsageError(f"{flag} takes one of {', '.join(get_args(kind))}, not {value!r}.")
        return value
    if kind is Path and isinstance(value, str):
        return Path(value)
    if kind is str and isinstance(value, Path):
        return str(value)
    if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
        raise UsageError(
            f"{flag} takes a {'function' if declared.or_function else kind.__name__}, not {value!r}."
        )
    if declared.within and not declared.within[0] <= value <= declared.within[1]:
        raise UsageError(
            f"{flag} takes a number from {declared.within[0]} to {declared.within[1]:,}, not {value}."
        )
    return value
