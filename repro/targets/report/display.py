"""Edits a report's code to print the values that the reporter saw at an interactive prompt."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from repro.targets.report.names import DEFINITIONS, nodes
from repro.targets.report.shown import has_reported_value
from repro.targets.report.statements import CodeStatement
from repro.targets.report.transcript import excerpt
from repro.targets.syntax import dotted_name

# Functions called for their effect. They return nothing, or something whose text differs between releases.
_PROCEDURE = re.compile(
    r"p?print\w*|display|help|dir|exit|main|backward|step|zero_grad|retain_grad|eval|train|apply_?|update"
    r"|(?:manual_)?seed\w*|_?(?:set|register|assert|reset|enable|disable|init|destroy|use|load_state)_\w+"
    r"|assert[A-Z]\w*|_check\w*|setattr|add_module|add_param_group|share_memory|save|dump|export|write|seek"
    r"|append|extend|insert|remove|clear|close|start|join|spawn|sleep|collect|synchronize|empty_cache|reset"
    r"|barrier|warn|filterwarnings|simplefilter|basicConfig|show|plot|imshow|Generator|empty(?:_like)?"
)
# On a module, these methods return the module, whose printed form changes between releases.
_CONVERSIONS = {"to", "cpu", "cuda", "float", "double", "half", "bfloat16", "type", "apply", "compile"}
_MODULE = re.compile(r"(?i)^(?:m|.*(?:model|module|net|layer|conv|mod)\w*)$")
_TEST_ARGUMENTS = {"self": "TensorCase()", "device": '"cpu"', "dtype": "torch.float32"}
_TEST_CASE = """\
class TensorCase(unittest.TestCase):
    def assertEqual(self, a, b, *_, **__):
        if isinstance(a, (list, tuple)) and isinstance(b, (list, tuple)) and len(a) == len(b):
            for pair in zip(a, b):
                self.assertEqual(*pair)
        elif torch.is_tensor(a) or torch.is_tensor(b):
            a, b = torch.as_tensor(a), torch.as_tensor(b)
            assert a.shape == b.shape and torch.allclose(a, b.to(a.dtype), 1e-4, 1e-5, True), (a, b)
        else:
            assert a == b, (a, b)"""
_ABOUT_THE_BUILD = re.compile(r"__version__|__file__|^torch\.")


def make_observable(
    statements: Sequence[CodeStatement], edits: list[str], *, needs_a_value: bool
) -> list[CodeStatement]:
    """Makes the code show its results: calls a function that nothing calls, and adds missing prints.

    Bare expressions are printed, and so are variables whose value the report gives. With `needs_a_value`,
    code that would show nothing prints its last variable.
    """
    statements = [*statements, *_entry_points(statements, edits)]
    silent = _functions_without_result(statements)
    statements = [_print_expressions(one, one is statements[-1], silent, edits) for one in statements]
    says_nothing = needs_a_value and not any(
        re.search(r"\b(?:p?print|assert\w*)\b", one.text) for one in statements
    )
    return [
        _print_result(one, edits)
        if has_reported_value(one) or (says_nothing and one is statements[-1])
        else one
        for one in statements
    ]


def _print_result(statement: CodeStatement, edits: list[str]) -> CodeStatement:
    match statement.tree.body:
        case [ast.Assign([ast.Name(name)], value) as node] if _is_a_result(name, value):
            lines = statement.text.encode(errors="replace").split(b"\n")
            last, end = (node.end_lineno or 1) - 1, node.end_col_offset
            # The print goes on the same line, so that a trailing comment stays beside it.
            lines[last] = lines[last][:end] + f"; print({name})".encode() + lines[last][end:].lstrip(b";")
            edits.append(f"printed `{name}`, which nothing did")
            return replace(statement, text=b"\n".join(lines).decode())
    return statement


def _is_a_result(name: str, value: ast.expr) -> bool:
    """Whether an assigned value is a computed result, and so worth printing.

    An object such as a model is not, since its printed form differs between releases.
    """
    maker = dotted_name(value.func).rpartition(".")[2] if isinstance(value, ast.Call) else ""
    return not (
        maker[:1].isupper() or maker in ("compile", "script", "trace", "export") or _MODULE.search(name)
    )


def _entry_points(statements: Sequence[CodeStatement], edits: list[str]) -> Iterator[CodeStatement]:
    body = [node for statement in statements for node in statement.tree.body]
    idle = all(isinstance(node, DEFINITIONS) for node in body)
    used = {node.id for node in nodes(statements) if isinstance(node, ast.Name)}
    for node in body:
        if not isinstance(node, ast.FunctionDef) or node.name in used:
            continue
        if len(node.args.args) == len(node.args.defaults) and (idle or node.name.startswith("test")):
            edits.append(f"called `{node.name}()`, which nothing did")
            yield CodeStatement(f"{node.name}()", "\n")
        elif node.name.startswith("test") and (call := _call_as_a_method(node)):
            edits.append(f"called `{call}`, which nothing did")
            yield from (CodeStatement(text, "\n") for text in (_TEST_CASE, call))


def _call_as_a_method(test: ast.FunctionDef) -> str | None:
    """Returns the code to call a test method that was copied from PyTorch's own suite.

    Returns None unless its first parameter is `self` and any others are `device` or `dtype`.
    """
    names = [argument.arg for argument in test.args.args]
    if names[:1] != ["self"] or not _TEST_ARGUMENTS.keys() >= set(names):
        return None
    return f"{test.name}({', '.join(_TEST_ARGUMENTS[name] for name in names)})"


def _functions_without_result(statements: Sequence[CodeStatement]) -> set[str]:
    returns: dict[str, bool] = {}
    for node in nodes(statements):
        if isinstance(node, ast.FunctionDef):
            has_result = any(isinstance(inner, ast.Return) and inner.value for inner in ast.walk(node))
            returns[node.name] = returns.get(node.name, False) or has_result
    return {name for name, has_result in returns.items() if not has_result}


def _print_expressions(
    statement: CodeStatement, is_last: bool, silent: set[str], edits: list[str]
) -> CodeStatement:
    # The parser counts columns in bytes.
    lines = statement.text.encode(errors="replace").split(b"\n")
    shown = []
    for node in reversed(list(_bare_expressions(statement.tree.body))):
        assert node.end_lineno is not None
        first, last = node.lineno - 1, node.end_lineno - 1
        end = node.end_col_offset
        is_final = node is statement.tree.body[-1]
        if is_final and lines[last][end:].strip() == b";":
            continue
        if _is_worth_printing(node.value, is_final and (is_last or bool(statement.output)), silent):
            lines[last] = lines[last][:end] + b")" + lines[last][end:]
            lines[first] = lines[first][: node.col_offset] + b"print(" + lines[first][node.col_offset :]
            shown.append(f"printed {excerpt(ast.get_source_segment(statement.text, node) or '')}")
    edits += reversed(shown)
    return replace(statement, text=b"\n".join(lines).decode()) if shown else statement


def _bare_expressions(body: list[ast.stmt]) -> Iterator[ast.Expr]:
    """Yields the expression statements outside functions and loops, in order."""
    for node in body:
        if isinstance(node, ast.Expr):
            yield node
        elif isinstance(node, ast.With | ast.If | ast.Try):
            yield from _bare_expressions(node.body + getattr(node, "orelse", []))


def _is_worth_printing(value: ast.expr, was_looked_at: bool, silent: set[str]) -> bool:
    if isinstance(value, ast.Constant | ast.ListComp | ast.Await):
        return False
    if not isinstance(value, ast.Call):
        return not _ABOUT_THE_BUILD.search(dotted_name(value))
    name = dotted_name(value.func)
    receiver, _, function = name.rpartition(".")
    if function in silent or _PROCEDURE.fullmatch(function) or re.match(r"plt\.|logg|torch\.__config", name):
        # A custom autograd function is run by `apply`.
        return function == "apply" and receiver[:1].isupper()
    if function in _CONVERSIONS and _MODULE.search(receiver):
        return False
    in_place = re.search(r"[^_]_$", function) or any(keyword.arg == "out" for keyword in value.keywords)
    return was_looked_at or not (in_place or (function in _CONVERSIONS and receiver.isidentifier()))
