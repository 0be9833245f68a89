"""A case: written from a report, corrected by hand, or written from nothing."""

from dataclasses import replace
from pathlib import Path

import pytest
from support.simulation import PASS, bisect, changes, error, history, prints

from repro.commands.cases import with_claim
from repro.errors import UsageError
from repro.model.observation import Observation
from repro.targets.case import case_text
from repro.targets.load import load_target
from repro.targets.report import read_report
from repro.targets.report.threads import split_posts

REPORTS = sorted(
    path for path in (Path(__file__).parents[1] / "cases/reports").glob("*.md") if path.stem != "no_code"
)
CODE = "import torch\nprint(torch.answer())\n"
FIXED = [("fixed", "1.13.1", "2.0.0")]
CRASH = Observation("signal", "SIGSEGV", line=2, top_line=2)
REFUSAL = error("RuntimeError", "the shape is invalid for this input")


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "case.py").write_text(text)
        return load_target(str(tmp_path / "case.py"))

    return load


def by_hand(claim, top="schema = 1", code=CODE):
    lines = ["[tool.repro]", *top.split("\n"), "[[tool.repro.claims]]", *claim.split("\n")]
    return "# /// script\n" + "".join(f"# {line}\n" for line in lines) + f"# ///\n{code}"


def in_any_order(script):
    claims = script.claims.offered
    return [
        replace(
            claim, shown=frozenset(replace(one, blamed=None) if one.expected else one for one in claim.shown)
        )
        for claim in claims
    ]


@pytest.mark.parametrize("path", REPORTS, ids=lambda path: path.stem)
def test_a_case_holds_all_that_was_read(load, path):
    report = load_target(str(path))
    case = load(case_text(report))
    assert (case.source, case.untrusted, case.path) == (report.source, True, None)
    assert (case.version_hint, case.claims.worked_on) == (report.version_hint, report.claims.worked_on)
    assert in_any_order(case) == in_any_order(report)


def test_a_reports_text_cannot_end_the_header_or_make_its_case_trusted(load):
    header = by_hand('kind = "crash"', "schema = 1\nuntrusted = false")
    report = read_report(
        f'```python\n{header}```\nI get:\n```\n1.5 """\n///\n# ///\n\\ \x1b 2.5\n```', "r.md"
    )
    case = load(case_text(report))
    assert case.untrusted and in_any_order(case) == in_any_order(report)


def test_a_strangers_case_installs_nothing_and_is_never_a_reproducer(load):
    text = by_hand('kind = "crash"', "schema = 1\nuntrusted = true", "CHECKS = {}\n")
    case = load(text.replace("# [tool.repro]", '# dependencies = ["einops"]\n# [tool.repro]'))
    assert (case.untrusted, case.requirements, case.packages) == (True, (), ("einops",))


def test_a_value_stays_with_its_statement_when_lines_move(load):
    report = read_report("```python\nimport torch\nprint(torch.e)\nprint(torch.pi)  # 3.0\n```", "r.md")
    case = load(case_text(report).replace("import torch\n", "import torch\nimport os\n"))
    assert [one.lines for one in case.claims.offered[0].shown] == [(4, 4)]


@pytest.mark.parametrize(
    ("claim", "before", "after"),
    [
        ('kind = "output"\nright = "tensor([42.])"', prints("tensor([41.])"), prints("tensor([42.0000])")),
        ('kind = "output"\nwrong = "all is lost"', prints("so all is lost"), prints("fine")),
        ('kind = "error"\ntext = "RuntimeError: the shape is invalid"', REFUSAL, PASS),
        (
            'kind = "warning"\ntext = "sums are slow"',
            replace(PASS, stderr="UserWarning: sums are slow"),
            PASS,
        ),
        ('kind = "crash"', CRASH, PASS),
        ('kind = "hang"', Observation("timeout", seconds=120, limit=120), PASS),
        ('kind = "no-error"', PASS, REFUSAL),
        ('kind = "disagreement"', prints("1.5\n2.5"), prints("1.5\n1.5")),
        ('kind = "assertion"', error("AssertionError", "", deliberate=True), PASS),
    ],
)
def test_each_kind_of_claim_can_be_written_by_hand(load, claim, before, after):
    result = bisect(history(("1.0.0", before), ("2.0.0", after)), load(by_hand(claim)))
    assert changes(result) == FIXED
    assert [one["state"] for one in result["claims"]] == ["confirmed"]


def test_the_users_own_claim_stands_though_no_release_meets_it(load):
    case = load(by_hand('kind = "output"\nright = "7.5"'))
    assert bisect(history(("1.0.0", prints(1.5)), ("2.0.0", prints(3.5))), case)["status"] == "always"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (by_hand('kind = "segfault"'), "Invalid enum value 'segfault'"),
        (by_hand('kind = "output"\nrigth = "1"'), "unknown field `rigth`"),
        (by_hand('kind = "output"'), "needs `wrong`, `right`, or both"),
        (by_hand('kind = "output"\nwrong = ""\nright = "1"'), "empty text"),
        (by_hand('kind = "error"'), "needs a `text`"),
        (by_hand('kind = "crash"\ntext = "x"'), "only an error or a warning"),
        (by_hand('kind = "crash"', "schema = 2"), "schema 2"),
        (by_hand("kind = crash"), "is invalid"),
    ],
)
def test_a_faulty_case_is_refused_with_the_cause(load, text, cause):
    with pytest.raises(UsageError, match=cause):
        load(text)


def test_claims_with_different_boundaries_cannot_be_told_apart_until_one_is_picked():
    report = read_report(f"It segfaults.\n```python\n{CODE}```\n```\n{REFUSAL.error}\n```", "r.md")
    world = history(("1.0.0", CRASH), ("1.8.0", PASS), ("2.0.0", REFUSAL))
    result = bisect(world, report, exhaustive=True)
    assert result["status"] == "inconclusive" and "--claim N" in result["summary"]
    assert [one["state"] for one in result["claims"]] == ["seen", "seen"]
    assert changes(bisect(world, with_claim(report, 1))) == [("fixed", "1.7.1", "1.8.0")]
    assert changes(bisect(world, with_claim(report, 2))) == [("introduced", "1.13.1", "2.0.0")]
    with pytest.raises(UsageError, match="has no claim 9"):
        with_claim(report, 9)


def test_output_on_every_release_does_not_stand_in_for_a_crash_that_none_has():
    report = read_report(f"It segfaults.\n```python\n{CODE}```\nOutput:\n```\n41\n```", "r.md")
    assert bisect(history(("1.0.0", prints(41))), report)["status"] == "inconclusive"


def test_a_script_that_we_may_have_misread_is_not_called_broken():
    lost = error("NameError", "name 'table' is not defined")
    result = bisect(history(("1.0.0", lost)), read_report(f"It is wrong.\n```python\n{CODE}```", "r.md"))
    assert "may have been misread" in result["summary"]


@pytest.mark.parametrize(
    "start", ["Second comment:", "**Comment 2**", "ada commented on Jan 3", "author:\tada"]
)
def test_a_thread_is_split_at_its_comments_but_not_within_a_block(start):
    opening = f"# Title\n\nIt is wrong.\n```\n{start}\n```\n"
    assert [post.strip() for post in split_posts(f"{opening}---\n\n{start}\n\nSame here.")] == [
        opening.strip(),
        "Same here.",
    ]


def test_the_folders_that_a_report_saves_into_are_made(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "def save(what, path): open(path, 'w')\nimport os\nsave(1, './runs/a/last.pt')"
    code += "\nif 0: save(1, '../b/x')"
    exec(read_report(f"```python\n{code}\n```", "r.md").source, {})
    assert (tmp_path / "runs/a/last.pt").exists() and not (tmp_path.parent / "b").exists()


def test_an_added_assert_overrules_what_was_read(load):
    text = case_text(read_report(f"```python\n{CODE}```\nIt prints\n```\n7\n```\n", "report.md"))
    fails = error("AssertionError", "", in_script=True, deliberate=True, stdout="7\n")
    assert all(claim.quote for claim in load(text).claims.to_check)
    case = load(f"{text}assert torch.answer() == 42\n")
    assert changes(bisect(history(("1.0.0", fails), ("2.0.0", prints("7"))), case)) == FIXED
    assert bisect(history(("1.0.0", prints("7"))), case)["status"] == "never"
