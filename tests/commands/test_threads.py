"""`--threads`, on a made-up torch that counts its threads as the real one does."""

import pytest
from support.builds import Notices
from support.index import FakeIndex

import repro
from repro.commands.options import RunOptions
from repro.commands.run.command import run
from repro.errors import UsageError

TORCH = """
import os
count = int(os.getenv("MKL_NUM_THREADS") or os.getenv("OMP_NUM_THREADS") or 4)
def get_num_threads():
    return count
"""


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    with FakeIndex() as index:
        for version in ("2.0.0", "2.1.0"):
            index.add_torch(version, TORCH)
        yield index.variables(tmp_path_factory.mktemp("cache"))


def test_it_beats_the_variables_is_recorded_and_is_handed_over(write, monkeypatch):
    monkeypatch.setenv("MKL_NUM_THREADS", "7")
    script = write("bug.py", "import torch\nassert torch.count != 3 or torch.__version__ < '2.1'\n")
    answer = repro.bisect(script, threads=3, runs=1)
    assert [(build.threads, build.verdict) for build in answer.builds] == [(3, "good"), (3, "bad")]
    assert "repro exec 2.1.0 --threads 3 -- python bug.py" in answer.changes[0].commands[1]


def test_a_target_that_sets_its_own_number_is_pointed_out(write):
    script, notices = write("bug.py", "import torch\ntorch.count = 1\n"), Notices()
    (row,) = run([script], RunOptions(torch="2.0.0", threads=3), notices).results
    assert row.threads == 1
    assert "--threads is 3, but torch ended with 1." in notices.lines[-1]


def test_it_is_at_least_one():
    with pytest.raises(UsageError, match="--threads takes a number from 1"):
        RunOptions(threads=0)
