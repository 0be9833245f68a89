"""Small questions about Python source."""

import ast
import warnings
from collections.abc import Iterable


def parse(source: str) -> ast.Module | None:
    """The syntax tree, or None where this Python cannot read the source."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def dotted_name(node: ast.expr) -> str:
    """`a.b.c`, with `?` for a start that is not a name."""
    attributes = []
    while isinstance(node, ast.Attribute):
        attributes.append(node.attr)
        node = node.value
    return ".".join([node.id if isinstance(node, ast.Name) else "?", *reversed(attributes)])


def undefined_names(statements: Iterable[ast.stmt]) -> set[str]:
    """The names that these statements read before anything has defined them."""
    from pyflakes.checker import Checker
    from pyflakes.messages import UndefinedName

    try:
        messages = Checker(ast.Module(list(statements), [])).messages
    except RecursionError:
        return set()
    return {message.message_args[0] for message in messages if isinstance(message, UndefinedName)}
