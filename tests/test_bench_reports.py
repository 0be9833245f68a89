"""The rule that scores an answer to a report."""

import runpy
from pathlib import Path

import pytest
from support.simulation import BUG, MISSING, PASS, bisect, history, prints

score = runpy.run_path(str(Path(__file__).parents[1] / "scripts/bench_reports.py"))["score"]

INTRODUCED = {"kind": "introduced", "before": "1.4.0", "after": "1.5.0"}
FIXED = {"kind": "fixed", "before": "1.13.1", "after": "2.0.0"}


@pytest.mark.parametrize(
    ("periods", "result"),
    [
        ({"1.0.0": PASS, "1.5.0": BUG, "2.0.0": PASS}, "right"),
        ({"1.0.0": MISSING, "1.8.0": BUG, "2.0.0": PASS}, "cannot tell"),
        ({"1.0.0": PASS, "1.5.0": BUG, "1.12.0": MISSING, "2.0.0": PASS}, "cannot tell"),
        ({"1.0.0": MISSING}, "cannot tell"),
        ({"1.0.0": prints(1), "1.5.0": prints(2), "2.0.0": prints(1)}, "cannot tell"),
        ({"1.0.0": BUG, "2.0.0": PASS}, "wrong"),
        ({"1.0.0": PASS, "1.5.0": BUG, "2.1.0": PASS}, "wrong"),
        ({"1.0.0": PASS, "1.5.0": BUG, "2.0.0": PASS, "2.9.0": BUG}, "wrong"),
        ({"1.0.0": PASS}, "wrong"),
        ({"1.0.0": MISSING, "2.0.0": BUG}, "wrong"),
    ],
)
def test_only_what_is_said_with_confidence_can_be_wrong(periods, result):
    answer = bisect(history(*periods.items()), "print(torch.answer())")
    assert score(answer, {"status": "changed", "changes": [INTRODUCED, FIXED]}) == result


def test_an_optional_change_may_be_given_or_not():
    truth = {"status": "changed", "changes": [FIXED], "may": [INTRODUCED]}
    for first in (PASS, BUG):
        assert score(bisect(history(("1.0.0", first), ("1.5.0", BUG), ("2.0.0", PASS))), truth) == "right"
