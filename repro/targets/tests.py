"""Recognises files that define tests but do not call them, and so must be run with pytest."""

import ast
from fnmatch import fnmatch

from repro.targets.syntax import dotted_name, parse

Function = ast.FunctionDef | ast.AsyncFunctionDef
_RUNNERS = {"run_tests", "TextTestRunner", "globals", "locals", "vars", "getmembers"}


def is_test_file(source: str, file_name: str) -> bool:
    """Whether the file is meant for pytest, so that as a script it would pass without testing anything."""
    tree = parse(source) if "test" in source else None
    if tree is None or not (tests := tests_in(tree)) or _runs_any(tree, tests):
        return False
    if is_named_as_tests(file_name):
        return not any(map(_has_check, filter(_is_not_definition, tree.body))) or not any(
            map(is_main_guard, tree.body)
        )
    # A training script may well have a `test(model, loader)` that it does not call today.
    functions = [function for found in tests.values() for function in found]
    meant = (
        "pytest" in source or any(map(_has_check, functions)) or any(map(_runs_without_arguments, functions))
    )
    works = any(_is_not_definition(statement) and _does_work(statement, tree) for statement in tree.body)
    return meant and not works


def is_named_as_tests(file_name: str) -> bool:
    return is_found_by_pytest(file_name) or any(fnmatch(file_name, one) for one in ("test*.py", "*_tests.py"))


def is_found_by_pytest(file_name: str) -> bool:
    return fnmatch(file_name, "test_*.py") or fnmatch(file_name, "*_test.py")


def calls_pytest(source: str) -> bool:
    tree = parse(source) if "pytest" in source else None
    return tree is not None and "pytest.main" in _called(tree)


def tests_in(tree: ast.Module) -> dict[str, list[Function]]:
    """Returns the test functions, grouped by the name of their top-level function or class."""
    tests: dict[str, list[Function]] = {}
    for node in tree.body:
        if isinstance(node, Function):
            tests[node.name] = _tests_among([node])
        elif isinstance(node, ast.ClassDef):
            bases = [dotted_name(base) for base in node.bases]
            if node.name.startswith("Test") or any("Test" in base for base in bases):
                tests[node.name] = _tests_among(node.body)
    return {name: functions for name, functions in tests.items() if functions}


def is_check(node: ast.AST) -> bool:
    """Whether the node can fail a script on purpose: an assertion, `raise`, `exit()` or `gradcheck()`."""
    if isinstance(node, ast.Call):
        name = dotted_name(node.func).rpartition(".")[2]
        return name.startswith("assert") or name in ("exit", "gradcheck")
    return isinstance(node, ast.Assert | ast.Raise)


def is_main_guard(node: ast.stmt) -> bool:
    match node:
        case ast.If(ast.Compare(left, [ast.Eq()], [right])):
            return "__name__" in (dotted_name(left), dotted_name(right))
    return False


def _tests_among(body: list[ast.stmt]) -> list[Function]:
    return [node for node in body if isinstance(node, Function) and node.name.startswith("test")]


def _runs_any(tree: ast.Module, tests: dict[str, list[Function]]) -> bool:
    bases = {base for node in tree.body if isinstance(node, ast.ClassDef) for base in node.bases}
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node not in bases}
    # A call of `main` may be unittest's or pytest's runner, unless the file defines `main` itself.
    runners = _RUNNERS | ({"main"} - _defined(tree))
    called = _called(tree)
    has_runner = any(name.rpartition(".")[2] in runners or name.endswith(".main") for name in called)
    return has_runner or not used.isdisjoint(tests)


def _is_not_definition(statement: ast.stmt) -> bool:
    return not isinstance(statement, Function | ast.ClassDef)


def _does_work(statement: ast.stmt, tree: ast.Module) -> bool:
    """Whether a top-level statement does more than set up for tests."""
    calls_own = isinstance(statement, ast.Expr) and not _called(statement).isdisjoint(_defined(tree))
    loops = isinstance(statement, ast.For | ast.While)
    return calls_own or loops or is_main_guard(statement) or _has_check(statement)


def _has_check(node: ast.AST) -> bool:
    return any(map(is_check, ast.walk(node)))


def _runs_without_arguments(function: Function) -> bool:
    return function.name != "test" and all(argument.arg == "self" for argument in function.args.args)


def _called(node: ast.AST) -> set[str]:
    return {dotted_name(call.func) for call in ast.walk(node) if isinstance(call, ast.Call)}


def _defined(tree: ast.Module) -> set[str]:
    return {node.name for node in tree.body if isinstance(node, Function)}
