"""`repro.diff` on two real releases, once, with a target that has a little of everything."""

import json

import pytest
from rich.console import Console
from support.history import History

import repro
from repro.errors import UsageError
from repro.render.terminal.diff import show_diff

TARGET = """\
import torch
import torch.nn.functional as F

class Pool(torch.nn.Module):
    def forward(self, table):
        return F.embedding_bag(torch.tensor([4, 1, 3, 2]), table, torch.tensor([0, 3]), mode="mean")

model = torch.nn.Sequential(torch.nn.Sequential(Pool()), torch.nn.ReLU(inplace=True), torch.nn.Linear(4, 2))
table = torch.arange(350.0).view(50, 7)[:, :4]
for step in range(200):
    model(table).sum().backward()
try:
    torch.tensor([7]) / torch.tensor([2])
except RuntimeError:
    pass
if hasattr(torch, "amax"):
    torch.amax(table, 0)
torch.ones(3).to_sparse().add(torch.ones(3).to_sparse())
torch.cat([torch.ones(1)] * 3000)
torch.empty(1000)
torch.cdist(*2 * [1000 + torch.rand(64, 3)])
print(torch.jit.script(F.relu) is not None, model(table).sum().item())
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("diff")


@pytest.fixture(scope="module")
def result(folder, tmp_path_factory):
    (folder / "train.py").write_text(TARGET)
    history = History(tmp_path_factory.mktemp("clone") / "pytorch")
    for subject in ("Start", "Tidy the docs", "Let __truediv__ and div take integer tensors", "Tidy again"):
        history.commit(subject, {"aten/notes.cpp": subject})
    history.git("tag", "v1.6.0", "HEAD~3")
    history.git("tag", "v1.7.0")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return repro.diff("train.py", torch="1.6.0,1.7.0", out="out", repo=history.path)


@pytest.mark.releases
def test_findings_come_most_serious_first_with_their_place_and_the_wrong_side(result):
    error, value = (one for one in result.to_json()["findings"] if one["kind"] != "rounding")
    assert (error["operator"], error["kind"], error["line"]) == ("torch.Tensor.__truediv__", "error", 13)
    assert error["prints"]["1.7.0"] == "no error"
    assert (
        value.items()
        >= {
            "operator": "torch.nn.functional.embedding_bag",
            "kind": "value",
            "pass": "forward",
            "file": "train.py",
            "line": 6,
            "module": "0.0",
            "wrong": "1.6.0",
        }.items()
    )
    assert value["largest_error"] > 1
    assert len(value["script"].splitlines()) < 25
    assert value["prints"]["1.6.0"] != value["prints"]["1.7.0"]


@pytest.mark.releases
def test_it_names_what_is_wrong_on_both_builds(result):
    assert [(one.operator, one.line) for one in result.wrong_on_both] == [("torch.cdist", 21)]
    assert result.summary.endswith("On both builds, torch.cdist is wrong.")


@pytest.mark.releases
def test_it_says_what_was_not_checked_and_keeps_few_repeats(result):
    assert {one.operator for one in result.unchecked} == {"torch.amax", "torch.cat", "torch.jit.script"}
    assert result.calls_checked < 60 and result.calls_made > 2000


@pytest.mark.releases
def test_the_result_is_saved_and_shown(result, folder):
    assert json.loads((folder / "out/result.json").read_text()) == result.to_json()
    assert (folder / "out/finding_2.py").read_text() == result.findings[1].script
    show_diff(console := Console(record=True, markup=False), result)
    shown = console.export_text()
    assert shown.startswith("torch.Tensor.__truediv__ fails on 1.6.0, at train.py:13.")
    assert "train.py:6, in 0.0" in shown


@pytest.mark.releases
def test_the_first_finding_ranks_the_commits(result):
    assert "integer tensors" in result.suspects[0].subject


@pytest.mark.parametrize(
    ("target", "options", "cause"),
    [
        ("remainder-nan", {}, "is a reproducer"),
        (["--", "true"], {}, "two builds, and was given 0"),
        (["a.py", "b.py"], {}, "one target"),
        ("a.py", {"rtol": -1}, "--rtol takes a number"),
    ],
)
def test_bad_input_is_refused_with_its_cause(target, options, cause):
    with pytest.raises(UsageError, match=cause):
        repro.diff(target, **options)
