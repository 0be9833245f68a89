"""What is measured is the user's work, in every process, and not the importing of libraries."""

import sys

import pytest
from support.sessions import environment_with, script, session_on

from repro.running.job import Job

MB = 10**6
# It moves the clock, so that no test has to wait or be timed.
TAKES = "import time\ntime.monotonic = lambda clock=time.monotonic: clock() + {seconds}\n"
HEAVY = TAKES + "held = b'x' * 100 * 10**6\n"
WORK = "kept = b'x' * 60 * 10**6\nspike = b'x' * 40 * 10**6\ndel spike\n"


@pytest.fixture
def measured(tmp_path):
    def measured(what, code, seconds=0, command=None):
        environment = environment_with(tmp_path / "site", HEAVY.format(seconds=seconds))
        (tmp_path / "site/lazy.py").write_text(HEAVY.format(seconds=seconds))
        (tmp_path / "work").mkdir()
        (tmp_path / "work/mine.py").write_text(WORK)
        job = script(code, tmp_path / "work/bug.py", measures=what)
        if command:
            job = Job("program", "", folder=tmp_path / "work", arguments=command, measures=what)
        with session_on(environment) as session:
            run = session.run(job)
        assert run.error == ""
        return run.measured

    return measured


IN_A_CHILD = """
    import multiprocessing, time, torch
    def work():
        held = b'x' * 100 * 10**6
        time.sleep(0.3)
    if __name__ == "__main__":
        mine = b'x' * 50 * 10**6
        child = multiprocessing.get_context("{}").Process(target=work)
        child.start()
        child.join()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(
    ("code", "command", "megabytes"),
    [
        ("import torch\n" + WORK + "import lazy", None, 100),
        ("import torch, lazy, mine", None, 100),
        ("import torch, mine", ("sh", "-c", "python bug.py; true"), 100),
        (IN_A_CHILD.format("fork"), None, 150),
        (IN_A_CHILD.format("spawn"), None, 150),
    ],
    ids=["before a lazy import", "in a module of the user's", "under a shell", "fork", "spawn"],
)
def test_memory_is_the_peak_of_the_whole_tree_above_its_imports(measured, code, command, megabytes):
    assert measured("memory", code, command=command) / MB == pytest.approx(megabytes, abs=25)


@pytest.mark.parametrize("command", [None, ("sh", "-c", "python bug.py")])
def test_time_leaves_out_imports_whenever_they_happen(measured, command):
    code = "import torch\n" + TAKES.format(seconds=500) + "import lazy\n" + TAKES.format(seconds=500)
    assert measured("time", code, 10_000, command) == pytest.approx(1000, abs=100)
