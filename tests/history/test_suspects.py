import pytest
from support.history import History

from repro.errors import UsageError
from repro.history.clues import find_clues
from repro.history.repository import Repository
from repro.history.suspects import rank_suspects
from repro.history.words import Matcher, key
from repro.targets.model import Script

SCRIPT = Script("bug.py", "import torch\nx = torch.ones(0, 3)\ntorch.nn.BatchNorm1d(3)(x).sum()\n")
NATIVE = "aten/src/ATen/native"


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Main, with two release branches and a nightly one."""
    history = History(tmp_path_factory.mktemp("history") / "pytorch")
    sha = history.sha = {}
    sha["root"] = history.commit("Start", {"version.txt": "1.4.0a0\n"})
    history.git("branch", "release/1.4")
    sha["picked"] = history.commit("Speed up batch_norm (#10)", {f"{NATIVE}/Fast.cpp": "a"}, days=30)
    sha["bump 1.5"] = history.commit("Bump", {"version.txt": "1.5.0a0\n"})
    sha["true"] = history.commit(
        "Fix batch norm for empty inputs (#11)", {f"{NATIVE}/Norm.cpp": "b"}, days=30
    )
    sha["docs"] = history.commit("Document BatchNorm1d on empty inputs (#12)", {"docs/nn.rst": "c"})
    sha["cuda"] = history.commit("Empty batch_norm on CUDA (#13)", {f"{NATIVE}/cuda/Norm.cu": "d"})
    sha["diff"] = history.commit("Tidy (#14)", {f"{NATIVE}/Other.cpp": "at::native_batch_norm(x);"})
    sha["adamw"] = history.commit("Refactor (#15)", {"torch/optim/adamw.py": "e"})
    sha["issue"] = history.commit("Guard (#16)\n\nFixes #29578", {f"{NATIVE}/Guard.cpp": "f"})
    history.git("tag", "v1.5.0")
    sha["bump 1.6"] = history.commit("Bump", {"version.txt": "1.6.0a0\n"}, days=30)
    sha["late"] = history.commit("Late batch_norm change (#17)", {f"{NATIVE}/Late.cpp": "g"})

    history.git("checkout", "--quiet", "release/1.4")
    history.commit("[1.4] Speed up batch_norm (#10) (#20)", {f"{NATIVE}/Fast.cpp": "a"})
    history.git("tag", "v1.4.0")
    sha["patch"] = history.commit("Disable batch_norm's fast path (#21)", {f"{NATIVE}/Fast.cpp": "h"})
    history.git("tag", "v1.4.1")
    history.git("checkout", "--quiet", "-b", "nightly")
    sha["nightly"] = history.commit(f"2020-11-20 nightly release ({sha['cuda']})")
    history.git("checkout", "--quiet", "main")
    return history


@pytest.fixture(scope="module")
def untagged(history):
    clone = history.path.with_name("untagged")
    history.git("clone", "--quiet", "--no-tags", "--single-branch", "--bare", ".", str(clone))
    return clone


def ranked(history, start, end, target=SCRIPT, repo=None, **options):
    names = {sha: name for name, sha in history.sha.items()}
    return [names[s.sha] for s in rank_suspects(repo or history.path, start, end, target, **options)]


def test_reachable_code_comes_first_and_a_cherry_pick_is_no_difference(history):
    order = ranked(history, "1.4.0", "1.5.0")
    assert order[0] == "true"
    assert sorted(order[1:]) == ["cuda", "diff", "docs"]
    assert ranked(history, "v1.5.0", "v1.4.0") == order


def test_each_has_its_reason_and_pull_request(history):
    (suspect,) = rank_suspects(history.path, "1.4.0", "1.5.0", SCRIPT, limit=1)
    assert (suspect.why, suspect.pull_request) == ("BatchNorm1d in subject; empty in subject", 11)


def test_release_branches(history):
    assert ranked(history, "1.4.0", "1.4.1") == ["patch"]
    why = {suspect.sha: suspect.why for suspect in rank_suspects(history.path, "1.4", "1.5", SCRIPT)}
    assert "only the older side" in why[history.sha["patch"]]


def test_the_traceback_and_the_issue_are_clues(history):
    error = '  File "/lib/torch/optim/adamw.py", line 9, in step\nUnboundLocalError: no'
    assert ranked(history, "1.4.0", "1.5.0", Script("a.py", "f()"), error=error) == ["adamw"]
    assert ranked(history, "1.4.0", "1.5.0", Script("github.com/a/b/issues/29578", "f()")) == ["issue"]


def test_without_tags_version_bumps_stand_in(history, untagged):
    repository = Repository(untagged)
    assert repository.resolve_range("1.4.1", "1.5.0") == (history.sha["root"], history.sha["bump 1.6"])
    assert "tags are missing" in repository.guesses[0]
    assert "late" in ranked(history, "1.5.0", "1.5.1", repo=untagged)


def test_nightlies_and_source_builds(history, untagged):
    repository, sha = Repository(history.path), history.sha
    assert repository.resolve(sha["nightly"]) == sha["cuda"]
    assert repository.resolve("1.5.0.dev20201120+cpu") == sha["cuda"]
    assert repository.resolve(f"1.5.0a0+git{sha['docs'][:7]}") == sha["docs"]
    assert Repository(untagged).resolve("1.5.0.dev20201115") == sha["true"]


@pytest.mark.parametrize(
    ("start", "end", "message"),
    [
        ("1.4.0", "2.5.1", "no commit for 2.5.1"),
        ("--all", "main", "no commit for --all"),
        ("main", "HEAD", "one"),
    ],
)
def test_wrong_ends(history, start, end, message):
    with pytest.raises(UsageError, match=message):
        ranked(history, start, end)


def test_a_folder_that_is_no_repository(tmp_path):
    with pytest.raises(UsageError, match="not a git repository"):
        Repository(tmp_path / "absent")


def test_a_partial_clone_is_ranked_without_the_diffs_it_lacks(history):
    clone = history.path.with_name("partial")
    history.git("config", "uploadpack.allowFilter", "true")
    history.git("clone", "--quiet", "--bare", "--filter=blob:none", history.path.as_uri(), str(clone))
    assert sorted(ranked(history, "1.4.0", "1.5.0", repo=clone)) == ["cuda", "docs", "true"]


def test_one_name_in_many_spellings():
    matcher = Matcher([key("BatchNorm2d"), "nan", "add"])
    for text in ("batch_norm", "Batch norms", "cudnn_batchnorm_fn", "BatchNorm1D"):
        assert matcher.in_prose(text) == {"batchnorm"}
    assert matcher.in_prose("NaNs in padding, address") == {"nan"}
    assert matcher.in_code("batch, norm") == set()


def test_clues_come_from_torch_and_from_the_chosen_test():
    source = (
        "import numpy as np\ndef test_a(x):\n    np.cumsum(x.fmod(2) @ x)\ndef test_b(x):\n    x.sort()\n"
    )
    clues = find_clues(Script("t.py::test_a", source, test="test_a"))
    assert sorted(clue.name for clue in clues.values()) == ["fmod", "matmul"]
