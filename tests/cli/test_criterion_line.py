"""How the terminal and report.md state a criterion."""

from dataclasses import replace

import pytest
from support.documents import bisect_result, build, run_result

from repro.model.recipe import Recipe
from repro.model.results import RunRow, Statement
from repro.render.markdown.reports import bisect_report, run_report
from repro.render.terminal.bisect import show_bisection
from repro.render.terminal.console import make_console
from repro.render.terminal.run import show_run

CRITERION = Statement(kind="match", text="prints [b]a|b\x1b\n<i>")


def script_row(target, criterion):
    return RunRow(**build("2.0.0"), target=target, verdict="bad", detail="wrong", criterion=criterion)


@pytest.mark.parametrize(
    ("make", "show", "report"),
    [
        (lambda stated: replace(bisect_result("GB"), criterion=stated), show_bisection, bisect_report),
        (lambda stated: run_result(script_row("a.py", stated)), show_run, run_report),
    ],
    ids=["bisect", "run"],
)
def test_it_is_one_inert_line_and_only_where_there_is_one(capsys, make, show, report):
    show(make_console(), make(None))
    assert "Criterion" not in capsys.readouterr().out + report(make(None), Recipe("repro"))

    show(make_console(), make(CRITERION))
    assert r"Criterion: a run is bad if it prints [b]a|b\x1b <i>." in capsys.readouterr().out.split("\n")
    lines = report(make(CRITERION), Recipe("repro")).split("\n")
    assert r"Criterion: a run is bad if it prints \[b\]a\|b\\x1b \<i\>." in lines


def test_a_nul_in_the_evidence_is_spelt_out(capsys):
    result = run_result(replace(script_row("a.py", None), detail="x\0y", error="x\0y", output="a\0b"))
    show_run(make_console(), result)
    for shown in (capsys.readouterr().out, run_report(result, Recipe("repro"))):
        assert "\0" not in shown and "x00y" in shown


def test_a_matrix_states_it_for_each_target(capsys):
    result = run_result(script_row("a.py", CRITERION), script_row("b.py", None))
    show_run(make_console(), result)
    assert capsys.readouterr().out.splitlines()[-2:] == [
        r"a.py on 2.0.0: wrong (a run is bad if it prints [b]a|b\x1b <i>)",
        "b.py on 2.0.0: wrong",
    ]
    assert {
        "| target | 2.0.0 | failure | a run is bad if it |",
        r"| `a.py` | **bad** | `wrong` | `prints [b]a\|b\x1b`<br>`<i>` |",
        "| `b.py` | **bad** | `wrong` |  |",
    } <= set(run_report(result, Recipe("repro")).split("\n"))
