import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from support.history import History
from support.index import FakeIndex

from repro.errors import InstallError, UnusableBuildError, UsageError
from repro.history.commits import CommitSource
from repro.progress import Progress

SETUP = """
from setuptools import Extension, setup
setup(name="torch", version="1.0", packages=["torch"], ext_modules=[Extension("torch._C", ["core.c"])])
"""
CORE = """
#include <Python.h>
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_C"};
PyMODINIT_FUNC PyInit__C(void) {
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddIntConstant(module, "answer", %s);
    return module;
}
"""
INIT = "from ._C import answer\n__version__ = '1.0'\n"
PIP = "pip install --no-build-isolation --no-index --disable-pip-version-check"


@pytest.fixture
def history(tmp_path, monkeypatch):
    """A package with a C extension. Its answer changes in commit 3, and commit 2 does not compile."""
    monkeypatch.setenv("REPRO_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    history = History(tmp_path / "my pytorch")
    files = {"setup.py": SETUP, "torch/__init__.py": INIT}
    history.sha = [
        history.commit(f"Change {number}", {**files, "core.c": CORE % answer})
        for number, answer in enumerate(["41", "40 + 1", "oops", "42", "41 + 1"])
    ]
    return history


def answer(source, ref):
    with source.environment(source.find(ref)) as environment:
        command = [environment.interpreter, "-c", "import torch; print(torch.answer)"]
        return int(subprocess.check_output(command, cwd="/"))


@pytest.mark.parametrize("command", [f"{PIP} -e .", "python setup.py build_ext --inplace"])
def test_each_commit_is_built_once_and_stays_what_it_was(history, tmp_path, command):
    (history.path / "core.c").write_text("the user's work")
    before = history.git("status", "--porcelain", "--branch", "--ignored"), history.git("worktree", "list")
    counted = f"echo >> {tmp_path}/count && {command} "
    with CommitSource(history.path, history.sha[0], "main", counted, Progress()) as source:
        assert [build.version for build in source.builds()] == history.sha
        assert [answer(source, history.sha[number]) for number in (1, 3, 1, 3)] == [41, 42, 41, 42]
        assert [source.install_cost(build) == 0 for build in source.builds()] == [0, 1, 0, 1, 0]
    assert (tmp_path / "count").read_text() == "\n\n"
    assert (
        history.git("status", "--porcelain", "--branch", "--ignored"),
        history.git("worktree", "list"),
    ) == before
    assert list((tmp_path / "cache/commits").iterdir()) == []


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("echo why; exit 7", r"the build failed \(status 7\): why"),
        ("true", "torch does not import"),
        ("rm -r torch", "left no torch"),
        ("echo 'class version: git_version = \"a\" * 40' > torch/__init__.py", "installed commit aaaa"),
    ],
)
def test_a_command_that_gives_no_torch_of_this_commit(history, command, message):
    with CommitSource(history.path, "main~2", "main", command, Progress()) as source:
        for _ in range(2):
            with pytest.raises(UnusableBuildError, match=message):
                answer(source, "main")
        assert source.spent()[0] == 1


def test_a_release_branch_starts_at_its_merge_base(history):
    history.git("checkout", "--quiet", "-b", "release", history.sha[1])
    history.commit("Release")
    with CommitSource(history.path, "release", "main", "true", Progress()) as source:
        assert [build.version for build in source.builds()] == history.sha[1:]
        assert source.find("release") == source.builds()[0]
        with pytest.raises(UsageError, match="not on the first-parent line"):
            source.find(history.sha[0])


def test_a_script_gets_the_packages_that_it_declares(history, tmp_path, monkeypatch):
    command = "echo > torch/__init__.py; echo '__version__ = \"2.0.0\"' > torch/version.py"
    with FakeIndex() as index:
        index.add_torch("2.0.0")
        index.add("helper", "1.0", {"helper.py": "X = 1"})
        for name, value in index.variables(tmp_path / "cache").items():
            monkeypatch.setenv(name, value)
        with (
            CommitSource(history.path, "main~1", "main", command, Progress()) as source,
            source.environment(source.find("main"), requirements=["helper"]) as environment,
        ):
            check = [environment.interpreter, "-c", "import helper, torch.version as v; print(v.__version__)"]
            assert subprocess.check_output(check, env=environment.variables, cwd="/") == b"2.0.0\n"
            assert environment.build == source.find("main")


@pytest.mark.parametrize("cloned", [True, False])
def test_submodules_are_fetched_at_most_once(history, tmp_path, monkeypatch, cloned):
    """From the user's clone if it has them, and else from where an earlier search left them."""
    for name, value in {"COUNT": "1", "KEY_0": "protocol.file.allow", "VALUE_0": "always"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    (tmp_path / "server").mkdir()
    inner, outer = History(tmp_path / "server/inner"), History(tmp_path / "server/outer")
    inner.commit("Start", {"tens": "4"})
    outer.commit("Start")
    outer.git("submodule", "--quiet", "add", "../inner")
    outer.commit("One", {"units": "1"})
    history.git("submodule", "--quiet", "add", outer.path.as_uri(), "third party/outer")
    history.commit("Add it")
    outer.commit("Two", {"units": "2"})
    history.git("submodule", "--quiet", "update", "--remote", "--init", "--recursive")
    history.commit("Update it")
    if not cloned:
        history.git("submodule", "--quiet", "deinit", "--all")
        shutil.rmtree(history.path / ".git/modules")
    command = "echo answer = $(cat third*/outer/inner/tens third*/outer/units) > torch/__init__.py"

    def answers():
        with CommitSource(history.path, "main~1", "main", command, Progress()) as source:
            return [answer(source, ref) for ref in ("main~1", "main")]

    assert cloned or answers() == [41, 42]
    shutil.rmtree(tmp_path / "server")
    assert answers() == [41, 42]


def test_cancelling_stops_the_build(history, tmp_path):
    started = tmp_path / "started"
    with CommitSource(history.path, "main~1", "main", f"touch {started}; sleep 600", Progress()) as source:

        def cancel():
            while not started.exists():
                time.sleep(0.02)
            source.cancel()

        threading.Thread(target=cancel, daemon=True).start()
        with pytest.raises(InstallError, match="cancelled"):
            answer(source, "main")
