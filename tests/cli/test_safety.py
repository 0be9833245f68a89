"""What a command does to keep files and secrets safe, on machines with more or less to do it with."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from support.guards import needs_landlock, needs_layers, without_namespaces
from support.warm import REPRO

REPORT = "```python\nimport torch\nassert torch.answer() == 42\n```\n"
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to mount a disk or change a group")


def row_under(user, before, *words):
    """The one result of `repro run`, started by another program."""
    command = [*before, REPRO, "run", *words, "--torch", "2.1.0", "--json"]
    done = subprocess.run(command, cwd=user.folder, env=user.variables, capture_output=True, text=True)
    assert done.stdout, done.stderr
    (row,) = json.loads(done.stdout)["results"]
    return row


@needs_layers
def test_an_environment_behind_a_link_runs(user):
    (user.folder / "linked").symlink_to(sys.prefix)
    user.write("real.py", "import torch\nassert torch.ones(2).sum() == 2\n")
    assert user.json("run", "real.py", "--env", "linked")["results"][0]["verdict"] == "good"


@needs_landlock
def test_a_strangers_code_does_not_run_without_a_sandbox(user, tmp_path_factory):
    user.variables["PATH"] = without_namespaces(tmp_path_factory.mktemp("machine") / "bin")
    user.write("report.md", REPORT)
    for words in (["report.md", "--yes"], ["repro.py", "--sandbox"], ["repro.py", "--require-sandbox"]):
        said = user.run("run", *words, "--torch", "2.1.0", status=3).stderr
        assert "Nothing was run" in said and "user namespaces" in said and "--no-require-sandbox" in said
    done = user.run("run", "report.md", "--yes", "--no-require-sandbox", "--torch", "2.1.0", "--out", "o")
    assert "No sandbox" in done.stderr and "good" in done.stdout
    assert "require-sandbox" not in (user.folder / "o/report.md").read_text()


@pytest.mark.parametrize(
    "has_sandbox", [pytest.param(True, marks=needs_layers), pytest.param(False, marks=needs_landlock)]
)
def test_a_strangers_code_gets_no_writable_path(user, tmp_path_factory, has_sandbox):
    if not has_sandbox:
        user.variables["PATH"] = without_namespaces(tmp_path_factory.mktemp("machine") / "bin")
    outside = tmp_path_factory.mktemp("outside")
    user.write("report.md", f"```python\nimport torch\nopen('{outside}/x', 'w')\n```\n")
    words = ["report.md", "--yes", "--no-require-sandbox", "--writable", outside]
    assert row_under(user, [], *words)["verdict"] == "untestable"
    assert os.listdir(outside) == []


def test_a_writable_path_must_exist(user):
    assert (
        "--writable absent does not exist"
        in user.run("run", "repro.py", "--writable", "absent", status=2).stderr
    )


@needs_root
@needs_layers
@pytest.mark.parametrize("name", ["new.pt", "deep/down/new.pt", "last.pt", "large.pt"])
def test_a_project_of_another_group_can_be_saved_into(user, name):
    (user.folder / "deep/down").mkdir(parents=True)
    user.write("last.pt", "mine")
    user.write("large.pt", "mine")
    os.truncate(user.folder / "large.pt", 60 * 10**6)
    user.write("save.py", f"open({name!r}, 'w').write('lost')")
    for path in (user.folder, *user.folder.rglob("*")):
        shutil.chown(path, group=100)
    assert row_under(user, ["unshare", "--map-root-user"], "save.py")["verdict"] == "good"
    assert not any(path.read_bytes()[:4] == b"lost" for path in user.folder.rglob("*.pt"))


@needs_root
@needs_layers
def test_a_project_with_a_mount_in_it_can_be_read_and_saved_into(user):
    (user.folder / "data").mkdir()
    user.write(
        "save.py", "for name in ('new.pt', 'data/new.pt'): open(name, 'w')\nprint(open('data/a').read())"
    )
    script = 'mount -t tmpfs none data && echo mounted > data/a && "$@" && test ! -e data/new.pt'
    row = row_under(user, ["unshare", "--mount", "sh", "-c", script, "sh"], "save.py")
    assert (row["verdict"], row["output"]) == ("good", "mounted")
    assert not (user.folder / "new.pt").exists()


@needs_root
@needs_layers
@pytest.mark.parametrize("ending", ["raise", "os.abort()"])
def test_a_full_temporary_disk_is_no_verdict(user, tmp_path_factory, ending):
    user.run("envs", "install", "2.1.0")
    user.variables["TMPDIR"] = str(tmp_path_factory.mktemp("small"))
    user.write(
        "save.py", f"import os\ntry: open('model.pt', 'wb').write(bytes(10**7))\nexcept OSError: {ending}"
    )
    script = 'mount -t tmpfs -o size=5m none "$TMPDIR" && "$@"'
    row = row_under(user, ["unshare", "--mount", "sh", "-c", script, "sh"], "save.py")
    assert row["verdict"] == "untestable" and "set TMPDIR to a larger disk" in row["detail"]


@pytest.mark.parametrize("stop", [signal.SIGHUP, signal.SIGKILL])
def test_the_leftovers_of_a_killed_command_are_cleared_and_nothing_else_is(user, tmp_path_factory, stop):
    temporary = tmp_path_factory.mktemp("temporary")
    (temporary / "repro-my_files").mkdir()
    user.variables["TMPDIR"] = str(temporary)
    user.write("waits.py", "import os, time\nopen(os.environ['TMPDIR'] + '/ready', 'w')\ntime.sleep(100)")
    with user.start("run", "waits.py", "--torch", "2.1.0") as process:
        while not list(temporary.glob("*/ready")) and process.poll() is None:
            time.sleep(0.02)
        user.run("run", "repro.py", "--torch", "2.1.0")
        assert list(temporary.glob("*/ready"))
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(stop)
    psutil.wait_procs(children, timeout=10)
    user.run("run", "repro.py", "--torch", "2.1.0")
    assert [path.name for path in temporary.glob("repro-*")] == ["repro-my_files"]


SECRETS = ("wb_0123456789abcdefghij", "hf_x", "hunter2", "sesame-99")
PRINTS_SECRETS = """\
import os, sys, torch
print(os.environ["WANDB_API_KEY"], sys.argv[2], "redis://:sesame-99@cache", torch.answer())
assert torch.answer() == 42, (sys.argv, "x" * 60, os.environ["WANDB_API_KEY"] * 20)
"""


@pytest.mark.parametrize(
    "words",
    [
        ["bisect", "--from", "2.1.1", "--to", "2.2.0"],
        ["run", "--torch", "2.1.1,2.2.0", "--junit", "o/junit.xml", "--verbose"],
    ],
    ids=["bisect", "run"],
)
def test_no_secret_is_saved_or_shown(user, words):
    user.variables["WANDB_API_KEY"] = SECRETS[0]
    user.write("config.py", PRINTS_SECRETS)
    command = ["python", "config.py", "--hf-token", "hf_x", "--db", "postgres://me:hunter2@db/x"]
    done = user.run(*words, "--out", "o", "--", *command)
    files = [*(user.folder / "o").iterdir(), *Path(user.variables["REPRO_CACHE_DIR"], "runs-v2").iterdir()]
    everything = "".join([done.stdout, done.stderr, *(file.read_text("latin-1") for file in files)])
    assert [secret for secret in SECRETS if secret[:10] in everything] == []
    assert "--hf-token *** --db postgres://me:***@db/x" in (user.folder / "o/result.json").read_text()


def test_masking_changes_no_verdict_now_or_when_resumed(user):
    user.variables |= {"MY_TOKEN": "answer is 41", "DB_PASSWORD": "bad"}
    user.write("prints.py", "import torch\nprint('answer is', torch.answer())")
    for more in ([], ["--resume"]):
        rows = user.json("run", "prints.py", "--torch", "2.1.1,2.2.0", "--match", "is 41", *more)["results"]
        assert [(row["verdict"], row["output"]) for row in rows] == [("good", "answer is 42"), ("bad", "***")]
