"""Intervals, the grouping of builds into curves, and the numbers in tables and CSV."""

import csv
import io

import numpy as np
import pytest
from support.documents import check, measured, row, run_result

from repro.render.curve_table import percent, sweep_table, to_csv
from repro.render.curves import build_sweep, error_rate_interval
from repro.render.release_history import releases_at_changes
from repro.render.release_tables import figures_table, history_table
from repro.targets.catalogue.expected import union


@pytest.mark.parametrize("trials", [3, 10])
@pytest.mark.parametrize(("rate", "correlation"), [(0.3, 0.2), (0.05, 0.01), (0.002, 1e-9), (0.5, 0.999)])
def test_intervals_cover_the_true_rate_however_samples_hang_together(trials, rate, correlation):
    random = np.random.default_rng(0)
    weight = 1 / correlation - 1
    counts = random.binomial(1000, random.beta(rate * weight, (1 - rate) * weight, (1500, trials)))
    intervals = [error_rate_interval([(errors, 1000) for errors in sweep]) for sweep in counts.tolist()]
    assert np.mean([low <= rate <= high for low, high in intervals]) >= 0.93


def test_trials_that_agree_get_wilsons_interval():
    assert error_rate_interval([(5, 50), (5, 50)]) == pytest.approx((0.0552, 0.1744), abs=1e-4)


def test_without_errors_a_trial_counts_as_one_sample():
    assert error_rate_interval([(0, 1000)] * 10) == pytest.approx((0, 0.2775), abs=1e-4)
    assert error_rate_interval([(1000, 1000)] * 10) == pytest.approx((0.7225, 1), abs=1e-4)


def test_one_trial_has_no_interval():
    assert error_rate_interval([(3, 1000), (0, 0)]) is None


def labels(*errors):
    rows = [row(f"1.{minor}.0", [check(10, counts)]) for minor, counts in enumerate(errors)]
    return [curve.label for curve in build_sweep(run_result(*rows)).curves]


def test_measured_errors_are_told_as_such():
    errors = [(1e-8, 2e-8), (3e-8, 0.029), (9e-8, 0.031)]
    rows = [
        row(f"1.{n}.0", [measured(10, small), measured(100, large)])
        for n, (small, large) in enumerate(errors)
    ]
    sweep = build_sweep(run_result(*rows))
    assert sweep_table(sweep, sweep.panels[0]) == [
        ["rows", "stock 1.0.0", "stock 1.1.0, 1.2.0"],
        ["10", "1e-8", "9e-8"],
        ["100", "2e-8", "3.1%"],
    ]
    last = list(csv.DictReader(io.StringIO(to_csv(run_result(*rows)))))[-1]
    assert (last["error"], last["rate"]) == ("0.031", "")


@pytest.mark.parametrize(
    ("ranges", "joined"),
    [
        (["<1.6.0", ">=1.6.0", "none"], "all"),
        (["<1.0.1 or >=1.1.0,<2.16.0", ">=2"], "<1.0.1 or >=1.1.0"),
        (["==1.5.*", "==1.7.1", "~=2.1.1"], ">=1.5,<1.6 or ==1.7.1 or >=2.1.1,<2.2"),
        (["!=1.5.0"], "<1.5.0 or >1.5.0"),
        (["none"], "none"),
    ],
)
def test_an_entry_s_ranges_are_joined(ranges, joined):
    assert union(ranges) == joined


def test_builds_that_behave_alike_share_a_curve():
    clean, wrong, nearly = [0, 0, 0], [500, 520, 480], [530, 540, 490]
    assert labels(clean, wrong, nearly, wrong, wrong, clean) == [
        "stock 1.0.0, 1.5.0",
        "stock 1.1.0 to 1.4.0 (4 tested)",
    ]


@pytest.mark.parametrize(
    ("first", "second"),
    [([0, 0], [0, 1]), ([0, 0], "crashed"), ([100, 900], [10, 400]), ([500] * 9, [600] * 9), ([500], [550])],
)
def test_builds_that_differ_do_not(first, second):
    assert len(labels(first, second)) == 2


def test_what_was_not_measured_is_listed():
    measured = row("2.0.0", [check(10, [1]), check(10, "skipped", device="cuda")])
    untestable = row("1.0.0", [], verdict="untestable", detail="no such function")
    sweep = build_sweep(run_result(untestable, measured, problems=["1.1.0 timed out"]))
    assert sweep.panels == [("exact", "cpu")]
    assert sweep.unmeasured == [
        "Skipped exact on cuda: no CUDA device",
        "1.0.0 is untestable: no such function",
        "Not run: 1.1.0 timed out",
    ]


def test_a_panel_is_drawn_only_if_it_shows_something_new():
    counts = {"a": [3], "b": [3], "c": [4], "clean": [0]}
    sweep = build_sweep(
        run_result(row("1.0.0", [check(10, errors, name=name) for name, errors in counts.items()]))
    )
    assert list(sweep.distinct_panels) == ["a, b on cpu", "c on cpu"]
    assert sweep.notes == ["No errors at any size: clean on cpu"]


def test_another_fault_is_never_shown_as_no_errors():
    rows = [row("1.0.0", [check(1000, [0], figures={"other_fault": "infinite"})])]
    sweep = build_sweep(run_result(*rows))
    assert sweep_table(sweep, sweep.panels[0])[1][1] == history_table(rows, sweep)[1][1] == "other fault"
    assert sweep.notes == ["1.0.0 has another fault: infinite"]


def test_a_table_never_shows_a_crash_or_a_near_miss_as_a_round_number():
    checks = [check(1, [0, 0]), check(10, [100, 100]), check(100, "crashed"), check(1000, "skipped")]
    sweep = build_sweep(run_result(row("1.0.0", checks)))
    assert sweep_table(sweep, sweep.panels[0]) == [
        ["rows", "stock 1.0.0"],
        ["1", "0 of 2,000"],
        ["10", "10% (8.76% to 11.4%)"],
        ["100", "crashed"],
        ["1,000", "skipped"],
    ]
    assert [percent(share) for share in (0.99997, 1)] == ["99.997%", "100%"]


def test_csv_keeps_text_as_text_and_leaves_a_crash_without_a_rate():
    checks = [check(1, [1, 3], name="=1+1", figures={"low": -2.5, "why": '@a,"b"\n'}), check(10, "crashed")]
    measured, crashed = csv.DictReader(io.StringIO(to_csv(run_result(row("1.0.0", checks)))))
    assert (measured["check"], measured["figure:why"]) == ("'=1+1", '\'@a,"b"\n')
    assert (measured["rate"], measured["figure:low"]) == ("0.002", "-2.5")
    assert 0 < float(measured["low"]) < 0.002 < float(measured["high"])
    assert (crashed["rate"], crashed["status"], crashed["detail"]) == ("", "crashed", "SIGSEGV")


def release(version, errors, nans):
    stock = check(1000, [errors], figures={"fmod_nans": nans})
    return row(version, [stock, check(1000, [0], implementation="fixed", figures={"fmod_nans": 0})])


HISTORY = [
    release("1.0.0", 0, 0),
    release("1.1.0", 0, 64),
    row("1.2.0", [], verdict="untestable"),
    release("1.3.0", 990, 64),
    release("1.4.0", 993, 64),
    release("1.5.0", 991, 64),
]


def test_history_joins_neighbours_until_a_check_or_a_figure_changes():
    assert history_table(HISTORY, build_sweep(run_result(*HISTORY))) == [
        ["releases", "exact on cpu", "fmod nans", "with the fix"],
        ["1.0.0", "0 of 1,000", "0", "good"],
        ["1.1.0", "0 of 1,000", "64", "good"],
        ["1.2.0", "untestable", "none", "untestable"],
        ["1.3.0 to 1.5.0 (3)", "990 to 993 of 1,000", "64", "good"],
    ]


def test_curves_are_measured_around_each_change_and_on_the_newest():
    assert [row.version for row in releases_at_changes(HISTORY)] == ["1.1.0", "1.3.0", "1.5.0"]


def test_figures_are_tabled_for_stock_and_fixed():
    rows = HISTORY[:2]
    assert figures_table(rows, build_sweep(run_result(*rows))) == [
        ["torch", "fmod nans"],
        ["stock 1.0.0", "0"],
        ["stock 1.1.0", "64"],
        ["fixed 1.0.0, 1.1.0", "0"],
    ]
