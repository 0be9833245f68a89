"""Whether torch may be imported ahead of a script, which is what makes cheap repeats possible."""

import ast
import re
import sys
from functools import lru_cache

from repro.running.job import Job
from repro.running.neighbours import local_sources

# Torch reads its settings from the environment when it is imported, and a fork is too late for that.
_TOUCHES_ENVIRONMENT = re.compile(r"\b(environ|putenv|load_dotenv)\b")
_HARMLESS_MODULES = sys.stdlib_module_names | {"numpy", "pytest"}


def may_preload(job: Job) -> bool:
    if any(_TOUCHES_ENVIRONMENT.search(source) for source in local_sources(job)):
        return False
    return job.kind in ("list", "check") or _imports_torch_first(job.source)


@lru_cache(maxsize=64)
def _imports_torch_first(source: str) -> bool:
    """Some bugs lie in the order of imports, so nothing that could matter may come before torch."""
    try:
        statements = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError):
        return False
    for statement in statements:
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
