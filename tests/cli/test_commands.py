"""Commands as targets, and the user's own turn in a build."""

import os
import pty
import shlex
import subprocess
import sys

import pytest
from support.index import make_wheel
from support.shell import without_inherited

from repro.targets.load import split_command

MODEL = "import torch\ndef answer():\n    return torch.answer()\n"
TRAIN = """
import argparse, logging, random
from .model import answer
parser = argparse.ArgumentParser()
parser.add_argument("--config", required=True)
offset = int(open(parser.parse_args().config).read())
open("result.txt", "w").write(str(answer()))
logging.warning("answer %d, noise %r", answer() + offset, random.random())
"""
PAIR = ("--from", "2.1.1", "--to", "2.2.0")


@pytest.fixture
def owner(user):
    files = {"pkg/__init__.py": "", "pkg/model.py": MODEL, "pkg/train.py": TRAIN, "config": "100"}
    for name, text in {**files, "result.txt": "mine"}.items():
        user.write(name, text)
    return user


def verdicts(document):
    return [(row["verdict"], row["detail"]) for row in document["results"]]


@pytest.mark.parametrize("start", [("python", "-m", "pkg.train"), ("sh", "train.sh")])
def test_a_command_keeps_what_a_script_has(owner, start):
    owner.write("train.sh", 'python -c "1 / 0" 2>/dev/null\npython -m pkg.train "$@"\n')
    command = ("--", *start, "--config", "config")
    ran = owner.json("run", "--torch", "2.0.0,2.1.0", "--keep", "kept", *command)
    missing = "AttributeError: module 'torch' has no attribute 'answer' (pkg/model.py:3)"
    assert verdicts(ran)[0] == ("untestable", missing) and verdicts(ran)[1][0] == "good"
    assert [(owner.folder / name).read_text() for name in ("result.txt", "kept/2.1.0/result.txt")] == [
        "mine",
        "42",
    ]

    (change,) = owner.json("bisect", *PAIR, *command)["changes"]
    assert [line.partition(",")[0] for line in change["diff"] if "answer" in line] == [
        "- answer 142",
        "+ answer 141",
    ]
    commands = [without_inherited(one) for one in change["commands"]]
    assert commands[1] == shlex.join(["repro", "exec", "2.2.0", *command])
    assert commands[2].startswith("repro diff ") and "--torch 2.1.1,2.2.0 --" in commands[2]


@pytest.mark.parametrize(
    ("command", "verdict", "detail"),
    [
        (["python", "-m", "pkg.train"], "untestable", "it needs command-line arguments"),
        (["python", "-m", "pkg.nothing"], "untestable", "No module named pkg.nothing"),
        (["python", "-X", "dev", "-c", "import torch; assert torch.answer() == 1"], "bad", "AssertionError"),
        (["sh", "-c", "python -m absent"], "untestable", "No module named absent"),
        (["sh", "-c", "pip install ."], "untestable", "cannot be run"),
        (["sh", "-c", "no-such-program"], "untestable", "not found"),
        (["sh", "-c", "python -c 'import ctypes; ctypes.string_at(0)'; exit $?"], "bad", "SIGSEGV"),
        (["sh", "-c", "python -c '1 / 0'; python -c pass; exit 4"], "bad", "exit status 4"),
        (
            ["sh", "-c", "PYTHONPATH=$PYTHONPATH:other python -c 'import torch'"],
            "untestable",
            "hides torch 2.1.0",
        ),
    ],
)
def test_how_a_command_ends(owner, command, verdict, detail):
    owner.write("other/torch.py", "__version__ = '9.0.0'")
    ((found, why),) = verdicts(
        owner.json("run", "--torch", "2.1.0", "--", *command, status=3 * (verdict != "bad"))
    )
    assert found == verdict and detail in why


@pytest.mark.parametrize(
    ("words", "references", "command"),
    [
        ("-- python a.py -x", "", "python a.py -x"),
        ("-- ./check.sh", "", "./check.sh"),
        ("a.py -- -b.py remainder-nan", "a.py -b.py remainder-nan", ""),
        ("-- a.py::test_b", "a.py::test_b", ""),
        ("-- folder", "folder", ""),
    ],
)
def test_what_follows_the_mark_is_a_command_unless_it_is_a_target(
    tmp_path, monkeypatch, words, references, command
):
    monkeypatch.chdir(tmp_path)
    for name in ("python", "folder"):
        os.mkdir(name)
    assert split_command(words.split()) == (references.split(), command.split())


def test_another_python_is_refused(user):
    assert "a torch of its own" in user.run("run", "--", sys.executable, "repro.py", status=2).stderr


PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
BACKEND = """
import shutil
def build_wheel(folder, *others, **options):
    open("litter", "w").close()
    if {needs_torch}:
        import torch
    return shutil.copy({name!r}, folder).rpartition("/")[2]
"""


@pytest.mark.parametrize(("python", "verdict"), [(">=3", "bad"), (">=4", "untestable")])
def test_the_project_is_installed_around_each_torch_whatever_it_pins(user, python, verdict):
    code = {"mine/__init__.py": "import torch\ndef check():\n    assert torch.answer() == 42\n"}
    name, data = make_wheel("mine", "1", code, ["torch==2.1.0", f"numpy\nRequires-Python: {python}"])
    (user.folder / name).write_bytes(data)
    user.write("backend.py", BACKEND.format(name=name, needs_torch=verdict == "bad"))
    user.write("pyproject.toml", PYPROJECT)
    command = ("--", "python", "-c", "import mine; mine.check()")
    ((found, why),) = verdicts(
        user.json("run", "--torch", "2.2.0", "--with", ".", *command, status=3 * (verdict != "bad"))
    )
    assert found == verdict and ("(mine/__init__.py:3)" if verdict == "bad" else "Python>=4") in why
    assert not (user.folder / "litter").exists()


def test_a_suite_s_range_is_held_against_what_the_project_declares(tester):
    requires = ["torch>=2", 'torch<3; extra == "test"', 'torch>=9; extra == "other"']
    name, data = make_wheel("mine", "1", {"mine/__init__.py": ""}, requires)
    (tester.folder / name).write_bytes(data)
    tester.write("backend.py", BACKEND.format(name=name, needs_torch=False))
    tester.write("pyproject.toml", PYPROJECT)
    tester.write("test_it.py", "import torch\ndef test_it(): torch.answer()")
    result = tester.json("bisect", "test_it.py", "--with", ".[test]", "--to", "2.1.0", status=1)
    assert result["summary"].endswith("mine declares torch<3,>=2, but needs 2.1.0 for `answer`.")


@pytest.mark.parametrize("name", ["requirements.txt", "./requirements.txt", "pyproject.toml"])
def test_a_file_given_to_with_is_not_looked_up_as_a_package(user, name):
    user.write(name, "")
    refused = user.run("run", "--torch", "2.2.0", "--with", name, "--", "python", "-c", "pass", status=2)
    assert f"{name} is another kind of file" in refused.stderr and "-r" in refused.stderr


def test_exec_passes_on_the_status_and_writes_for_real(user):
    code = "import sys, torch; open('out', 'w').write(torch.__version__); sys.exit(7)"
    user.run("exec", "2.1.0", "--", "python", "-c", code, status=7)
    assert (user.folder / "out").read_text() == "2.1.0"


def test_a_shell_has_a_terminal_that_pdb_can_use(user):
    ours, theirs = pty.openpty()
    user.write("stop.py", "import torch\nbreakpoint()\n")
    os.write(ours, b"python stop.py\np torch.answer() * 1000\nc\nexit 5\n")
    streams = {"stdin": theirs, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    command = [os.path.join(os.path.dirname(sys.executable), "repro"), "shell", "2.2.0"]
    variables = {**user.variables, "SHELL": "/bin/sh"}
    done = subprocess.run(command, cwd=user.folder, env=variables, timeout=100, **streams)
    os.close(ours)
    os.close(theirs)
    assert (done.returncode, b"41000" in done.stdout) == (5, True)
