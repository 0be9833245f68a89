"""Files and folders of tests, as targets with a result for each test."""

import ast
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from repro.targets.command import suite_command
from repro.targets.model import Command, Script
from repro.targets.syntax import parse
from repro.targets.tests import is_main_guard, is_named_as_tests, tests_in

MOST_FOLDERS_SEARCHED = 2000

_MARKS_OF_A_SUITE = ("conftest.py", "__init__.py", "pytest.ini", "pyproject.toml", "setup.py")
_NOT_SEARCHED = ("node_modules", "site-packages", "__pycache__")


def as_suite(script: Script) -> Script:
    """A whole file of tests becomes a suite. Anything else stays as it is."""
    if script.path is None or script.test or script.claims or isinstance(script, Command):
        return script
    if script.kind != "pytest" and not _only_runs_its_tests(script.source, script.path.name):
        return script
    suite = suite_command(script.name, [os.path.relpath(script.path)])
    return replace(
        suite, source=script.source, path=script.path, requirements=script.requirements, python=script.python
    )


def folder_suite(reference: str) -> Command:
    return replace(
        suite_command(reference, [os.path.relpath(reference)]), tests_folder=Path(reference).resolve()
    )


def holds_tests(folder: Path) -> bool:
    return any(map(is_named_as_tests, _file_names(folder)))


def is_suite(folder: Path) -> bool:
    """As against a backlog, in which a few of the scripts may happen to be tests."""
    marked = any(os.path.exists(folder / mark) for mark in _MARKS_OF_A_SUITE)
    return (marked or folder.resolve().name in ("test", "tests", "testing")) and holds_tests(folder)


def _only_runs_its_tests(source: str, file_name: str) -> bool:
    """The usual unittest file, which ends by calling its runner if it is the main program."""
    tree = parse(source) if is_named_as_tests(file_name) else None
    if tree is None or not tests_in(tree):
        return False
    return any(
        re.search(r"\.main\(|run_tests\(", ast.unparse(one)) for one in filter(is_main_guard, tree.body)
    )


def _file_names(folder: Path) -> Iterator[str]:
    for _, folders, files in islice(os.walk(folder), MOST_FOLDERS_SEARCHED):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _NOT_SEARCHED]
        yield from files
