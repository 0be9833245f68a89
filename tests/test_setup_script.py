"""How scripts/repro chooses its Python and its installer. Both are stand-ins here."""

import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "scripts/_venv.sh"
# More settings than a pipe holds follow the one that matters.
PIP = """case "$*" in *config*) echo "$SETTING"; printf '%099999d\\n' 0;; *install*) echo "pip $*";; esac"""


@pytest.fixture
def call(tmp_path):
    programs = {"bin/python3.12": "", "my python": "", "bin/uv": 'echo "uv $*"'}
    for name, body in (programs | {".venv/bin/python": PIP, ".venv/bin/pip": ""}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "bin/grep").symlink_to(shutil.which("grep"))

    def call(function, **variables):
        command = [shutil.which("bash"), "-euo", "pipefail", "-c", f'. "$0"; {function}', SCRIPT]
        usual = {"root": tmp_path, "PATH": tmp_path / "bin", "HOME": tmp_path}
        return subprocess.check_output(command, env=usual | variables, text=True).strip()

    return call


def test_a_python_may_be_named_or_have_only_a_versioned_name(call, tmp_path):
    assert call("find_python") == "python3.12"
    assert call("find_python", PYTHON=tmp_path / "my python") == str(tmp_path / "my python")


@pytest.mark.parametrize(
    ("setting", "installer"),
    [("global.cert='a'", "uv"), ("global.index-url='a'", "pip"), (":env:.proxy='a'", "pip")],
)
def test_uv_never_goes_around_the_server_that_pip_was_given(call, setting, installer):
    assert call("with_uv_or_pip .", SETTING=setting).split()[0] == installer


def test_uv_keeps_no_cache_in_a_home_that_cannot_be_written(call, tmp_path):
    assert "--no-cache" not in call("with_uv_or_pip .")
    assert "--no-cache" in call("with_uv_or_pip .", HOME=tmp_path / "gone")
