"""What a reproducer's source says about itself. It imports torch, so it is parsed here and never run."""

import ast
import warnings
from pathlib import Path

from repro.errors import UsageError
from repro.targets.model import Reproducer

_FALLBACK_SIZES = (10, 100, 1_000, 10_000)
_DATA = (ast.Constant, ast.List, ast.Tuple, ast.Set, ast.ListComp, ast.SetComp, ast.JoinedStr)


def mistake(file: Path, key: str, cause: str) -> UsageError:
    return UsageError(f"{file}: {key} {cause}{'' if cause.endswith('?') else '.'}")


def as_text(file: Path, key: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise mistake(file, key, f"must be some text in quotes, not {value!r}")
    return " ".join(value.split())


def as_size(file: Path, key: str, value: object) -> int:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is not int or value < 1:
        raise mistake(file, key, f"takes whole numbers from 1, not {value!r}")
    return value


def as_sizes(file: Path, key: str, value: object) -> tuple[int, ...]:
    if not isinstance(value, list | tuple) or not value:
        raise mistake(file, key, f"must be a list such as [10, 100, 1000], not {value!r}")
    return tuple(sorted({as_size(file, key, size) for size in value}))


def defines_checks(source: str, must_parse: Path | None = None) -> bool:
    """Whether CHECKS may be a dict of functions. A script's own list or table of that name is not."""
    checks = _assignments(source, must_parse).get("CHECKS")
    if isinstance(checks, ast.Dict):
        return not any(isinstance(value, (*_DATA, ast.Dict)) for value in checks.values)
    return checks is not None and not isinstance(checks, _DATA)


def check_names(source: str) -> list[str] | None:
    """The keys of CHECKS, or None where only running the file would tell."""
    checks = _assignments(source).get("CHECKS")
    if not isinstance(checks, ast.Dict) or _changes_checks(source):
        return None
    names = [str(key.value) for key in checks.keys if isinstance(key, ast.Constant)]
    return names if len(names) == len(checks.keys) else None


def reproducer_from_constants(name: str, path: Path, source: str) -> Reproducer:
    """A file without issue.toml may set SIZE_NAME, DEFAULT_SIZE and SIZES instead."""
    assigned = _assignments(source)

    def constant(key: str, fallback: object) -> object:
        try:
            return _evaluate(assigned[key]) if key in assigned else fallback
        except (ValueError, TypeError, ArithmeticError):
            raise mistake(path, key, "is read without running the file. Write its value out") from None

    sizes = as_sizes(path, "SIZES", constant("SIZES", _FALLBACK_SIZES))
    default_size = as_size(path, "DEFAULT_SIZE", constant("DEFAULT_SIZE", sizes[-1]))
    if "SIZES" not in assigned:
        sizes = tuple(sorted({max(default_size // 10**power, 1) for power in range(4)}))
    size_name = as_text(path, "SIZE_NAME", constant("SIZE_NAME", "size"))
    return Reproducer(name, source, path, name, size_name, default_size, sizes)


def _parse(source: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(source)


def _assignments(source: str, must_parse: Path | None = None) -> dict[str, ast.expr]:
    try:
        statements = _parse(source).body
    except (SyntaxError, ValueError) as error:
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
    for node in ast.walk(_parse(source)):
        match node:
            case (
                ast.Subscript(value=ast.Name(id="CHECKS"), ctx=ast.Store())
                | ast.Attribute(value=ast.Name(id="CHECKS"), attr="update" | "setdefault")
                | ast.AugAssign(target=ast.Name(id="CHECKS"))
            ):
                return True
    return False


def _evaluate(node: ast.expr) -> object:
    """A literal, in which sizes may also be written as `10**6` or `int(1e6)`."""
    match node:
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_evaluate(item) for item in items]
        case ast.Call(func=ast.Name(id="int"), args=[number]):
            return _evaluate(number)
        case ast.BinOp(ast.Constant(int(base)), ast.Pow(), ast.Constant(int(power))) if power < 1024:
            return base**power
    return ast.literal_eval(node)
