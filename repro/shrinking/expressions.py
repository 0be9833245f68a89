"""Proposes edits that shrink a script by lowering its integers and dropping arguments and operations."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import TypeVar

from repro.shrinking.edits import Edit, copy_of, replacing, uses

T = TypeVar("T")

_LISTS = ("args", "keywords", "elts", "decorator_list")


def integer(node: ast.AST) -> int | None:
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None


def shrink_numbers(tree: ast.Module) -> Iterator[Edit]:
    """Yields edits that make integers smaller, but never zero, which could trigger a different bug.

    Equal integers are first changed together, since they are often tensor sizes that must match.
    """
    equal: defaultdict[int, list[ast.AST]] = defaultdict(list)
    for node in ast.walk(tree):
        if (value := integer(node) or 0) > 1:
            equal[value].append(node)
    for value, nodes in sorted(equal.items(), reverse=True):
        smaller = sorted({1, 2, value // 100, value // 10, value // 2} - {0, value})
        for group in [nodes, *([node] for node in nodes if 1 < len(nodes) <= 8)]:
            for new in smaller:
                yield [(node, "value", new) for node in group]


def inline_constants(tree: ast.Module) -> Iterator[Edit]:
    """Yields edits that remove a variable: `n = 3` or `y = x` is inlined, and an unread name is dropped."""
    for node in ast.walk(tree):
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                for target, value in zip(targets, values, strict=False):
                    yield [(node, "targets", [target]), (node, "value", value)]
            case ast.Assign([ast.Name(name) as target], value):
                others = [use for use in uses(tree, name) if use is not target]
                only_read = all(isinstance(use.ctx, ast.Load) for use in others)
                if not others:
                    yield replacing(tree, {node: [ast.copy_location(ast.Expr(value), node)]})
                elif isinstance(value, ast.Constant | ast.Name) and only_read:
                    yield replacing(tree, {node: [], **{use: copy_of(value) for use in others}})


def simplify(tree: ast.Module) -> Iterator[Edit]:
    """Yields edits that cut an expression down, such as `a + b` to `a`, or `f(x, y)` to `f(x)`."""
    # Rewriting what an assertion tests could turn it into a test of something else.
    tests = {part for node in ast.walk(tree) if isinstance(node, ast.Assert) for part in ast.walk(node.test)}
    for node in ast.walk(tree):
        if node in tests:
            continue
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Attribute):
            yield [(node, "value", node.value.value)]
        if isinstance(node, ast.Assert) and node.msg:
            yield [(node, "msg", None)]
        for part in _parts(node):
            yield replacing(tree, {node: part})
        for field in _LISTS:
            items = getattr(node, field, None)
            if isinstance(items, list):
                for rest in _sublists(items):
                    yield [(node, field, rest)]
        if isinstance(node, ast.Dict):
            for kept in _sublists(list(range(len(node.keys)))):
                yield [(node, name, [getattr(node, name)[n] for n in kept]) for name in ("keys", "values")]


def _parts(node: ast.AST) -> list[ast.expr]:
    """Returns the parts of an expression that might replace the whole, such as `a` and `b` for `a + b`."""
    match node:
        case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
            return [left, right]
        case ast.BoolOp(_, values):
            return values
        case ast.UnaryOp(_, operand) | ast.Subscript(operand, _, ast.Load()):
            return [operand]
        case ast.Call(ast.Name("print"), arguments):
            return [argument for argument in arguments if isinstance(argument, ast.Call | ast.Attribute)]
        case ast.Call(function, arguments):
            receivers = [function.value] if isinstance(function, ast.Attribute) else []
            return [
                part for part in receivers + arguments if not isinstance(part, ast.Constant | ast.Starred)
            ]
    return []


def _sublists(items: list[T]) -> Iterator[list[T]]:
    size = len(items)
    while size:
        for end in range(len(items), 0, -size):
            yield [*items[: max(0, end - size)], *items[end:]]
        size //= 2
