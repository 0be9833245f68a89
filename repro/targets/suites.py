"""Loads a file or folder of tests as a suite, which pytest runs with a separate result for each test."""

import ast
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from repro.errors import UsageError
from repro.targets.command import suite_command
from repro.targets.model import Command, Script
from repro.targets.syntax import parse
from repro.targets.tests import is_found_by_pytest, is_main_guard, is_named_as_tests, is_test_file, tests_in
from repro.text import read_text

MOST_FOLDERS_SEARCHED = 2000

_MARKS_OF_A_SUITE = ("conftest.py", "__init__.py", "pytest.ini", "pyproject.toml", "setup.py")
_NOT_SEARCHED = ("node_modules", "site-packages", "__pycache__")


def as_suite(script: Script) -> Script:
    """Returns a suite if the script is a whole file of tests, and otherwise the script unchanged."""
    if script.path is None or script.test or script.claims or isinstance(script, Command):
        return script
    if script.kind != "pytest" and not _only_runs_its_tests(script.source, script.path.name):
        return script
    suite = suite_command(script.name, [os.path.relpath(script.path)])
    return replace(
        suite, source=script.source, path=script.path, requirements=script.requirements, python=script.python
    )


def folder_suite(reference: str) -> Command:
    paths = [os.path.relpath(path) for path in _to_collect(Path(reference))]
    return replace(suite_command(reference, paths), tests_folder=Path(reference).resolve())


def holds_tests(folder: Path) -> bool:
    return bool(_to_collect(folder))


def is_suite(folder: Path) -> bool:
    """Whether the folder is a test suite, rather than a pile of bug scripts of which a few are tests."""
    marked = any(os.path.exists(folder / mark) for mark in _MARKS_OF_A_SUITE)
    return (marked or folder.resolve().name in ("test", "tests", "testing")) and holds_tests(folder)


def _only_runs_its_tests(source: str, file_name: str) -> bool:
    """Whether this is a test file whose `__main__` block starts a test runner, such as `unittest.main()`."""
    tree = parse(source) if is_named_as_tests(file_name) else None
    if tree is None or not tests_in(tree):
        return False
    return any(
        re.search(r"\.main\(|run_tests\(", ast.unparse(one)) for one in filter(is_main_guard, tree.body)
    )


def _to_collect(folder: Path) -> list[Path]:
    """Returns the paths to give pytest: the folder itself, if pytest would find tests in it.

    Otherwise, the test files that pytest runs only when they are named, such as `tests.py`.
    """
    others = []
    for file in _files(folder):
        if is_found_by_pytest(file.name):
            return [folder]
        others += [file] if is_named_as_tests(file.name) else []
    return sorted(filter(_defines_tests, others))


def _defines_tests(file: Path) -> bool:
    try:
        source = read_text(file)
    except UsageError:
        return False
    return is_test_file(source, file.name) or _only_runs_its_tests(source, file.name)


def _files(folder: Path) -> Iterator[Path]:
    for parent, folders, files in islice(os.walk(folder), MOST_FOLDERS_SEARCHED):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _NOT_SEARCHED]
        yield from (Path(parent, name) for name in files if name.endswith(".py"))
