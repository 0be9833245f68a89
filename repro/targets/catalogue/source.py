"""Reads a reproducer's checks and constants. Its source imports torch, so it is parsed and never run."""

import ast
import warnings
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from repro.errors import UsageError
from repro.targets.model import Reproducer

if TYPE_CHECKING:
    from repro.targets.catalogue.schema import Constants

_FALLBACK_SIZE = 10_000
_DATA = (ast.Constant, ast.List, ast.Tuple, ast.Set, ast.ListComp, ast.SetComp, ast.JoinedStr)


def mistake(file: Path, key: str, cause: str) -> UsageError:
    return UsageError(f"{file}: {key} {cause}{'' if cause.endswith('?') else '.'}")


def defines_checks(source: str, must_parse: Path | None = None) -> bool:
    """Whether the source sets a top-level CHECKS that may be a dict of functions, as a reproducer does.

    A CHECKS that is plainly data, such as a list, does not count.
    """
    checks = _assignments(source, must_parse).get("CHECKS")
    if isinstance(checks, ast.Dict):
        return not any(isinstance(value, (*_DATA, ast.Dict)) for value in checks.values)
    return checks is not None and not isinstance(checks, _DATA)


def check_names(source: str) -> list[str] | None:
    """Returns the keys of CHECKS, or None if they cannot be known without running the file."""
    checks = _assignments(source).get("CHECKS")
    if not isinstance(checks, ast.Dict) or _changes_checks(source):
        return None
    names = [str(key.value) for key in checks.keys if isinstance(key, ast.Constant)]
    return names if len(names) == len(checks.keys) else None


def reproducer_from_constants(name: str, path: Path, source: str) -> Reproducer:
    """Loads a reproducer that has no issue.toml, using any SIZE_NAME, DEFAULT_SIZE and SIZES it sets."""
    from repro.targets.catalogue.schema import one_line, rising

    constants = _constants(path, source, {"SIZE_NAME", "DEFAULT_SIZE", "SIZES"})
    listed = rising(constants.sizes or [])
    default_size = int(constants.default_size or max(listed, default=_FALLBACK_SIZE))
    sizes = listed or rising([max(default_size // 10**power, 1) for power in range(4)])
    return Reproducer(name, source, path, name, one_line(constants.size_name), default_size, sizes)


def sets_default_size(source: str, size: int) -> bool:
    """Whether the source sets DEFAULT_SIZE to `size`, so that issue.toml need not repeat it."""
    try:
        return default_size_in(Path(), source) == size
    except UsageError:
        return False


def default_size_in(path: Path, source: str) -> int | None:
    return int(_constants(path, source, {"DEFAULT_SIZE"}).default_size or 0) or None


def _constants(path: Path, source: str, keys: set[str]) -> "Constants":
    from repro.targets.catalogue.schema import Constants, checked

    assigned, values = _assignments(source), {}
    for key in sorted(assigned.keys() & keys):
        try:
            values[key] = _evaluate(assigned[key])
        except (ValueError, TypeError, ArithmeticError):
            raise mistake(path, key, "is read without running the file. Write its value out") from None
    return checked(path, values, Constants)


# Loading one reproducer parses the same source several times.
@lru_cache(maxsize=1)
def _parse(source: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(source)


def _assignments(source: str, must_parse: Path | None = None) -> dict[str, ast.expr]:
    try:
        statements = _parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        if must_parse:
            raise UsageError(f"{must_parse} is not valid Python: {error}. Correct it.") from error
        return {}
    assigned = {}
    for statement in statements:
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            assigned.update({name.id: statement.value for name in targets if isinstance(name, ast.Name)})
    return assigned


def _changes_checks(source: str) -> bool:
    # Walking the whole tree would be the slowest part of `repro list`.
    lines = source.split("\n")
    naming = (
        statement
        for statement in _parse(source).body
        if any("CHECKS" in line for line in lines[statement.lineno - 1 : statement.end_lineno])
    )
    for node in chain.from_iterable(map(ast.walk, naming)):
        match node:
            case (
                ast.Subscript(value=ast.Name(id="CHECKS"), ctx=ast.Store())
                | ast.Attribute(value=ast.Name(id="CHECKS"), attr="update" | "setdefault")
                | ast.AugAssign(target=ast.Name(id="CHECKS"))
            ):
                return True
    return False


def _evaluate(node: ast.expr) -> object:
    """Evaluates a literal, in which sizes may also be written as `10**6` or `int(1e6)`."""
    match node:
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_evaluate(item) for item in items]
        case ast.Call(func=ast.Name(id="int"), args=[number]):
            return _evaluate(number)
        case ast.BinOp(ast.Constant(int(base)), ast.Pow(), ast.Constant(int(power))) if power < 1024:
            return base**power
    return ast.literal_eval(node)
