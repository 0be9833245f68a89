"""What only shows on machines unlike ours."""

import os
import pwd
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support.benches import Notices, bench_on, environment_with, script

from repro.builds.pythons.prefixes import roots
from repro.commands import setup
from repro.commands.options import RunOptions
from repro.errors import NoAnswerError, UsageError
from repro.running import sandbox
from repro.targets.load import load_target

needs_sandbox = pytest.mark.skipif(
    sandbox.sandbox_problem() is not None, reason=str(sandbox.sandbox_problem())
)


@pytest.mark.parametrize(("name", "seen"), [("ada", "ada"), (None, f"uid{os.getuid()}")])
def test_a_user_who_is_not_in_passwd_has_a_name(bench, monkeypatch, name, seen):
    monkeypatch.setattr(pwd, "getpwuid", lambda uid: {}[uid])
    for variable in ("USER", "LOGNAME", "LNAME", "USERNAME"):
        monkeypatch.delenv(variable, raising=False)
    if name:
        monkeypatch.setenv("LOGNAME", name)
    assert bench.run(script("import getpass; print(getpass.getuser())", sandbox=True)).stdout == f"{seen}\n"


def test_a_python_that_the_script_rules_out_is_untestable(bench, tmp_path):
    def job(wanted):
        (tmp_path / "bug.py").write_text(f'# /// script\n# requires-python = "{wanted}"\n# ///\nassert False')
        target = load_target(str(tmp_path / "bug.py"))
        return script(target.source, python=target.python)

    assert [bench.run(job(wanted)).outcome for wanted in (">=3", ">=4")] == ["exception", "skipped"]
    with pytest.raises(UsageError, match=r"block of .* is invalid"):
        job("new")


@needs_sandbox
def test_the_sandbox_follows_every_link_to_the_interpreter(tmp_path):
    real = Path(sys.executable).resolve()
    for folder in ("venv/bin", "pythons", "site"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "pythons/minor").symlink_to(real.parents[1])
    interpreter = tmp_path / "venv/bin/python"
    interpreter.symlink_to(tmp_path / "pythons/minor/bin" / real.name)
    environment = environment_with(tmp_path / "site")
    with bench_on(
        replace(environment, interpreter=interpreter, roots=roots(interpreter, tmp_path / "site"))
    ) as bench:
        assert bench.run(script("import torch", sandbox=True)).error == ""


def test_the_sandbox_passes_on_the_gpu_of_wsl(tmp_path, monkeypatch):
    monkeypatch.setattr(sandbox, "DEVICES", tmp_path)
    for name in ("dxg", "sda"):
        (tmp_path / name).touch()
    words = sandbox.sandbox_command(readable=(), writable=())
    assert [words[place + 1] for place, word in enumerate(words) if word == "--dev-bind"] == [
        str(tmp_path / "dxg")
    ]


def test_ci_can_insist_on_the_sandbox_and_is_told_of_apparmor(tmp_path, monkeypatch):
    (tmp_path / "switch").write_text("1\n")
    monkeypatch.setattr(sandbox, "APPARMOR_SWITCH", tmp_path / "switch")
    monkeypatch.setattr(sandbox.shutil, "which", lambda name: name)
    monkeypatch.setattr(setup, "sandbox_problem", lambda: "setting up uid map: Permission denied")
    with (
        pytest.raises(NoAnswerError, match=r"Nothing was run.*AppArmor"),
        setup.Setup(RunOptions(require_sandbox=True), [], Notices()),
    ):
        pass
    with setup.Setup(RunOptions(sandbox=True), [], notices := Notices()):
        assert "AppArmor" in notices.lines[0]
