"""Writes the text of the reproducer.py and issue.toml that `repro new` starts a documented bug with."""

import ast
import json
from collections.abc import Iterator

from repro.errors import UsageError
from repro.targets.catalogue.metadata import SCHEMA
from repro.targets.catalogue.source import sets_default_size
from repro.targets.model import Reproducer, Script

HEAD = '''\
"""Say in one line what goes wrong.

Usage: python reproducer.py [size] [device]
"""

from __future__ import annotations

import sys
from typing import Any

'''

_EXAMPLE = '''\
import numpy as np
import torch

DEFAULT_SIZE = 1_000


def matches_numpy(ops: Any, size: int, device: str, seed: int) -> tuple[int, int]:
    """Count the results that differ from an oracle. Replace the operator and the oracle with yours."""
    values = np.random.RandomState(seed).uniform(0, 100, size).astype(np.float32)
    # The check runs twice: with `ops` as torch itself, and with the functions of fix.py in their places.
    results = ops.sqrt(torch.from_numpy(values).to(device)).cpu().numpy()
    return int((~np.isclose(results, np.sqrt(values))).sum()), size


CHECKS: dict[str, Any] = {"matches_numpy": matches_numpy}
'''

_SCRIPT = '''\
{imports}

DEFAULT_SIZE = 1


def script(ops: Any, size: int) -> None:
    """Use `size` here, and list more sizes in issue.toml, to get a curve."""
{body}


def passes(ops: Any, size: int, device: str, seed: int) -> tuple[int, int, dict[str, str]] | str:
    """A failed assertion or a failing exit is one error. Any other exception is a crash."""
    if device != "cpu":
        return "the script chooses its own device"
    torch.manual_seed(seed)
    try:
        script(ops, size)
    except AssertionError as error:
        return 1, 1, {{"failure": str(error) or "an assertion failed"}}
    except SystemExit as stop:
        if stop.code:
            return 1, 1, {{"failure": f"exited with {{stop.code}}"}}
    return 0, 1, {{}}


CHECKS: dict[str, Any] = {{"passes": passes}}
'''

_MAIN = """
if __name__ == "__main__":
    size = int(float(sys.argv[1])) if len(sys.argv) > 1 else DEFAULT_SIZE
    device = sys.argv[2] if len(sys.argv) > 2 else "cpu"
    results = {name: check(torch, size, device, 0) for name, check in CHECKS.items()}
    for name, result in results.items():
        said = [result] if isinstance(result, str) else ["{} wrong of {}".format(*result), *result[2:]]
        print(name, *filter(None, said), sep=": ")
    sys.exit(any(not isinstance(result, str) and result[0] > 0 for result in results.values()))
"""

_METADATA = """\
schema = {schema}
title = {title}
upstream = {upstream}
size_name = {size_name}
{default_size}sizes = {sizes}

# The releases in which each check errs, for `repro run --check`: "all", "none", or ranges.
[expected]
"""

EXAMPLE_SOURCE = HEAD + _EXAMPLE + _MAIN


def metadata_text(reproducer: Reproducer, check: str) -> str:
    values = {
        key: json.dumps(getattr(reproducer, key), ensure_ascii=False)
        for key in ("title", "upstream", "size_name", "sizes")
    }
    is_in_source = sets_default_size(reproducer.source, reproducer.default_size)
    values["default_size"] = "" if is_in_source else f"default_size = {reproducer.default_size}\n"
    recorded = "".join(
        f"{json.dumps(name, ensure_ascii=False)}.{device} = {json.dumps(releases)}\n"
        for name, by_device in reproducer.expected.items()
        for device, releases in by_device.items()
    )
    example = f'# {json.dumps(check)} = {{ cpu = ">=1.3.0,<1.6.0" }}\n'
    text = _METADATA.format(schema=SCHEMA, **values) + (recorded or example)
    if reproducer.covers:
        text += "\n# The findings of `repro audit` that are this bug.\n[audit]\n"
        text += "".join(
            f"{key} = {json.dumps(value)}\n"
            for key, value in vars(reproducer.covers).items()
            if value not in (None, ())
        )
    return text


def wrap_script(script: Script) -> str:
    """Returns the text of a reproducer.py that runs the script as its only check. Comments are kept."""
    try:
        source = _wrap(script.source)
        if script.requirements:
            source = f"# /// script\n# dependencies = {json.dumps(script.requirements)}\n# ///\n{source}"
        compile(source, script.name, "exec")
    except SyntaxError as error:
        raise UsageError(
            f"{script.name} cannot become a check: {error.msg}. Correct it, or start without --script."
        ) from error
    return source


def caveats(script: Script) -> list[str]:
    """Returns warnings about why the script may not show its bug once it is wrapped as a reproducer."""
    nodes = list(ast.walk(ast.parse(script.source)))
    notes = []
    if not any(isinstance(node, ast.Assert | ast.Raise) for node in nodes):
        notes.append(
            "The script has no assert. Add one if the bug is a wrong value, or it will pass as good."
        )
    modules = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    modules |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module}
    for module in sorted({module.partition(".")[0] for module in modules}):
        if script.path and any(script.path.with_name(module + end).exists() for end in (".py", "")):
            notes.append(f"The script imports {module} from its own folder. Copy that beside reproducer.py.")
    return notes


def _wrap(source: str) -> str:
    tree = ast.parse(source)
    nodes = list(ast.walk(tree))
    lines: list[str | None] = [*_through_ops(source, nodes)]

    imports = ["import torch"]
    for statement in _movable_imports(tree):
        if not (isinstance(statement, ast.ImportFrom) and statement.module == "__future__"):
            imports.append(ast.unparse(statement))
        for number in range(statement.lineno - 1, statement.end_lineno or 0):
            lines[number] = None

    inside_strings = {
        number
        for node in nodes
        if isinstance(node, ast.Constant | ast.JoinedStr)
        for number in range(node.lineno, node.end_lineno or 0)
    }
    body = "\n".join(
        line if number in inside_strings or not line else "    " + line
        for number, line in enumerate(lines)
        if line is not None
    )
    # Restore two things that a script's top level has and a function lacks: globals, and `__name__`.
    preamble = ""
    if shared := sorted({name for node in nodes if isinstance(node, ast.Global) for name in node.names}):
        preamble += f"    global {', '.join(shared)}\n"
    if any(isinstance(node, ast.Name) and node.id == "__name__" for node in nodes):
        preamble += '    __name__ = "__main__"\n'
    wanted = [line for line in dict.fromkeys(imports) if f"\n{line}\n" not in HEAD]
    return HEAD + _SCRIPT.format(imports="\n".join(wanted), body=preamble + body.strip("\n")) + _MAIN


def _through_ops(source: str, nodes: list[ast.AST]) -> list[str]:
    """Returns the source's lines, with each call such as `torch.sum(x)` rewritten as `ops.sum(x)`.

    A fix can then stand in for the operator.
    """
    # The parser's columns count bytes.
    lines = source.encode().split(b"\n")
    if not any(
        "ops" in (getattr(node, key, None) for key in ("id", "name", "asname", "arg")) for node in nodes
    ):
        places = [(use.lineno - 1, use.col_offset) for use in _called_through_torch(nodes)]
        for row, column in sorted(places, reverse=True):
            lines[row] = lines[row][:column] + lines[row][column:].replace(b"torch", b"ops", 1)
    return [line.decode() for line in lines]


def _called_through_torch(nodes: list[ast.AST]) -> Iterator[ast.Name]:
    """Yields the name `torch` at the start of each call such as `torch.sum(x)`.

    It skips f-strings, and decorated code, whose source a compiler such as TorchScript may read.
    """
    kept = {
        inner
        for node in nodes
        if getattr(node, "decorator_list", None) or isinstance(node, ast.JoinedStr)
        for inner in ast.walk(node)
    }
    for node in nodes:
        if isinstance(node, ast.Call) and node not in kept:
            root = node.func
            while isinstance(root, ast.Attribute):
                root = root.value
            if isinstance(root, ast.Name) and root.id == "torch":
                yield root


def _movable_imports(tree: ast.Module) -> list[ast.stmt]:
    """Returns the imports to move to the top of the file when the script is wrapped in a function.

    Star and `__future__` imports move, as a function cannot hold them. The others move only if every import
    comes before the script's code.
    """
    imports: list[ast.Import | ast.ImportFrom] = []
    code: list[ast.stmt] = []
    for statement in tree.body[ast.get_docstring(tree) is not None :]:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            imports.append(statement)
        else:
            code.append(statement)
    leading = not code or all((statement.end_lineno or 0) < code[0].lineno for statement in imports)
    shared_lines = {line for statement in code for line in (statement.lineno, statement.end_lineno)}
    return [
        statement
        for statement in imports
        if not shared_lines & {statement.lineno, statement.end_lineno}
        and (leading or statement.names[0].name == "*" or getattr(statement, "module", "") == "__future__")
    ]
