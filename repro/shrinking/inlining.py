"""Proposes edits that shrink a script by inlining its functions and its model classes."""

import ast
from collections.abc import Iterator
from copy import deepcopy

from repro.shrinking.edits import Edit, apply, assignment, copy_of, replacing, uses
from repro.shrinking.statements import walk


def inline_functions(tree: ast.Module) -> Iterator[Edit]:
    """Yields edits that replace a function's only call with its body."""
    for function in walk(tree):
        if not isinstance(function, ast.FunctionDef) or len(names := uses(tree, function.name)) != 1:
            continue
        body, result = _body_and_result(function)
        inside = (node for statement in body for node in ast.walk(statement))
        if any(isinstance(node, ast.Return | ast.Yield | ast.Global) for node in inside):
            continue
        for caller in walk(tree):
            call = caller.iter if isinstance(caller, ast.For) else getattr(caller, "value", None)
            if isinstance(call, ast.Call) and call.func is names[0] and caller not in walk(function):
                ending = _ending(caller, result, function.body[-1])
                yield replacing(tree, {function: [], caller: [*_parameters(function, call), *body, *ending]})


def open_models(tree: ast.Module) -> Iterator[Edit]:
    """Yields edits that remove a model's class.

    The model is replaced either by one of its layers, or by plain variables and functions.
    """
    classes = {node.name: node for node in walk(tree) if isinstance(node, ast.ClassDef)}
    for node in walk(tree):
        match node:
            case ast.Assign([ast.Name(variable)], ast.Call(ast.Name(name)) as call) if name in classes:
                model = classes[name]
                for layer in (inner.value for inner in ast.walk(model) if isinstance(inner, ast.Assign)):
                    yield replacing(tree, {model: [], call: copy_of(layer)})
                yield _flattened(tree, model, node, call, variable)


def _flattened(tree: ast.Module, model: ast.ClassDef, made: ast.stmt, call: ast.Call, variable: str) -> Edit:
    """Returns an edit that turns a model's layers into variables and its methods into functions."""
    copy = deepcopy(model)
    layers = {node.attr for node in _attributes(copy, "self") if isinstance(node.ctx, ast.Store)}
    apply(replacing(copy, _as_variables(copy, "self")))
    body: list[ast.stmt] = []
    for method in (node for node in copy.body if isinstance(node, ast.FunctionDef)):
        method.args.args = method.args.args[1:]
        if method.name == "__init__":
            body += [*_parameters(method, call), *(line for line in method.body if not uses(line, "super"))]
        else:
            body.append(method)

    changes = _as_variables(tree, variable)
    changes[model], changes[made] = [], body
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name(name)) if name == variable:
                changes[node.func] = ast.Name("forward", ast.Load())
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "eval"))) if name == variable:
                calls = (ast.parse(f"{layer}.eval()").body[0] for layer in sorted(layers))
                changes[node] = [ast.copy_location(statement, node) for statement in calls]
    return replacing(tree, changes)


def _as_variables(tree: ast.AST, owner: str) -> dict[ast.AST, ast.AST | list[ast.stmt]]:
    return {node: ast.Name(node.attr, node.ctx) for node in _attributes(tree, owner)}


def _attributes(tree: ast.AST, variable: str) -> list[ast.Attribute]:
    owners = uses(tree, variable)
    return [node for node in ast.walk(tree) if isinstance(node, ast.Attribute) and node.value in owners]


def _body_and_result(function: ast.FunctionDef) -> tuple[list[ast.stmt], ast.expr | None]:
    match function.body[-1]:
        case ast.Return(value) | ast.Expr(ast.Yield(value)):
            return function.body[:-1], value
    return function.body, None


def _parameters(function: ast.FunctionDef, call: ast.Call) -> Iterator[ast.stmt]:
    names = [parameter.arg for parameter in function.args.args]
    values = dict(zip(reversed(names), reversed(function.args.defaults), strict=False))
    values.update(zip(names, call.args, strict=False))
    values.update((keyword.arg, keyword.value) for keyword in call.keywords if keyword.arg)
    for name, value in values.items():
        if uses(function, name) and not (isinstance(value, ast.Name) and value.id == name):
            yield assignment(ast.Name(name, ast.Store()), value, function)


def _ending(caller: ast.stmt, result: ast.expr | None, origin: ast.stmt) -> list[ast.stmt]:
    """Returns the statements that use an inlined function's result, such as `y = result` for `y = f(x)`."""
    if result is None:
        return []
    if isinstance(caller, ast.For):
        return [assignment(caller.target, result, origin), *caller.body]
    if isinstance(caller, ast.Assign):
        return [assignment(caller.targets[0], result, origin)]
    return [ast.copy_location(ast.Expr(result), origin)]
