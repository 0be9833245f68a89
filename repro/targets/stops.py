"""Finds where a script may stop for a reason that is no bug.

It may need more GPUs or command-line arguments, or end with an `input()` that waits for a key.
"""

import ast
import operator
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from repro.model.traits import EarlyExit
from repro.targets.syntax import dotted_name
from repro.targets.tests import Function, is_check, is_main_guard

MOST_GPUS = 8
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_EXITS = ("exit", "quit", "_exit")
_OUTPUT_CALLS = (
    "print",
    "write",
    "info",
    "warn",
    "warning",
    "error",
    "critical",
    "print_help",
    "print_usage",
)


def guards_in(tree: ast.Module, tests: Sequence[Function]) -> tuple[EarlyExit, ...]:
    """Returns the statements at which the script gives up for lack of GPUs or command-line arguments.

    An example is `if not torch.cuda.is_available(): exit()`. `tests` are the test functions that will run.
    """
    conditions = _Conditions(tree)
    needs = {
        node: conditions.need_of(node) for node in ast.walk(tree) if isinstance(node, ast.If | ast.Assert)
    }
    guards = {node: need for node, need in needs.items() if need}
    paths = [list(_final_blocks(body, tree)) for body in [test.body for test in tests] or [tree.body]]
    met = [[node for node in guards if _ends(node, guards[node][0], path, tree)] for path in paths]
    certain = {node for nodes in met for node in nodes} if all(met) else set()
    return tuple(
        EarlyExit(*_span(branch[-1] if branch else node), gpus, certain=node in certain)
        for node, (branch, gpus) in guards.items()
        if node in certain or _leaves(branch)
    )


def last_input(tree: ast.Module) -> tuple[int, ...]:
    """Returns the lines of an `input()` that ends the script, and of the calls that lead to it."""
    calls = [body[-1] for body in _final_blocks(tree.body, tree) if _callee(body[-1])]
    if not calls or _callee(calls[-1]) != "input":
        return ()
    return tuple(line for first, last in map(_span, calls) for line in range(first, last + 1))


def _final_blocks(body: list[ast.stmt], tree: ast.Module) -> Iterator[list[ast.stmt]]:
    """Yields `body`, then the block that its last statement runs, then that block's last block, and so on.

    For example: a script's top level, its `__main__` block, and the body of the `main()` called there.
    """
    functions = {node.name: node.body for node in tree.body if isinstance(node, ast.FunctionDef)}
    while body:
        yield body
        last = body[-1]
        if isinstance(last, ast.If | ast.With) and (isinstance(last, ast.With) or is_main_guard(last)):
            body = last.body
        elif isinstance(last, ast.Try):
            body = last.finalbody or last.orelse or last.body
        elif isinstance(last, ast.Expr) and isinstance(last.value, ast.Call):
            exits_with = _callee(last) in _EXITS and last.value.args
            body = functions.pop(_callee(ast.Expr(exits_with[0]) if exits_with else last), [])
        else:
            return


def _ends(node: ast.stmt, branch: list[ast.stmt], path: list[list[ast.stmt]], tree: ast.Module) -> bool:
    """Whether the `if` or `assert` at `node` ends the script when GPUs or arguments are missing.

    `branch` is the code that runs in that case. `path` is the script's `_final_blocks`.
    """
    if _leaves(branch):
        return any(node in body for body in path)
    # A last `if has_gpu:` needs no exit to count, if every result is printed or checked inside it.
    if not path or node is not path[-1][-1]:
        return False
    inside = set(ast.walk(node))
    shown = [part for part in ast.walk(tree) if _shows_a_result(part)]
    return bool(shown) and inside.issuperset(shown)


def _shows_a_result(node: ast.AST) -> bool:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and _callee(node) in _OUTPUT_CALLS:
        return not all(isinstance(part, ast.Constant) or _is_banner(part) for part in node.value.args)
    return is_check(node)


def _is_banner(node: ast.expr) -> bool:
    names = [part.attr for part in ast.walk(node) if isinstance(part, ast.Attribute)]
    return any("version" in name or name == "is_available" for name in names)


def _leaves(branch: list[ast.stmt]) -> bool:
    last = branch[-1] if branch else None
    if isinstance(last, ast.Return):
        return last.value is None or isinstance(last.value, ast.Constant)
    return isinstance(last, ast.Raise | ast.Assert) or (last is not None and _callee(last) in _EXITS)


def _only_prints(statements: list[ast.stmt]) -> bool:
    return all(isinstance(node, ast.Pass) or _callee(node) in _OUTPUT_CALLS for node in statements)


def _callee(statement: ast.stmt) -> str:
    call = statement.value if isinstance(statement, ast.Expr | ast.Assign) else None
    return dotted_name(call.func).rpartition(".")[2] if isinstance(call, ast.Call) else ""


def _span(node: ast.stmt) -> tuple[int, int]:
    return node.lineno, node.end_lineno or node.lineno


class _UnknownError(Exception):
    """An expression's value cannot be known without running the script."""


class _Conditions:
    """Evaluates the condition of an `if` or `assert` without running the script.

    It assumes no command-line arguments, and tries each number of GPUs.
    """

    def __init__(self, tree: ast.Module) -> None:
        nodes = list(ast.walk(tree))
        stores = Counter(n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
        stores.update(node.arg for node in nodes if isinstance(node, ast.arg))
        self._values = {
            dotted_name(node.targets[0]): node.value
            for node in nodes
            if isinstance(node, ast.Assign) and stores[dotted_name(node.targets[0])] == 1
        }
        self._asks_arguments = False
        self._known: dict[tuple[str, int], Any] = {}

    def need_of(self, node: ast.If | ast.Assert) -> tuple[list[ast.stmt], int | None] | None:
        """Returns (branch, GPUs needed) if this `if` or `assert` gives up without GPUs, and otherwise None.

        `branch` is the code that gives up. If command-line arguments are what it needs, returns (branch,
        None).
        """
        self._asks_arguments, self._known = False, {}
        truths = [self._truth(node.test, gpus) for gpus in range(MOST_GPUS + 1)]
        gpus = next((count for count, truth in enumerate(truths) if truth != truths[0]), None)
        if truths[0] is None or (gpus is None and not self._asks_arguments):
            return None
        if isinstance(node, ast.Assert):
            return None if truths[0] else ([node], gpus)
        branch = node.body if truths[0] else node.orelse
        # A branch that ends in an assertion is testing something on the CPU, not giving up.
        leaves = _leaves(branch) and not isinstance(branch[-1], ast.Assert)
        gives_up = _only_prints(branch[:-1] if leaves else branch)
        return (branch, gpus) if gives_up and (leaves or not any(map(_shows_a_result, branch))) else None

    def _truth(self, node: ast.expr, gpus: int) -> bool | None:
        with suppress(_UnknownError, TypeError, RecursionError):
            return bool(self._value(node, gpus))
        return None

    def _value(self, node: ast.expr, gpus: int) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name) if name in self._values:
                return self._named(name, gpus)
            case ast.Attribute(device, "type"):
                return self._value(device, gpus)
            case ast.UnaryOp(ast.Not(), operand):
                return not self._value(operand, gpus)
            case ast.IfExp(test, body, orelse):
                return self._value(body if self._value(test, gpus) else orelse, gpus)
            case ast.Compare(left, [comparison], [right]) if type(comparison) in _COMPARISONS:
                return _COMPARISONS[type(comparison)](self._value(left, gpus), self._value(right, gpus))
            case ast.BoolOp(joint, operands):
                truths, decisive = [self._truth(one, gpus) for one in operands], isinstance(joint, ast.Or)
                if decisive in truths or None not in truths:
                    return decisive == (decisive in truths)
            case ast.Call(function, arguments):
                return self._called(dotted_name(function), arguments, gpus)
        raise _UnknownError

    def _named(self, name: str, gpus: int) -> Any:
        if (name, gpus) not in self._known:
            self._known[name, gpus] = _UnknownError  # Stops recursion if the value mentions the name.
            self._known[name, gpus] = self._value(self._values[name], gpus)
        if self._known[name, gpus] is _UnknownError:
            raise _UnknownError
        return self._known[name, gpus]

    def _called(self, name: str, arguments: list[ast.expr], gpus: int) -> Any:
        if name.endswith("cuda.is_available"):
            return gpus > 0
        if name.endswith("cuda.device_count"):
            return gpus
        if name == "torch.device" and arguments:
            return self._value(arguments[0], gpus)
        if name == "len" and [dotted_name(one) for one in arguments] in (["sys.argv"], ["argv"]):
            self._asks_arguments = True
            return 1
        raise _UnknownError
