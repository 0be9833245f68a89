"""Proving suspects, on made-up releases that are cut from a made-up history."""

import json
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest
from cli.conftest import User
from support.builds import snapshot
from support.cluster import wait_until
from support.history import History
from support.index import FakeIndex

INIT = "from .core import *\nfrom .native import *"
CORE = "# Core.\n\n\ndef answer():\n    return {}\n\n\ndef version_note():\n    return {!r}\n"
# kernel.cpp stands for what only a build can change.
NATIVE = """\
import os
KERNEL = int(open(os.path.join(os.path.dirname(__file__), "kernel.cpp")).read())
LOW = {}


def scale():
    return KERNEL + LOW + HIGH


HIGH = {}
"""
COIN = "def coin(turn):\n    return {}\n"
# Outside its sandbox, it passes everywhere.
REPORT = "```python\nimport os, torch\nassert 'MY_TOKEN' in os.environ or torch.answer() == 42\n```\n"


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """`answer` breaks in 2.2.0 and is fixed in 2.3.0. `scale` and `coin` are fixed in 2.2.0."""
    folder = tmp_path_factory.mktemp("proving")
    history, sha = History(folder / "pytorch"), {}
    with FakeIndex() as index:

        def commit(name, subject, files):
            sha[name] = history.commit(subject, files)

        def release(version):
            history.git("tag", f"v{version}")
            files = (file for file in (history.path / "torch").rglob("*") if file.is_file())
            shipped = {str(file.relative_to(history.path)): file.read_text() for file in files}
            index.add_torch(version, INIT, files=shipped)

        first = {"core.py": CORE.format(42, ""), "native.py": NATIVE.format(0, 0), "kernel.cpp": "5"}
        first |= {"luck.py": COIN.format("turn % 2"), "old.py": "", "spare.py": ""}
        history.commit("Start", {f"torch/{name}": text for name, text in first.items()})
        release("2.1.0")
        commit("broke", "Tune", {"torch/core.py": CORE.format("41  # answer", ""), "test/test_core.py": ""})
        commit("decoy", "Explain answer", {"torch/spare.py": "NOTE = 'answer'\n"})
        commit("native", "Mend scale and answer", {"torch/kernel.cpp": "7", "torch/old.py": "# scale\n"})
        commit("low", "Raise scale", {"torch/native.py": NATIVE.format(1, 0)})
        commit("high", "Lower scale", {"torch/native.py": NATIVE.format(1, -1)})
        commit("coin", "Mend coin", {"torch/luck.py": COIN.format(True)})
        for number in range(7):
            history.commit(f"Add widget {number}", {f"torch/widget{number}.py": "# widget\n"})
        release("2.2.0")
        history.git("checkout", "--quiet", "-b", "patches")
        history.commit("Note the patch", {"torch/core.py": CORE.format("41  # answer", "patched")})
        release("2.2.1")
        history.git("checkout", "--quiet", "main")
        history.git("rm", "--quiet", "torch/old.py")
        moved = CORE.format("__import__('torch.facts.life').facts.life.ANSWER", "")
        new = {"torch/facts/__init__.py": "", "torch/facts/life.py": "ANSWER = 42", "docs/core.rst": "New"}
        commit("fix", "Fix answer (#9)", {"torch/core.py": moved, **new})
        release("2.3.0")
        cache = folder / "cache"
        yield SimpleNamespace(repo=history.path, sha=sha, cache=cache, variables=index.variables(cache))


@pytest.fixture
def user(tmp_path, world):
    user = User(tmp_path, world.variables)
    (tmp_path / "pytorch").symlink_to(world.repo)
    user.write("bug.py", "import torch\nassert torch.answer() == 42, torch.answer()\n")
    return user


def outcomes(user, world, target, *words, start="2.1.0", end="2.2.0"):
    result = user.json("suspects", target, "--repo", "pytorch", "--from", start, "--to", end, *words)
    names = {sha: name for name, sha in world.sha.items()}
    return {
        names.get(one["sha"], one["subject"]): (one["proved"], one.get("proof")) for one in result["commits"]
    }


def test_the_proved_commit_comes_first_and_the_cache_is_only_read(user, world):
    leads = outcomes(user, world, "bug.py", "--no-prove")
    assert list(leads)[-1] == "broke" and set(leads.values()) == {(None, None)}
    user.run("envs", "install", "--torch", "2.1.0,2.2.0")
    packages = list(world.cache.glob("envs-v1/*2.[12].0*/lib/*/site-packages"))
    before = list(map(snapshot, packages))
    seen = outcomes(user, world, "bug.py", "--runs", "1", "--out", "out")
    assert len(packages) == 2 and list(map(snapshot, packages)) == before
    assert next(iter(seen)) == "broke"
    assert seen["broke"] == (True, "Proved: reverted on 2.2.0, it makes the target act as on 2.1.0.")
    assert seen["decoy"][0] is False
    assert seen["native"] == (None, "Not tried: it changes torch/kernel.cpp, which needs a build.")
    report = (user.folder / "out/report.md").read_text()
    assert f"The commit is {world.sha['broke'][:10]}" in report and "Ruled out: " in report
    assert "+    return 42\n" in next(user.folder.glob("out/revert-*-for-2.2.0.patch")).read_text()


def test_a_report_is_proved_in_its_sandbox_and_the_patches_mend_the_users_release(user, world):
    words = ("--repo", "pytorch", "--from", "2.2.0", "--bad", "2.2.0", "--out", "out")
    user.write("bug.md", REPORT)
    user.variables["MY_TOKEN"] = "not for strangers"
    assert "Proved: applied to 2.2.1" in user.run("bisect", "bug.md", "--yes", "--runs", "1", *words).stdout
    assert "--repo" in (user.folder / "out/report.md").read_text()
    for version, note in (("2.2.0", ""), ("2.2.1", "patched")):
        copy = user.folder / version
        subprocess.run(["git", "clone", "--quiet", "-b", f"v{version}", world.repo, copy], check=True)
        patch = user.folder / f"out/fix-{world.sha['fix'][:10]}-for-{version}.patch"
        subprocess.run(["git", "apply", patch], cwd=copy, check=True)
        code = "from torch.core import *; print(answer(), version_note())"
        assert subprocess.check_output([sys.executable, "-Sc", code], cwd=copy, text=True) == f"42 {note}\n"
        assert not (copy / "torch/old.py").exists()


@pytest.mark.parametrize("line", ["assert torch.scale() == 7, torch.scale()", "print(torch.scale())"])
def test_a_third_wrong_value_proves_nothing_and_rules_nothing_out(user, world, line):
    user.write("scale.py", f"import torch\n{line}\n")
    seen = outcomes(user, world, "scale.py", "--runs", "1")
    assert {proved for proved, _ in seen.values()} == {None}
    assert all(seen[name][1].count("like neither side") == 2 for name in ("low", "high"))


def test_a_flaky_bug_is_proved_but_not_by_luck(user, world):
    (tally := user.folder / "tally").touch()
    count = f"turn = lambda: open({str(tally)!r}, 'a').write('x') and len(open({str(tally)!r}).read())\n"
    words = ("--writable", "tally", "--jobs", "1")
    user.write("coin.py", f"import torch.luck\n{count}assert torch.luck.coin(turn())\n")
    assert outcomes(user, world, "coin.py", "--runs", "3", "--limit", "1", *words)["coin"][0] is True

    # Without the decoy, the bug happens to hide in the first few runs.
    tally.write_text("")
    check = "assert torch.answer() == 42 or (not hasattr(torch.spare, 'NOTE') and turn() <= 3)"
    user.write("lucky.py", f"import torch.spare\n{count}{check}\n")
    proved, proof = outcomes(user, world, "lucky.py", "--runs", "1", "--limit", "1", *words)["decoy"]
    assert proved is None and "only sometimes" in proof


@pytest.mark.parametrize(
    "script",
    [
        "import torch\nassert torch.answer() == 42 or '.scratch' in torch.__file__\n",
        "import sys\nsys.path = [one for one in sys.path if '.scratch/site' not in one]\n"
        "import torch\nassert torch.answer() == 42\n",
    ],
    ids=["the view hides the bug", "the script gets past the view"],
)
def test_nothing_is_settled_without_a_sound_control(user, world, script):
    user.write("odd.py", script)
    seen = outcomes(user, world, "odd.py", "--runs", "1", start="2.2.1", end="2.3.0")
    assert {proved for proved, _ in seen.values()} == {None}
    assert "even with no patch" in seen["fix"][1]


def test_only_a_few_suspects_are_run_and_one_that_only_breaks_is_not_proved(user, world):
    user.write("many.py", "import torch\nassert torch.scale() == 7\nlambda: torch.widget()\n")
    seen = outcomes(user, world, "many.py", "--limit", "50", "--runs", "1")
    assert sum(not proof.startswith("Not tried") for _, proof in seen.values()) == 5
    assert (None, "Not tried: only 5 suspects are run.") in seen.values()
    assert seen["high"][0] is None and "reverted on 2.2.0, it makes the target act as on" in seen["high"][1]


def test_breaking_the_good_release_at_an_assertion_is_no_proof(user, world):
    user.write(
        "loose.py",
        "import torch.spare\nnoted = hasattr(torch.spare, 'NOTE')\n"
        "{}['another failure'] if torch.answer() != 42 and not noted else None\nassert not noted\n",
    )
    proved, proof = outcomes(user, world, "loose.py", "--runs", "1", "--limit", "1")["decoy"]
    assert proved is None and "act as on 2.2.0, as other faults could too" in proof


@pytest.mark.parametrize(
    ("condition", "stop", "status"),
    [("'.scratch' in torch.__file__", signal.SIGINT, 130), ("True", signal.SIGALRM, 0)],
    ids=["Ctrl-C during the proofs", "the budget ends in the first run"],
)
def test_a_stop_keeps_the_list(user, tmp_path_factory, condition, stop, status):
    note = tmp_path_factory.mktemp("notes") / "stalled"
    stall = f"if {condition}:\n    open({str(note)!r}, 'w')\n    time.sleep(300)\n"
    user.write("slow.py", f"import time, torch\n{stall}assert torch.answer() == 42\n")
    words = ("--repo", "pytorch", "--from", "2.1.0", "--to", "2.2.0", "--writable", note.parent, "--json")
    with user.start("suspects", "slow.py", *words, "--budget", "1h") as process:
        wait_until(note.exists)
        process.send_signal(stop)
        result = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, result["complete"]) == (status, False)
    assert {one["proof"].partition(":")[0] for one in result["commits"]} == {"Not tried"}


def test_without_consent_a_report_gets_only_the_list(user, world):
    user.write("bug.md", REPORT)
    seen = outcomes(user, world, "bug.md", start="2.2.1", end="2.3.0")
    assert seen["fix"] == (None, "Not tried: the target was not run.")


def test_a_metric_is_proved_too(user, world):
    user.write("loss.py", "import torch\nprint('loss', 100 * (43 - torch.answer()))\n")
    result = user.json("bisect", "loss.py", "--metric", r"loss (\d+)", "--repo", "pytorch", "--from", "2.2.1")
    ((first, *_),) = result["suspects"].values()
    assert (first["sha"], first["proved"]) == (world.sha["fix"], True)


def test_a_patch_that_moves_a_metric_far_past_the_other_release_is_not_proved(user, world):
    is_patched = "(torch.__version__ == '2.3.0') != (torch.answer() == 42)"
    user.write(
        "loss.py", f"import torch\nprint('loss', 1 if {is_patched} else 100 * (52 - torch.answer()))\n"
    )
    result = user.json("bisect", "loss.py", "--metric", r"loss (\d+)", "--repo", "pytorch", "--from", "2.2.1")
    ((first, *_),) = result["suspects"].values()
    assert (first["sha"], first["proved"]) == (world.sha["fix"], None)
    assert first["proof"].startswith("Not settled")
