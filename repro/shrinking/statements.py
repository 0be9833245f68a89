"""Proposes edits that shrink a script by deleting statements, or the loops and blocks around them."""

import ast
from collections.abc import Iterator

from repro.shrinking.edits import Edit, assignment, replacing


def walk(tree: ast.AST) -> list[ast.stmt]:
    """Returns every statement in the tree, outer ones first."""
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]


def chunk_sizes(tree: ast.Module) -> list[int]:
    """Returns how many statements to try deleting at a time, in falling powers of two such as [4, 2, 1]."""
    longest = max(map(len, _bodies(tree)), default=1)
    return [2**power for power in reversed(range(max(1, longest.bit_length() - 1)))]


def delete(tree: ast.Module, size: int) -> Iterator[Edit]:
    """Yields edits that delete `size` statements at a time.

    It starts from the end of each block, since a statement can only go once nothing uses it.
    """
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
    """Yields edits that replace a loop, `if`, `with` or `try` with its body, which then runs once."""
    for node in walk(tree):
        if isinstance(node, ast.For | ast.While | ast.If | ast.With | ast.Try):
            for body in filter(None, (node.body, getattr(node, "orelse", None))):
                yield replacing(tree, {node: body})
        if isinstance(node, ast.For):
            for value in _loop_values(node.iter):
                yield replacing(tree, {node: [assignment(node.target, value, node), *node.body]})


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
