"""Each test of a suite gets its own outcome, whatever the others do."""

from textwrap import dedent

import pytest

from repro.model.suite import WHOLE, SuiteRun
from repro.model.suite import tests_in as named_in
from repro.running.job import Job, Limits
from repro.running.repeats import run_suite

TESTS = """
    import ctypes, os, time, unittest, pytest, torch
    def test_passes(): print("hello")
    def test_crashes(): ctypes.string_at(0)
    @pytest.mark.parametrize("n", [1, 2])
    def test_some(n): assert n == 1
    def test_exits(): os._exit(0)
    def test_hangs(): time.sleep(60)
    @pytest.mark.skip("later")
    def test_skipped(): pass
    @pytest.mark.xfail
    def test_known(): assert False
    @pytest.mark.xfail(strict=True)
    def test_surprise(): pass
    @pytest.fixture
    def leaky():
        yield
        raise OSError("left open")
    def test_teardown(leaky): pass
    class Old(unittest.TestCase):
        def test_it(self): self.assertEqual(1, 2)
"""


@pytest.fixture
def ran(session, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def ran(files, *arguments, timeout=60, **details):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(dedent(text).lstrip())
        job = Job("suite", "", folder=tmp_path, arguments=arguments, limits=Limits(timeout), **details)
        return run_suite(session, job)

    return ran


def test_every_test_gets_its_turn(ran):
    files = {
        "pytest.ini": "[pytest]\naddopts = -x",
        "tests/test_a.py": TESTS,
        "tests/test_b.py": "from torch import later",
        "tests/test_c.py": "import os; os.abort()",
        "tests/test_d.py": "import pytest; pytest.importorskip('absent')",
    }
    run = ran(files, "tests", timeout=5)
    outcomes = {
        test.test.removeprefix("tests/test_").removeprefix("a.py::"): (test.outcome, test.name)
        for test in run.tests
    }
    assert run.passed and outcomes == {
        "test_passes": ("passed", ""),
        "test_crashes": ("signal", "SIGSEGV"),
        "test_some[1]": ("passed", ""),
        "test_some[2]": ("exception", "AssertionError"),
        "test_exits": ("exit", "0"),
        "test_hangs": ("timeout", ""),
        "test_skipped": ("skipped", ""),
        "test_known": ("skipped", ""),
        "test_surprise": ("exception", "Failed"),
        "test_teardown": ("exception", "OSError"),
        "Old::test_it": ("exception", "AssertionError"),
        "b.py": ("exception", "ImportError"),
        "c.py": ("signal", "SIGABRT"),
        "d.py": ("skipped", ""),
    }
    suite = SuiteRun(run)
    assert suite.outcome("tests/test_a.py::test_some[2]").place == "tests/test_a.py:5"
    assert suite.outcome("tests/test_a.py::test_passes").stdout == "hello\n"
    assert suite.outcome("tests/test_b.py::Later::test_it[a::b]").name == "ImportError"


@pytest.mark.parametrize(
    ("files", "arguments", "headline"),
    [
        ({"conftest.py": "import torch\ntorch.later"}, (), "no attribute 'later' (conftest.py:2)"),
        ({}, ("--cov",), "unrecognized arguments: --cov"),
        ({}, ("-k", "nothing"), "no test was found"),
    ],
)
def test_what_stops_pytest_stops_every_test(ran, files, arguments, headline):
    run = ran({"test_a.py": "def test_it(): pass", **files}, *arguments)
    assert headline in SuiteRun(run).outcome("test_a.py::test_it").headline


def test_a_repeat_runs_only_the_files_that_asked(ran):
    files = dict.fromkeys(["test_a.py", "test_b.py"], "def test_it(): pass")
    assert list(outcomes_in(ran(files, only_files=("test_b.py",)))) == ["test_b.py::test_it"]


def outcomes_in(run):
    return {test: SuiteRun(run).outcome(test).outcome for test in named_in([SuiteRun(run)])}


def test_files_outside_pytest_s_root_keep_their_own_tests(ran):
    files = {"a/test_one.py": "def test_x(): assert False", "b/test_two.py": "def test_x(): pass"}
    run = ran({"cfg/pytest.ini": "[pytest]", **files}, "-c", "cfg/pytest.ini", *files)
    assert outcomes_in(run) == {"a/test_one.py::test_x": "exception", "b/test_two.py::test_x": "passed"}


def test_an_address_in_an_id_does_not_make_it_another_test_after_a_crash(ran):
    code = """
        import os, pytest
        @pytest.mark.parametrize("one", [[1], []], ids=lambda one: f"<list at {hex(id(one))}>")
        def test_it(one): one and os._exit(1)
    """
    assert outcomes_in(ran({"test_a.py": code})) == {
        "test_a.py::test_it[<list at *>]": "exit",
        "test_a.py::test_it[<list at *>] #2": "passed",
    }


def test_what_pytest_fails_is_never_a_skip(ran):
    files = {
        "test_a.py": "import pytest; pytest.skip('not allowed here')",
        "test_b.py": """
            import argparse
            def test_it():
                parser = argparse.ArgumentParser()
                parser.add_argument("file")
                parser.parse_args([])
        """,
    }
    assert outcomes_in(ran(files)) == {"test_a.py": "exception", "test_b.py::test_it": "exception"}


@pytest.mark.parametrize("before_pytest_9", [False, True])
def test_a_skipped_subtest_does_not_hide_the_others(ran, before_pytest_9):
    code = """
        import unittest
        class T(unittest.TestCase):
            def each(self, *values):
                for value in values:
                    with self.subTest(value):
                        self.skipTest("no GPU") if value is None else self.assertTrue(value)
            def test_fails(self): self.each(None, None, False, True)
            def test_passes(self): self.each(None, True)
            def test_skips(self): self.each(None)
    """
    older = "from _pytest.unittest import TestCaseFunction as Case\ndel Case.addSubTest, Case.failfast"
    run = ran({"test_a.py": code, "conftest.py": older * before_pytest_9})
    assert list(outcomes_in(run).values()) == ["exception", "passed", "skipped"]


@pytest.mark.parametrize(
    "hook",
    [
        "def pytest_sessionfinish(session): session.exitstatus = 1",
        "def pytest_sessionfinish(): import os; os.abort()",
    ],
)
def test_a_failure_of_no_one_test_has_a_result_of_its_own(ran, hook):
    run = ran({"test_a.py": "def test_it(): pass", "conftest.py": hook})
    outcomes = outcomes_in(run)
    assert outcomes.pop(WHOLE) in ("exit", "signal") and outcomes == {"test_a.py::test_it": "passed"}
