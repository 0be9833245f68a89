"""`repro audit` from end to end, on the installed torch."""

import json
import os
import subprocess
import sys

import pytest
from rich.console import Console
from support.warm import run_repro

import repro
from repro.auditing.steps import Steps
from repro.commands.new import create_entry
from repro.errors import NoAnswerError, UsageError
from repro.render.terminal.audit import show_audit

TARGET = """\
import torch
from torch import nn

torch.manual_seed(0)
tokens = torch.randint(1, 50, (16, 256)) * (torch.rand(16, 256) < 0.2)
model = nn.Sequential(nn.Embedding(50, 8), nn.Dropout(0.1), nn.Linear(8, 2)).bfloat16()
for step in range(40):
    model.zero_grad()
    with torch.set_grad_enabled(step >= 10): loss = model(tokens).float().mean()
    if step >= 10: loss.backward()
with torch.autocast("cpu"):
    torch.mm(torch.randn(8, 512), torch.randn(512, 8))
print(f"gradient {model[0].weight.grad.float().norm():.3f}")
"""

COMPILED = """\
import torch

def reordered(graph, examples):
    return lambda *inputs: [one / 3 * 3 for one in graph(*inputs)]

x = torch.randn(1000, requires_grad=True)
torch.compile(lambda x: x.sin(), backend="eager")(x).sum().backward()
torch.compile(lambda x: x.cos(), backend=reordered)(x)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("audit")


def audit(folder, source, **options):
    (folder / "train.py").write_text(source)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return repro.audit("train.py", env=sys.executable, threads=1, **options)


@pytest.fixture(scope="module")
def result(folder):
    return audit(folder, TARGET, out="out")


def test_a_finding_says_where_how_it_grows_whether_it_matters_and_what_mends_it(result):
    (found,) = result.findings
    assert (found.operator, found.pass_) == ("torch.nn.functional.embedding", "backward")
    assert (found.dtype, found.file, found.line, found.module) == ("bfloat16", "train.py", 9, "0")
    assert found.error > 0.5 and found.allowed < 0.02
    assert "size" in found.depends_on and found.curve[0].error < found.error / 4
    assert found.effect.output == "different"
    assert found.cast.inputs == ("float32",) and found.cast.error < 0.01


def test_it_says_what_was_not_checked_and_checks_few_repeats(result):
    assert {one.operator: one.why for one in result.unchecked} == {
        "torch.nn.functional.dropout": "it draws random numbers"
    }
    assert result.calls_checked < result.calls_made / 5


def test_the_result_is_saved_and_shown_and_the_script_fails(result, folder):
    assert json.loads((folder / "out/result.json").read_text()) == result.to_json()
    assert (folder / "out/finding_1.png").read_bytes().startswith(b"\x89PNG")
    script = folder / "out/finding_1.py"
    assert len(script.read_text().splitlines()) < 25
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert "AssertionError: the gradient of embedding is off by" in done.stderr
    show_audit(console := Console(record=True, markup=False), result, is_saved=True)
    assert "train.py:9, in module 0" in console.export_text()


def test_a_catalogue_s_bug_is_named_and_its_fix_mends_it(tmp_path):
    source = "import torch\npoints = 1000 + torch.randn(64, 3)\ntorch.cdist(points, points + 0.01)"
    (tmp_path / "near.py").write_text(source)
    words = ["audit", "near.py", "--env", sys.executable, "--fail-on-bad", "--json"]
    stock, fixed = (run_repro(words + more, tmp_path, dict(os.environ)) for more in ([], ["--fixed"]))
    assert (stock.returncode, fixed.returncode) == (1, 0)
    (found,) = json.loads(stock.stdout)["findings"]
    assert (found["entry"], found["has_fix"]) == ("cdist-cancellation", True)
    assert found["effect"]["why"] == "the target prints nothing"


def test_no_remedy_is_said_to_have_failed_if_none_was_tried(tmp_path, monkeypatch):
    (tmp_path / "near.py").write_text(
        "import torch\npoints = 1000 + torch.randn(64, 3)\ntorch.cdist(points, points)"
    )
    run = Steps.run_without_target
    monkeypatch.setattr(
        Steps, "run_without_target", lambda steps, step, **_: run(steps, step, saved="lost", output="")
    )
    (found,) = repro.audit(tmp_path / "near.py", env=sys.executable).findings
    assert not found.explained


def test_a_wrong_gradient_does_not_reach_an_output_that_comes_before_it(tmp_path):
    source = """import torch
torch.manual_seed(0)
norm = torch.nn.LayerNorm(64).bfloat16()
result = norm(torch.randn(2048, 64).bfloat16()).double()
print(result.pow(3).sum().item())
result.mean().backward()
"""
    (found,) = audit(tmp_path, source).findings
    assert (found.pass_, found.effect.output) == ("backward", "same")


def test_nothing_found_is_said_only_of_what_was_checked(tmp_path):
    result = audit(tmp_path, "import torch\ntorch.rand(3).exp()\nraise ValueError('halfway')")
    assert result.summary == "Nothing found in the 1 call checked, but the target stopped early."
    with pytest.raises(NoAnswerError, match="its inputs are float64"):
        audit(tmp_path, "import torch\ntorch.rand(3, dtype=torch.float64).exp()")


def test_compiled_calls_that_differ_by_no_more_than_rounding(tmp_path):
    result = audit(tmp_path, COMPILED)
    assert [(one.line, one.verdict) for one in result.compiled] == [(7, "same"), (8, "rounding")]
    assert result.compiled[0].gradients_checked == 1 and not result.is_bad


def test_a_finding_becomes_an_entry_whose_check_sizes_and_fix_work(result, folder, monkeypatch):
    monkeypatch.chdir(folder)
    create_entry("ours", folder / "bugs", None, folder / "out/finding_1.py")
    (row,) = repro.run("ours", catalogue="bugs", env=sys.executable, device="cpu", sizes="16").results
    assert row.verdict == "bad" and "accurate (cpu): off by" in row.detail
    stock, fixed = row.checks
    assert (stock.dtype, fixed.fixes) == ("bfloat16", ("nn.functional.embedding (fix.py)",))
    assert stock.error < stock.tolerance
    (row,) = repro.run("out/finding_1.py", catalogue="bugs", env=sys.executable, fixed=True).results
    assert (row.verdict, row.fixes) == ("good", ("nn.functional.embedding (ours)",))


def test_another_script_is_refused_as_a_finding(tmp_path):
    (tmp_path / "bug.py").write_text("import torch\nassert torch.ones(1) < 0.5\n")
    with pytest.raises(UsageError, match="Pass any other as --script"):
        create_entry("ours", tmp_path, None, tmp_path / "bug.py")
    assert not (tmp_path / "ours").exists()
