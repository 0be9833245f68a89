"""Which runs get the kernels that an earlier one compiled."""

from dataclasses import replace

import pytest
from support.sessions import script

from repro.running.inductor_cache import InductorCache

COMPILES = """import os, pathlib, sys
# It stands for torch.compile(f).
folder = pathlib.Path(os.environ["TMPDIR"], "torchinductor_me/ab")
print(sorted(file.name for file in folder.glob("*")))
folder.mkdir(parents=True, exist_ok=True)
for name in ("kernel.so", "graph.pickle"):
    (folder / name).touch()
(folder / "link.so").symlink_to(sys.executable)
"""


@pytest.fixture
def compiling(session):
    session._kernels = InductorCache()
    yield session
    session._kernels.close()


def job(source=COMPILES, **fields):
    plain = script(source, **fields)
    return replace(plain, traits=replace(plain.traits, compiles=True))


def test_only_the_same_target_gets_them_and_only_if_it_asks(compiling):
    runs = [
        job(reuses_kernels=True),
        job(reuses_kernels=True),
        job(),
        job(COMPILES + "\n", reuses_kernels=True),
    ]
    assert [compiling.run(one).stdout for one in runs] == ["[]\n", "['kernel.so']\n", "[]\n", "[]\n"]


def test_a_script_that_times_itself_always_compiles(compiling):
    timed = job(reuses_kernels=True)
    timed = replace(timed, traits=replace(timed.traits, times_itself=True))
    assert [compiling.run(timed).stdout for _ in range(2)] == ["[]\n", "[]\n"]


def test_a_run_that_was_cut_short_leaves_none(compiling):
    crashing = job(COMPILES + "os.abort()", reuses_kernels=True)
    assert [compiling.run(crashing).stdout for _ in range(2)] == ["[]\n", "[]\n"]


def test_idle_threads_spin_briefly_unless_the_run_is_timed_or_the_user_says(session, monkeypatch):
    plain = script("import os\nprint(os.environ.get('GOMP_SPINCOUNT'))")
    timed = replace(plain, traits=replace(plain.traits, times_itself=True))
    assert [session.run(one).stdout for one in (plain, timed)] == ["1000\n", "None\n"]
    monkeypatch.setenv("OMP_WAIT_POLICY", "ACTIVE")
    assert session.run(plain).stdout == "None\n"
