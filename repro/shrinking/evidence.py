"""Finds the code that a script's assertions and prints depend on, so that shrinking leaves it alone.

Deleting that code could make an assertion fail for a new reason. Without a good release to compare with, that
failure would be mistaken for the bug.
"""

import ast
import re
from collections import defaultdict

from repro.shrinking.statements import walk
from repro.targets.syntax import dotted_name

_CHECK = re.compile(r"print|exit|assert.*|gradcheck|gradgradcheck")
_SETTING = re.compile(r"torch\.(?:.*\.)?(?:set_|use_|manual_seed|backends\.)|os\.environ|.*\.seed$")


class Evidence:
    """Records which statements each assertion or print in a script depends on."""

    def __init__(self, tree: ast.Module) -> None:
        statements = walk(tree)
        self._parents = {child: parent for parent in statements for child in _children(parent)}
        modules = {name for node in statements if _is_import(node) for name in _bound(node)}
        variables = set().union(*map(_bound, statements)) - modules
        variables |= {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
        self._reads = {node: _read(node) & variables for node in statements}
        self._writers: defaultdict[str, set[ast.stmt]] = defaultdict(set)
        made_from: defaultdict[str, set[str]] = defaultdict(set)
        for node in statements:
            for name in _bound(node):
                self._writers[name].add(node)
                made_from[name] |= self._reads[node]
        for node in statements:
            # A parameter gets its value from the function's callers, so they count as writing it.
            if isinstance(node, ast.FunctionDef):
                callers = {other for other in statements if node.name in self._reads[other]}
                for parameter in node.args.args:
                    self._writers[parameter.arg] |= callers
        constants = {name for name, nodes in self._writers.items() if nodes and all(map(_is_constant, nodes))}
        for node in filter(_mutates, statements):
            # `optimizer.step()` may change whatever the optimizer was made from.
            for name in _closure(self._reads[node], made_from) - constants:
                self._writers[name].add(node)
        settings = {node for node in statements if _SETTING.match(_subject(node))}
        self._needs = {check: self._needed_by({check, *settings}) for check in filter(_is_check, statements)}

    def survives(self, tree: ast.Module) -> bool:
        """Whether each assertion or print left in the edited tree still has every statement that it needs."""
        left = set(walk(tree))
        return all(needs <= left for check, needs in self._needs.items() if check in left)

    def _needed_by(self, start: set[ast.stmt]) -> set[ast.stmt]:
        needed: set[ast.stmt] = set()
        pending = list(start)
        while pending:
            node = pending.pop()
            if node not in needed:
                needed.add(node)
                pending += [self._parents[node]] if node in self._parents else []
                for writer in (writer for name in self._reads[node] for writer in self._writers[name]):
                    whole = walk(writer) if isinstance(writer, ast.FunctionDef | ast.ClassDef) else [writer]
                    pending += [inner for inner in whole if inner is writer or not _is_check(inner)]
                if isinstance(node, ast.For | ast.While):
                    pending += [inner for inner in walk(node) if isinstance(inner, ast.Break | ast.Continue)]
        return needed


def _closure(names: set[str], made_from: defaultdict[str, set[str]]) -> set[str]:
    while more := set().union(*(made_from[name] for name in names)) - names:
        names = names | more
    return names


def _children(statement: ast.stmt) -> list[ast.stmt]:
    blocks = [statement, *getattr(statement, "handlers", []), *getattr(statement, "cases", [])]
    return [node for block in blocks for node in ast.iter_child_nodes(block) if isinstance(node, ast.stmt)]


def _own_nodes(node: ast.AST) -> list[ast.AST]:
    """Returns the nodes of a statement, without the statements nested inside it."""
    parts = (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.stmt))
    return [node, *(inner for part in parts for inner in _own_nodes(part))]


def _read(statement: ast.stmt) -> set[str]:
    names = (node for node in _own_nodes(statement) if isinstance(node, ast.Name))
    return {
        name.id for name in names if isinstance(name.ctx, ast.Load) or isinstance(statement, ast.AugAssign)
    }


def _bound(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    nodes = _own_nodes(statement)
    imported = {(node.asname or node.name).partition(".")[0] for node in nodes if isinstance(node, ast.alias)}
    return imported | {
        node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }


def _subject(statement: ast.stmt) -> str:
    """Returns "opt.step" for `opt.step()`, "x" for `x[0] = 1`, "a.b" for `a.b = 1`, and otherwise ""."""
    match statement:
        case ast.Expr(ast.Call(subject)) | ast.Assign(
            [ast.Subscript(subject) | (ast.Attribute() as subject)]
        ):
            return dotted_name(subject)
    return ""


def _is_check(statement: ast.stmt) -> bool:
    is_call = isinstance(statement, ast.Expr) and _CHECK.fullmatch(_subject(statement).rpartition(".")[2])
    return bool(is_call) or isinstance(statement, ast.Assert | ast.Raise)


def _mutates(statement: ast.stmt) -> bool:
    calls = (dotted_name(node.func) for node in _own_nodes(statement) if isinstance(node, ast.Call))
    in_place = isinstance(statement, ast.AugAssign) or any(name.endswith("_") for name in calls)
    return in_place or (bool(_subject(statement)) and not _is_check(statement))


def _is_import(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom)


def _is_constant(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Constant)
