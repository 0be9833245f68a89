"""What only shows on machines unlike ours."""

import os
import pwd
import sys
import tempfile
import venv
from dataclasses import replace
from pathlib import Path

import pytest
from support.guards import needs_sandbox
from support.sessions import BUILD, OneBuild, environment_with, script, session_on

from repro.builds.pythons.prefixes import roots
from repro.commands.loop import run_until_done
from repro.commands.table import Table
from repro.criteria.assess import assess
from repro.errors import UsageError
from repro.model.point import Point
from repro.model.question import Question
from repro.progress import Progress
from repro.running import sandbox, scratch
from repro.running.executor import LocalExecutor
from repro.running.repeats import Repeats
from repro.running.runner import Runner
from repro.running.sweep import Sweep
from repro.targets.load import load_target


@pytest.mark.parametrize(("name", "seen"), [("ada", "ada"), (None, f"uid{os.getuid()}")])
def test_a_user_who_is_not_in_passwd_has_a_name(session, monkeypatch, name, seen):
    monkeypatch.setattr(pwd, "getpwuid", lambda uid: {}[uid])
    for variable in ("USER", "LOGNAME", "LNAME", "USERNAME"):
        monkeypatch.delenv(variable, raising=False)
    if name:
        monkeypatch.setenv("LOGNAME", name)
    assert session.run(script("import getpass; print(getpass.getuser())", sandbox=True)).stdout == f"{seen}\n"


def test_a_python_that_the_script_rules_out_is_untestable(session, tmp_path):
    def job(wanted):
        (tmp_path / "bug.py").write_text(f'# /// script\n# requires-python = "{wanted}"\n# ///\nassert False')
        target = load_target(str(tmp_path / "bug.py"))
        return script(target.source, python=target.python)

    assert [session.run(job(wanted)).outcome for wanted in (">=3", ">=4")] == ["exception", "skipped"]
    with pytest.raises(UsageError, match=r"block of .* is invalid"):
        job("new")


@needs_sandbox
def test_the_sandbox_follows_every_link_to_the_interpreter(tmp_path):
    real = Path(sys.executable).resolve()
    for folder in ("venv/bin", "pythons", "site"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "pythons/minor").symlink_to(real.parents[1])
    (tmp_path / "venv/pyvenv.cfg").write_text(f"home = {real.parent}")
    interpreter = tmp_path / "venv/bin/python"
    interpreter.symlink_to(tmp_path / "pythons/minor/bin" / real.name)
    environment = environment_with(tmp_path / "site")
    with session_on(
        replace(environment, interpreter=interpreter, roots=roots(interpreter, tmp_path / "site"))
    ) as session:
        assert session.run(script("import torch", sandbox=True)).error == ""


def sandbox_shows(file, interpreter, site, *on_path):
    needed = roots(interpreter, site, *on_path)
    with session_on(replace(environment_with(site), interpreter=interpreter, roots=needed)) as session:
        run = session.run(script(f"import os, torch\nprint(os.path.exists({str(file)!r}))", sandbox=True))
    assert run.passed, run.error
    return run.stdout != "False\n"


@needs_sandbox
@pytest.mark.parametrize(
    ("link", "on_path"), [("bin/python3", "site"), (".local/bin/python3", "site"), ("bin/python3", "home")]
)
def test_no_environment_brings_the_home_folder_into_the_sandbox(tmp_path, monkeypatch, link, on_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    interpreter = tmp_path / "home" / link
    interpreter.parent.mkdir(parents=True)
    interpreter.symlink_to(Path(sys.executable).resolve())
    (private := interpreter.parents[1] / "diary").touch()
    assert not sandbox_shows(private, interpreter, tmp_path / "site", tmp_path / on_path)


@needs_sandbox
@pytest.mark.parametrize("symlinks", [True, False])
def test_a_venv_that_holds_the_home_folder_runs_without_it(tmp_path, monkeypatch, symlinks):
    venv.create(tmp_path / "app", symlinks=symlinks)
    (home := tmp_path / "app/src").mkdir()
    (home / "diary").touch()
    monkeypatch.setenv("HOME", str(home))
    assert not sandbox_shows(home / "diary", tmp_path / "app/bin/python", tmp_path / "site")


def test_of_a_venv_that_is_the_home_folder_only_its_own_parts_are_needed(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("bin", "lib", "library"):
        (tmp_path / name).mkdir()
    (tmp_path / "pyvenv.cfg").touch()
    assert {path.name for path in roots(tmp_path / "bin/python")} == {"bin", "lib", "pyvenv.cfg"}


def test_a_copied_python_needs_the_installation_behind_a_link(tmp_path):
    for name in ("venv/bin/python", "real/bin/python3.11", "real/lib/python3.11/os.py", "local/bin/other"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    (tmp_path / "local/bin/python3.11").symlink_to(tmp_path / "real/bin/python3.11")
    (tmp_path / "venv/pyvenv.cfg").write_text(f"home = {tmp_path}/local/bin\n")
    assert tmp_path / "real" in roots(tmp_path / "venv/bin/python")


@needs_sandbox
@pytest.mark.parametrize(("code", "shown"), [("pass", False), ("'cuda'", True)])
def test_the_sandbox_shows_a_gpu_only_to_a_run_that_uses_it(session, tmp_path, monkeypatch, code, shown):
    monkeypatch.setattr(sandbox, "DEVICES", tmp_path)
    monkeypatch.setattr("repro.running.build_session.has_gpu", lambda: True)
    for name in ("dxg", "nvidia0", "sda"):
        (tmp_path / name).touch()
    source = f"import glob\n{code}\nprint(len(glob.glob({f'{tmp_path}/*'!r})))"
    assert session.run(script(source, sandbox=True)).stdout == ("2\n" if shown else "0\n")


ABORTS_IN_A_FORK = """
import os
importer = os.getpid()
def work(*_):
    if os.getpid() != importer:
        os.abort()
    return 0, 1
"""


def test_a_table_does_not_count_a_crash_that_only_forks_have(tmp_path):
    job = script("import torch\ntorch.work()")
    question = Question(("2.0.0",), job.traits, compares_output=False)
    with Runner(LocalExecutor(OneBuild(environment_with(tmp_path, ABORTS_IN_A_FORK)), Progress())) as runner:
        table = Table([Point(BUILD)], runner, Repeats(job, 5), question, None)
        run_until_done([table], runner, 1)
    assert assess(question, table.seen)[1].judgements[0].verdict == "good"


def test_nor_does_a_reproducer(session_with):
    job = script("import torch\nCHECKS = {'it': torch.work}", kind="list")
    sweep = Sweep(job, "size", 1, (1,), ("cpu",), implementations=("stock",))
    assert sweep.read(list(sweep.execute(session_with(ABORTS_IN_A_FORK)))).summary.passed


def test_without_prctl_repeats_are_held_to_the_memory_limit(tmp_path):
    environment = environment_with(tmp_path)
    (tmp_path / "sitecustomize.py").write_text("import ctypes, sys\nsys.platform = 'darwin'")
    greedy = script("import time, torch\nheld = b'x' * 10**8\ntime.sleep(5)", memory_bytes=8 * 10**7)
    with session_on(environment) as session:
        assert session.run(script("import torch")).passed
        run = session.run(greedy, fork=True)
    assert (run.outcome, run.forked) == ("memory", False)


def test_a_socket_that_fits_in_the_user_s_temporary_folder_fits_in_a_run_s(session, monkeypatch):
    code = "from multiprocessing.connection import Listener\nprint(len(Listener().address))"
    monkeypatch.setattr(scratch, "_SOCKET_BYTES", 104, raising=False)
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        # As long as a Mac's /private/var/folders/xx/.../T.
        os.mkdir(long := f"{short}/".ljust(56, "T"))
        monkeypatch.setattr(tempfile, "tempdir", long)
        run = session.run(script(code))
    assert run.error == "" and int(run.stdout) < 104
