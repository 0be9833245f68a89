"""What only shows on machines unlike ours."""

import os
import pwd
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support.benches import bench_on, environment_with, script
from support.guards import needs_sandbox

from repro.builds.pythons.prefixes import roots
from repro.errors import UsageError
from repro.running import sandbox
from repro.targets.load import load_target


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


@needs_sandbox
@pytest.mark.parametrize(("code", "shown"), [("pass", False), ("'cuda'", True)])
def test_the_sandbox_shows_a_gpu_only_to_a_run_that_uses_it(bench, tmp_path, monkeypatch, code, shown):
    monkeypatch.setattr(sandbox, "DEVICES", tmp_path)
    monkeypatch.setattr("repro.running.bench.has_gpu", lambda: True)
    for name in ("dxg", "nvidia0", "sda"):
        (tmp_path / name).touch()
    source = f"import glob\n{code}\nprint(len(glob.glob({f'{tmp_path}/*'!r})))"
    assert bench.run(script(source, sandbox=True)).stdout == ("2\n" if shown else "0\n")
