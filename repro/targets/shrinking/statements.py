"""Moves that remove statements, or take them out of the blocks and functions around them."""

import ast
from collections.abc import Iterator

from repro.targets.shrinking.edits import Edit, replacing, uses


def walk(tree: ast.AST) -> list[ast.stmt]:
    """Every statement, outer ones first."""
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]


def chunk_sizes(tree: ast.Module) -> list[int]:
    longest = max(map(len, _bodies(tree)), default=1)
    return [2**power for power in reversed(range(max(1, longest.bit_length() - 1)))]


def delete(tree: ast.Module, size: int) -> Iterator[Edit]:
    """From the end, since a statement can go only once nothing uses it."""
    for body in _bodies(tree):
        if len(body) >= size:
            for end in range(len(body), 0, -size):
                yield replacing(tree, {statement: [] for statement in body[max(0, end - size) : end]})


def drop_imports(tree: ast.Module) -> Iterator[Edit]:
    for node in walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom) and len(node.names) > 1:
            for alias in node.names:
                yield [(node, "names", [other for other in node.names if other is not alias])]


def unwrap(tree: ast.Module) -> Iterator[Edit]:
    for node in walk(tree):
        if isinstance(node, ast.For | ast.While | ast.If | ast.With | ast.Try):
            for body in filter(None, (node.body, getattr(node, "orelse", None))):
                yield replacing(tree, {node: body})
        if isinstance(node, ast.For):
            for value in _loop_values(node.iter):
                yield replacing(tree, {node: [_assign(node.target, value, node), *node.body]})


def inline_functions(tree: ast.Module) -> Iterator[Edit]:
    """Put the body of a function in the place of its only call."""
    for function in walk(tree):
        if not isinstance(function, ast.FunctionDef) or len(names := uses(tree, function.name)) != 1:
            continue
        *body, last = function.body
        leaves = sum(isinstance(node, ast.Return | ast.Yield | ast.Global) for node in ast.walk(function))
        if leaves > isinstance(last, ast.Return):
            continue
        for caller in walk(tree):
            if not isinstance(caller, ast.Expr | ast.Assign) or caller in walk(function):
                continue
            if isinstance(caller.value, ast.Call) and caller.value.func is names[0]:
                inlined = [*_parameters(function, caller.value), *body, *_result(last, caller)]
                yield replacing(tree, {function: [], caller: inlined})


def _bodies(tree: ast.Module) -> Iterator[list[ast.stmt]]:
    for node in ast.walk(tree):
        for _, value in ast.iter_fields(node):
            if isinstance(value, list) and value and isinstance(value[0], ast.stmt):
                yield value


def _loop_values(iterable: ast.expr) -> list[ast.expr]:
    match iterable:
        case ast.Tuple(items) | ast.List(items):
            return items
        case ast.Call(ast.Name("range"), arguments):
            return arguments[:1] if len(arguments) > 1 else [ast.Constant(0)]
    return []


def _parameters(function: ast.FunctionDef, call: ast.Call) -> Iterator[ast.stmt]:
    names = [parameter.arg for parameter in function.args.args]
    values = dict(zip(reversed(names), reversed(function.args.defaults), strict=False))
    values.update(zip(names, call.args, strict=False))
    values.update((keyword.arg, keyword.value) for keyword in call.keywords if keyword.arg)
    for name, value in values.items():
        if uses(function, name) and not (isinstance(value, ast.Name) and value.id == name):
            yield _assign(ast.Name(name, ast.Store()), value, call)


def _result(last: ast.stmt, caller: ast.Expr | ast.Assign) -> list[ast.stmt]:
    if not isinstance(last, ast.Return):
        return [last]
    if last.value is None:
        return []
    if isinstance(caller, ast.Assign):
        return [_assign(caller.targets[0], last.value, last)]
    return [ast.copy_location(ast.Expr(last.value), last)]


def _assign(target: ast.expr, value: ast.expr, origin: ast.AST) -> ast.stmt:
    return ast.copy_location(ast.Assign([target], value), origin)
