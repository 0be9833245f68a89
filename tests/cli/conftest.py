import json
import os
import subprocess
import sysconfig

import pytest
from support.index import FakeIndex
from support.warm import REPRO, run_repro

ANSWERS = {"2.0.0": None, "2.1.0": 42, "2.1.1": 42, "2.2.0": 41, "2.2.1": 42, "2.3.0": 42}


class User:
    """Someone at a shell, in a folder of their own."""

    def __init__(self, folder, variables):
        self.folder, self.variables = folder, {**os.environ, "COLUMNS": "80", **variables}

    def write(self, name, text):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)

    def start(self, *words):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([REPRO, *words], cwd=self.folder, env=self.variables, text=True, **pipes)

    def run(self, *words, status=0):
        done = run_repro(words, self.folder, self.variables)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback (most recent call last)" not in done.stderr
        return done

    def json(self, *words, status=0):
        end = words.index("--") if "--" in words else len(words)
        return json.loads(self.run(*words[:end], "--json", *words[end:], status=status).stdout)


@pytest.fixture(scope="session")
def made_up_releases(tmp_path_factory):
    with FakeIndex() as index:
        for version, answer in ANSWERS.items():
            index.add_torch(version, f"def answer(): return {answer}" if answer else "")
        yield index.variables(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def user(tmp_path, made_up_releases):
    """Their index has six tiny releases. The first has no `torch.answer`, and 2.2.0 gets it wrong."""
    user = User(tmp_path, made_up_releases)
    user.write("repro.py", "import torch\nassert torch.answer() == 42, torch.answer()\n")
    return user


@pytest.fixture
def real_user(tmp_path):
    return User(tmp_path, {})


@pytest.fixture
def tester(tmp_path):
    """Their index also has a pytest, which is only a way in to the one that runs these tests."""
    libraries = sysconfig.get_path("purelib")
    way_in = f"import sys\nsys.path.append({libraries!r})\ndel sys.modules['pytest']\n"
    way_in += "sys.path.remove(__file__.rpartition('/')[0])\nimport pytest"
    with FakeIndex() as index:
        for version, answer in ANSWERS.items():
            index.add_torch(version, f"def answer(): return {answer}" if answer else "")
        index.add("pytest", "9", {"pytest.py": way_in})
        (tmp_path / "work").mkdir()
        yield User(
            tmp_path / "work", {**index.variables(tmp_path / "cache"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        )
