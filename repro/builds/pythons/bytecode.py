"""Writes the `.pyc` files for the modules that the code under test imported.

That code is not allowed to write them itself, since later runs would execute whatever it put in them.
"""

import json
import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from repro.builds.cache.layout import Layout
from repro.builds.cache.location import cache_root
from repro.builds.model import Environment
from repro.builds.pythons.smoke import SCRIPT, isolated

_TIMEOUT_SECONDS = 120


def write_bytecode(environment: Environment, claimed: Sequence[str]) -> None:
    """Compiles the source files that a run claims to have imported.

    The list is untrusted, so only the environment's own files are compiled, and none is run.
    """
    cache = cache_root()
    ours = [os.path.join(root, "") for root in environment.roots if root.is_relative_to(cache)]
    paths = (os.path.normpath(path) for path in claimed if isinstance(path, str))
    files = [path for path in paths if path.endswith(".py") and path.startswith(tuple(ours))]
    if not (files and environment.managed):
        return
    command: list[str | Path] = [environment.interpreter, "-IS", SCRIPT, Layout(cache).bytecode, "compile"]
    with suppress(OSError, subprocess.TimeoutExpired):
        listed, variables = json.dumps(files).encode(), isolated(environment.variables)
        subprocess.run(command, input=listed, env=variables, capture_output=True, timeout=_TIMEOUT_SECONDS)
