"""An edit to a syntax tree, as data that can be applied and undone."""

import ast
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

# An edit is a list of (node, field name, new value). A move proposes the edits of one kind for a script.
Edit = list[tuple[ast.AST, str, object]]
Move = Callable[[ast.Module], Iterator[Edit]]


def replacing(tree: ast.AST, replacements: Mapping[ast.AST, ast.AST | list[ast.stmt]]) -> Edit:
    """Returns an edit that swaps each node in `replacements` for its value.

    A statement may be replaced by several, or by none.
    """
    edit: Edit = []
    for parent in ast.walk(tree):
        for field, value in ast.iter_fields(parent):
            if isinstance(value, ast.AST) and value in replacements:
                edit.append((parent, field, replacements[value]))
            elif isinstance(value, list) and any(item in replacements for item in value):
                items: list[ast.AST] = []
                for item in value:
                    new = replacements.get(item, item)
                    items += new if isinstance(new, list) else [new]
                if not items and field == "body":
                    items = [ast.copy_location(ast.Pass(), value[0])]
                edit.append((parent, field, items))
    return edit


def uses(tree: ast.AST, name: str) -> list[ast.Name]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id == name]


def copy_of(node: ast.expr) -> ast.expr:
    return ast.parse(ast.unparse(node), mode="eval").body


def assignment(target: ast.expr, value: ast.expr, origin: ast.AST) -> ast.stmt:
    return ast.copy_location(ast.Assign([target], value), origin)


def apply(edit: Edit) -> None:
    for node, field, value in edit:
        setattr(node, field, value)


@contextmanager
def applied(edit: Edit) -> Iterator[None]:
    """Applies the edit inside the `with` block, and undoes it afterwards."""
    undo: Edit = [(node, field, getattr(node, field)) for node, field, _ in edit]
    apply(edit)
    try:
        yield
    finally:
        apply(undo)
