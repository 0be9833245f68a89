"""Helpers for parsing and inspecting Python source."""

import ast
import warnings
from collections.abc import Iterable

# Deeper trees are refused, since a visitor uses a few of Python's thousand frames for each level.
MOST_LEVELS = 200


def parse(source: str) -> ast.Module | None:
    """Returns the syntax tree, or None if this Python cannot parse the source or the tree is too deep."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    level: list[ast.AST] = [tree]
    for _ in range(MOST_LEVELS):
        if not (level := [child for node in level for child in ast.iter_child_nodes(node)]):
            return tree
    return None


def dotted_name(node: ast.expr) -> str:
    """Returns an attribute chain as text, such as `a.b.c`. `f().b` gives `?.b`, as `f()` is not a name."""
    attributes = []
    while isinstance(node, ast.Attribute):
        attributes.append(node.attr)
        node = node.value
    return ".".join([node.id if isinstance(node, ast.Name) else "?", *reversed(attributes)])


def undefined_names(statements: Iterable[ast.stmt]) -> set[str]:
    """Returns the names that these statements read before anything has defined them."""
    from pyflakes.checker import Checker
    from pyflakes.messages import UndefinedName

    try:
        messages = Checker(ast.Module(list(statements), [])).messages
    except RecursionError:
        return set()
    return {message.message_args[0] for message in messages if isinstance(message, UndefinedName)}
