"""Reads from a target's source what affects how it is run, such as whether it uses a GPU or times itself."""

import ast
import re
import sys
from dataclasses import replace

from repro.model.traits import Traits
from repro.targets.model import Command, Reproducer, Target
from repro.targets.modules import local_modules
from repro.targets.stops import guards_in, last_input
from repro.targets.syntax import parse
from repro.targets.tests import Function, is_check, tests_in

# Repeat runs are forked after `import torch`, which reads its environment variables. A script that sets them
# must start afresh instead.
_TOUCHES_ENVIRONMENT = re.compile(r"\b(environ|putenv|load_dotenv)\b")
_MEASURES_TIME = re.compile(r"\b(timeit|perf_counter\w*|time\(\)|monotonic|elapsed_time|benchmark\.Timer)")
_COMPILES = re.compile(r"(?<!\bre)\.compile\b")
_HARMLESS_MODULES = sys.stdlib_module_names | {"numpy", "pytest"}


def traits_of(target: Target) -> Traits:
    if not isinstance(target, Command):
        return _read_from_source(target)
    if target.kind == "suite" or not target.source:
        return Traits(mentions_gpu=True, asserts=True)
    traits = _read_from_source(target)
    # A module's parent packages are imported before the module.
    packages = (
        target.path.parents[: target.arguments[0].count(".") + 1]
        if target.kind == "module" and target.path
        else ()
    )
    starts = (folder / "__init__.py" for folder in packages)
    return replace(
        traits,
        may_fork=traits.may_fork and not any(file.is_file() and file.stat().st_size for file in starts),
        guards=tuple(guard for guard in traits.guards if guard.gpus is not None),
    )


def _read_from_source(target: Target) -> Traits:
    source, is_reproducer = target.source, isinstance(target, Reproducer)
    is_test = target.kind == "pytest"
    modules = local_modules(target.path, source, is_test=is_test) if target.path else {}
    everything = "\n".join([source, *(text for texts in modules.values() for text in texts)])
    tree = parse(source) or ast.Module([], [])
    claims = target.claims.offered if target.claims else ()
    return Traits(
        may_fork=(is_reproducer or _imports_torch_first(tree))
        and not _TOUCHES_ENVIRONMENT.search(everything),
        # A reproducer gets its device as an argument, so `cuda` in its source means nothing.
        mentions_gpu=not is_reproducer and bool(re.search(r"\bcuda\b", everything)),
        compiles=bool(_COMPILES.search(everything)),
        draws_unseeded=bool(re.search(r"\bu?random\b", source)) and "seed(" not in source,
        times_itself=bool(_MEASURES_TIME.search(source)),
        asserts=is_reproducer or is_test or any(map(is_check, ast.walk(tree))),
        counts_errors=is_reproducer,
        guards=() if is_reproducer else guards_in(tree, _tests_to_run(tree, target.test) if is_test else []),
        last_input=last_input(tree),
        shows_output=any(shown.lines for claim in claims for shown in claim.shown),
    )


def _tests_to_run(tree: ast.Module, test: str | None) -> list[Function]:
    tests, names = tests_in(tree), (test or "").partition("[")[0].split("::")
    if not test:
        return [function for functions in tests.values() for function in functions]
    return [one for one in tests.get(names[0], []) if len(names) == 1 or one.name == names[-1]]


def _imports_torch_first(tree: ast.Module) -> bool:
    """Whether the script imports torch before anything but the standard library, NumPy and pytest.

    If not, repro must not import torch ahead of it, since some bugs depend on the order of imports.
    """
    for statement in tree.body:
        if isinstance(statement, ast.Import):
            modules = [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            modules = [statement.module or ""]
        elif isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
            continue
        else:
            return False
        for package in (module.partition(".")[0] for module in modules):
            if package not in _HARMLESS_MODULES:
                return package == "torch"
    return False
