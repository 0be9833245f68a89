"""`--resume` reuses a run only under the conditions that made it."""

import os
import time
from pathlib import Path

import pytest

import repro
from repro.commands.options import ShrinkOptions
from repro.commands.shrink.command import shrink
from repro.credentials import Secrets
from repro.model.observation import Observation
from repro.progress import Progress
from repro.running import store
from repro.running.build_session import LocalSession
from repro.running.store import Store

PROCESS = "import os, torch, helper\nprint(os.getpid(), open('data.txt').read(), os.getenv('MINE'))\n"


@pytest.fixture
def again(write):
    """Whether a second command, after the change, runs the script again."""
    write("helper.py", "")
    write("data.txt", "one")

    def again(change=lambda: None, source=PROCESS, **options):
        (first,) = repro.run(write("bug.py", source), torch="2.1.0").results
        change()
        (second,) = repro.run("bug.py", **{"torch": "2.1.0", "resume": True, **options}).results
        return first.output != second.output

    return again


def test_reuse_is_opt_in(again, monkeypatch):
    assert not again(lambda: monkeypatch.setenv("UNRELATED", "1"))
    assert again(resume=False)


@pytest.mark.parametrize("file", ["helper.py", "data.txt"])
def test_a_changed_file_is_run_again(again, write, file):
    assert again(lambda: write(file, "# changed"))


@pytest.mark.parametrize("variable", ["OMP_NUM_THREADS", "MINE"])
def test_a_changed_variable_is_run_again(again, monkeypatch, variable):
    assert again(lambda: monkeypatch.setenv(variable, "3"))


def test_other_limits_and_timings_are_run_again(again):
    assert again(timeout=50)
    assert again(threads=3)
    assert again(source=f"{PROCESS}import time; time.perf_counter()\n")


def test_a_finished_search_serves_the_next_command(write):
    script = write("bug.py", "import os, torch\nspare = 1\ntorch.halve(4)\n")
    first = repro.bisect(script)
    second = repro.bisect(script, resume=True)
    assert (second.changes, second.cost.runs) == (first.changes, 0)
    assert [row.runs for row in repro.run(script, torch="2.1.0,2.2.0", resume=True).results] == [1, 1]


def test_shrinking_again_makes_no_run(write, monkeypatch):
    script = write("bug.py", "import torch\nspare = 1\nassert torch.halve(4) == 3\n")
    first = shrink(script, ShrinkOptions(torch="2.1.0"), Progress())
    monkeypatch.delattr(LocalSession, "run")
    assert shrink(script, ShrinkOptions(torch="2.1.0", resume=True), Progress()).script == first.script


@pytest.mark.parametrize("finished", [True, False], ids=["finished", "interrupted"])
def test_files_elsewhere_that_changed_are_run_again(again, tmp_path_factory, monkeypatch, finished):
    monkeypatch.setattr(Store, "close", lambda log, close=Store.close, **_: close(log, finished=finished))
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    (elsewhere / "far.py").write_text("")
    reads = f"{PROCESS}open({str(elsewhere / 'far.py')!r})\n"
    assert not again(source=reads)
    assert again((elsewhere / "far.py").touch, source=reads)
    monkeypatch.setenv("PYTHONPATH", str(elsewhere))
    assert again((elsewhere / "far.py").touch)


def test_the_kernel_s_files_do_not_spoil_an_interrupted_command(again, monkeypatch):
    monkeypatch.setattr(Store, "close", lambda log, close=Store.close, **_: close(log, finished=False))
    monkeypatch.setattr("repro.running.conditions._changed_at", lambda path: time.time_ns())
    assert not again(source=f"{PROCESS}'/proc/self/status'\n")


def test_a_short_command_does_not_hide_a_longer_one(write):
    script = write("bug.py", "import torch\n")
    repro.run(script, torch="2.1.0", runs=5)
    repro.run(script, torch="2.1.0")
    assert repro.bisect(script, from_="2.1", to="2.1", runs=5, resume=True).cost.runs == 0


def saved(cache, key, text, *, finished=True):
    log = Store(cache)
    log.add(key, [Observation("passed", stdout=text)], Secrets())
    log.close(finished=finished)


def test_a_line_that_a_kill_cut_short_costs_only_itself(tmp_path):
    saved(tmp_path, "key", "whole", finished=False)
    with next(tmp_path.rglob("*.jsonl")).open("a") as log:
        log.write('\n{"key": "key", "run": {"outc')
    assert [run.stdout for run in Store(tmp_path, resume=True).earlier("key")[0].runs()] == ["whole"]


def test_runs_from_elsewhere_take_their_place_in_time_and_keep_no_secret(tmp_path):
    saved(tmp_path, "key", "newer")
    runs = {
        "key": [Observation("passed", stdout="older")],
        "other": [Observation("passed", stdout="hunter2!x9")],
    }
    taking = Store(tmp_path, resume=True)
    taking.add_earlier(10**18, runs, Secrets(variables={"MY_TOKEN": "hunter2!x9"}))
    for one in (taking, Store(tmp_path, resume=True)):
        found = [(earlier.runs()[0].stdout, earlier.finished) for earlier in one.earlier("key")]
        assert found == [("older", False), ("newer", True)]
    assert not any("hunter2" in log.read_text() for log in (tmp_path / store.FOLDER).iterdir())


def test_the_oldest_logs_make_room(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MOST_LOGS", 2)
    for key in "abcd":
        saved(tmp_path, key, key)
    resumed = Store(tmp_path, resume=True)
    assert [key for key in "abcd" if resumed.earlier(key)] == ["c", "d"]


def test_a_cache_that_cannot_be_written_loses_no_run_of_this_command():
    log = Store(Path(os.devnull))
    log.add("key", [Observation("passed", stdout="kept")], Secrets())
    assert [run.stdout for run in log.runs("key")] == ["kept"]


def test_a_command_is_run_again_when_any_variable_changes_but_not_for_our_own_files(write, monkeypatch):
    def output():
        return (
            repro.run(["--", "sh", "-c", "echo $$"], torch="2.1.0", resume=True, out="out").results[0].output
        )

    first, second = output(), output()
    monkeypatch.setenv("LEARNING_RATE", "2")
    assert first == second != output()
