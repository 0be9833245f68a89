"""A guard is used only after it has stopped a write."""

import os
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
from support.guards import BEST, needs_landlock, needs_layers, use_guard, without_namespaces
from support.sessions import Notices, script

from repro.commands.options import RunOptions
from repro.commands.setup import Setup
from repro.errors import InstallError, NoAnswerError
from repro.running.workspace import guards


@pytest.fixture
def program(tmp_path, monkeypatch):
    """A function that puts a shell script first on the PATH of a machine whose guard is not chosen yet."""
    monkeypatch.setattr(guards, "_choice", [])
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def program(name, text):
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)

    return program


@needs_landlock
def test_a_container_gets_landlock_and_fetches_nothing(program, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", without_namespaces(tmp_path / "bin"))
    monkeypatch.setattr(guards, "_fetched", lambda progress: pytest.fail("it could not be used"))
    assert guards.choose_guard() == guards.Choice(guards.Landlock(), guards.choose_guard().problems)
    assert guards.choose_guard().problems[0] == "user namespaces are refused"


@needs_layers
@pytest.mark.parametrize("is_online", [True, False])
def test_an_old_bubblewrap_is_used_only_if_no_newer_can_be_fetched(program, monkeypatch, tmp_path, is_online):
    def fetch(cache):
        if not is_online:
            raise InstallError("no network")
        return nullcontext(Path(BEST.program))

    program("bwrap", f'[ "$1" = --version ] && echo bubblewrap 0.8.0 || exec {BEST.program} "$@"')
    monkeypatch.setattr("repro.builds.bubblewrap.fetched_bubblewrap", fetch)
    old = guards.Bubblewrap(str(tmp_path / "bwrap"), has_layers=False)
    assert guards.choose_guard().guard == (BEST if is_online else old)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('while [ "$1" != /bin/sh ]; do shift; done; exec "$@"', "it let a write through"),
        ("exit 0", "it ran nothing"),
        ("echo 'bad profile' >&2; exit 65", "bad profile"),
    ],
)
def test_a_guard_that_does_not_guard_is_not_used(program, monkeypatch, text, problem):
    program("sandbox-exec", text)
    monkeypatch.setattr(sys, "platform", "darwin")
    assert guards.choose_guard() == guards.Choice(None, (f"sandbox-exec does not work here ({problem})",))


def test_without_a_guard_nothing_runs_until_protection_is_turned_off(session, tmp_path, monkeypatch):
    use_guard(monkeypatch, None)
    with (
        pytest.raises(NoAnswerError, match=r"Nothing was run.*`--writable /`"),
        Setup(RunOptions(), [], Notices()),
    ):
        pass
    job = script("open('real', 'w')", tmp_path / "bug.py")
    with pytest.raises(NoAnswerError):
        session.run(job)
    assert not (tmp_path / "real").exists()
    with Setup(RunOptions(writable=["/"]), [], Notices()):
        assert session.run(script(job.source, job.path, writable=(Path("/"),))).passed
    assert (tmp_path / "real").exists()


def test_the_remedy_names_apparmor(tmp_path, monkeypatch):
    (tmp_path / "switch").write_text("1\n")
    monkeypatch.setattr(guards, "APPARMOR_SWITCH", tmp_path / "switch")
    use_guard(monkeypatch, guards.Landlock())
    with (
        pytest.raises(NoAnswerError, match=r"no sandbox.*AppArmor"),
        Setup(RunOptions(sandbox=True), [], Notices()),
    ):
        pass


@needs_landlock
@pytest.mark.parametrize("version", [1, 2, 3])
def test_no_version_of_landlock_lets_a_file_be_emptied(tmp_path, version):
    (file := tmp_path / "last.pt").write_text("mine")
    code = "import os, sys\nfrom repro.running.workspace.landlock import restrict\n"
    code += f"restrict([], {version})\nos.truncate(sys.argv[1], 0)"
    done = subprocess.run([sys.executable, "-c", code, file], capture_output=True, text=True)
    assert "PermissionError" in done.stderr and file.read_text() == "mine"
