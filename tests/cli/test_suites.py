"""Test suites, from the command line."""

from xml.etree import ElementTree

import pytest
from support.builds import snapshot

from repro.model.results import RunResult, RunRow
from repro.render.matrix import Matrix, hidden_line
from repro.targets.load import expand, load_target_or_suite

TESTS = """
import pytest, torch
def test_answer(): assert torch.answer() == 42, "<b> \\x1b[2J &"
def test_version(): assert torch.__version__
@pytest.mark.skip("no GPU")
def test_gpu(): pass
"""
UNITTEST = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): pass\n"
MAIN = "if __name__ == '__main__':\n    unittest.main()"


def test_a_matrix_for_ci_and_a_bisection(tester):
    tester.write("tests/test_it.py", TESTS)
    before = snapshot(tester.folder / "tests")
    options = ("--torch", "2.0.0,2.1.0,2.2.0", "--junit", "ci/results.xml", "--fail-on-bad")
    shown = tester.run("run", "tests", *options, status=1).stdout.splitlines()
    assert [line.split() for line in shown[1:3]] == [
        ["tests/test_it.py"],
        ["test_answer", "untestable", "good", "bad"],
    ]
    assert shown[-2:] == [
        "Builds that pass everything (3 tests): none.",
        "Apart from 1 that every build skips: 2.1.0.",
    ]
    suites = ElementTree.parse(tester.folder / "ci/results.xml").getroot()
    counts = [[suite.get(name) for name in ("tests", "failures", "errors", "skipped")] for suite in suites]
    assert counts == [["3", "0", "1", "1"], ["3", "0", "0", "1"], ["3", "1", "0", "1"]]
    assert "<b> \\x1b[2J &" in suites.find(".//failure").get("message")

    tester.run("run", "--torch", "2.1.0", "--fail-on-bad", "--", "pytest", "-k", "answer or gpu")
    tester.run("run", "tests", "--torch", "2.0.0,2.1.0", "--fail-on-bad", status=3)
    tester.run("run", "tests", "--torch", "2.2.0", "--match", "another bug", "--fail-on-bad", status=3)

    answer = tester.run(
        "bisect", "tests/test_it.py", "--from", "2.1.1", "--to", "2.2.0", "--out", "out"
    ).stdout
    assert answer.startswith("Of 3 tests, 1 broke between 2.1.1 and 2.2.0; 1 could not be judged.")
    assert answer.endswith("repro exec 2.2.0 -- pytest tests/test_it.py::test_answer\n")
    assert "test_answer" in (tester.folder / "out/report.md").read_text()
    assert snapshot(tester.folder / "tests") == before


@pytest.mark.parametrize(
    ("files", "kinds"),
    [
        ({"tests/test_a.py": UNITTEST, "tests/helpers.py": "x = 1"}, ["suite"]),
        ({"checks/conftest.py": "", "checks/deep/a_test.py": UNITTEST}, ["suite"]),
        ({"tests/sum_tests.py": UNITTEST + MAIN, "tests/samples.py": "x = 1"}, ["suite"]),
        ({"tests/run_tests.py": "x = 1", "tests/bug.py": "x = 1"}, ["script", "script"]),
        ({"backlog/sum_tests.py": UNITTEST + MAIN}, ["suite"]),
        ({"backlog/bug.py": "x = 1", "backlog/test_a.py": UNITTEST}, ["script", "suite"]),
        ({"backlog/test_a.py": UNITTEST + MAIN}, ["suite"]),
        ({"backlog/test_a.py": "def test_a(): assert 1\ntest_a()"}, ["script"]),
    ],
)
def test_a_suite_is_told_from_a_backlog(tmp_path, files, kinds):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert [load_target_or_suite(one).kind for one in expand([str(next(tmp_path.iterdir()))])] == kinds


def test_pytest_is_given_the_files_that_it_would_not_find(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tests").mkdir()
    for name, text in {"sum_tests.py": UNITTEST, "run_tests.py": "x = 1"}.items():
        (tmp_path / "tests" / name).write_text(text)
    assert load_target_or_suite("tests").arguments == ("tests/sum_tests.py",)
    (tmp_path / "tests/test_a.py").write_text(UNITTEST)
    assert load_target_or_suite("tests").arguments == ("tests",)


def test_a_large_table_shows_a_few_of_each_kind():
    def row(test, verdict):
        return RunRow(
            id="a",
            version="2",
            label="2",
            source="pypi",
            target=test,
            verdict=verdict,
            detail="",
            suite="tests",
        )

    rows = [
        row(f"a.py::{verdict}_{n}", verdict)
        for verdict, count in (("good", 30), ("untestable", 9), ("bad", 1))
        for n in range(count)
    ]
    matrix = Matrix.of(RunResult(results=tuple(rows), machine=None))
    assert [test[6:] for test in matrix.worth_showing().rows] == [
        *(f"untestable_{n}" for n in range(3)),
        "bad_0",
    ]
    assert "30 tests that passed" in hidden_line(matrix) and "6 tests with the same" in hidden_line(matrix)
