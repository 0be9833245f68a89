"""A search is never silent."""

import threading
from dataclasses import replace

import pytest
from support.noise import timed
from support.simulation import BUG, PASS, bisect, error, history

from repro.progress import Progress
from repro.render.terminal import console


@pytest.fixture
def said(monkeypatch):
    lines = []
    for name in ("notice", "milestone"):
        monkeypatch.setattr(Progress, name, lambda progress, line: lines.append(line))
    return lines


def test_each_release_gets_a_line_with_what_is_known(said):
    result = bisect(history(("1.0.0", BUG), ("1.7.0", PASS)), jobs=1)
    lines = {line.partition(":")[0]: line for line in said if line[0].isdigit()}
    assert lines.keys() == {build["version"] for build in result["builds"]}
    assert lines["1.0.0"].startswith("1.0.0: bad. So far: fixed somewhere in 1.0.1 to 2.16.0. About 6 more")
    assert any("So far: fixed at 1.7.0." in line for line in said)


def interrupt(job, chance):
    raise KeyboardInterrupt


def test_ctrl_c_is_raised_in_a_program():
    with pytest.raises(KeyboardInterrupt):
        bisect(history(("1.0.0", BUG), ("1.0.1", interrupt), ("2.16.0", PASS)), jobs=1)


def test_a_slow_script_is_told_the_cost_once_and_at_once(said):
    bisect(history(("1.0.0", replace(PASS, seconds=100))))
    assert [number for number, line in enumerate(said) if line.startswith("One run takes 2 min")] == [1]


def test_runs_in_turns_are_told_too(said):
    timed(lambda place: 2 if place > 1 else 1)
    assert "Measuring 1.0.1 against 1.1.0 in turns: round 1 of at most 60." in said


def test_a_missing_module_is_not_tried_again():
    result = bisect(history(("1.0.0", error("ModuleNotFoundError", "No module named 'yaml'"))))
    assert {build["runs"] for build in result["builds"]} == {1}


def test_a_log_hears_of_a_long_run(monkeypatch):
    monkeypatch.setattr(console, "HEARTBEAT_SECONDS", 0.01)
    progress, heard, lines = console.ConsoleProgress(), threading.Event(), []
    progress.notice = lambda line: (lines.append(line), heard.set())
    with progress.task("Running on 2.5.1"):
        assert heard.wait(60)
    assert lines[0].startswith("Running on 2.5.1, for ")
