"""Real calls, replayed in this process. Each side has a function of its own in the operator's place."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from repro.commands.diff.answer import DiffEvidence, answer
from repro.model.closeness import USUAL
from repro.model.observation import Observation
from repro.model.point import Build, Point
from repro.render.terminal.console import make_console
from repro.render.terminal.diff import show_diff
from repro.running.worker.tracing import arguments, raw, replay
from repro.targets.model import Script
from repro.tracing.comparing import Pair, compare
from repro.tracing.logs import Log
from repro.tracing.side import Recording

LABELS = ("old", "new")
PRINTS = Observation("passed", stdout="1")


class Side:
    def __init__(self, label, folder, name, function):
        self.label, self._name, self._function = label, name, function
        self._written, self._read = raw.Log(str(folder / label)), Log(folder / label)

    def replay(self, programs, *, values):
        def in_float32_only(*inputs):
            return (stock if inputs[0].dtype == torch.float64 else self._function)(*inputs)

        stock = getattr(torch, self._name)
        with pytest.MonkeyPatch.context() as patch, torch.random.fork_rng([]):
            patch.setattr(torch, self._name, in_float32_only)
            for program in programs:
                played = replay._execute(torch, "\n".join(program.lines()), self._written, 10**9)
                self._written.write(type="Outcome", number=0, **played)
        outcomes = list(self._read.lines())
        return outcomes[len(outcomes) - len(programs) :]

    def values(self, output):
        return self._read.array(output.start, output.dtype, output.shape)


@pytest.fixture
def diffed(tmp_path):
    def diffed(name, inputs, *functions, runs=(PRINTS, PRINTS), recorded=None):
        log, found = raw.Log(str(tmp_path / "recording")), arguments.Arguments(torch)
        text = found.call(f"torch.{name}", inputs, {})
        place = {"file": "a.py", "line": 1, "through": "", "module": ""}
        saved = arguments.Buffers(log).save(found.tensors, 10**9, grad=True)
        log.write(
            type="Call", operator=f"torch.{name}", text=text, in_place=False, settings=[], **place, **saved
        )
        read = Log(tmp_path / "recording")
        recordings = [Recording(read, run, tuple(read.lines())) for run in recorded or runs]
        sides = [Side(label, tmp_path, name, one) for label, one in zip(LABELS, functions, strict=True)]
        runner = SimpleNamespace(in_parallel=lambda tasks, width: [task() for task in tasks])
        comparison = compare(Pair(sides, runner, 1, USUAL), recordings)
        points = [Point(Build(label, label, "pypi", label)) for label in LABELS]
        evidence = DiffEvidence(runs, recordings, comparison, [], USUAL)
        return answer(Script("a.py", ""), points, evidence, None)

    return diffed


def shown(result, capsys, **options):
    show_diff(make_console(), result, **options)
    return capsys.readouterr().out


REMAINDER, SUM = torch.remainder, torch.sum


def in_float64(a, b):
    return REMAINDER(a.double(), b).to(a.dtype)


@pytest.mark.parametrize(
    ("value", "dtype", "scalar"),
    [
        (3.7, torch.float32, 0.1),
        (100, torch.bfloat16, 0.3),
        (100, torch.half, 0.3),
        (9984, torch.bfloat16, 1001),
    ],
)
def test_the_reference_rounds_a_scalar_as_torch_does(diffed, value, dtype, scalar):
    inputs = (torch.tensor([value], dtype=dtype), scalar)
    (finding,) = diffed("remainder", inputs, lambda a, b: a * 0 - 1e-3, REMAINDER).findings
    assert finding.wrong == "old" and finding.detail.endswith("new is right")


def test_a_side_that_keeps_the_scalar_as_written_is_not_wrong(diffed):
    (finding,) = diffed("remainder", (torch.tensor([3.7]), 0.1), in_float64, REMAINDER).findings
    assert (finding.kind, finding.wrong) == ("value", None)


def cancelling(scale, seed, *shape):
    values = np.random.default_rng(seed).normal(size=shape) * scale
    return torch.tensor(values - values.mean(-1, keepdims=True), dtype=torch.float32)


def one_by_one(values, dim):
    return torch.tensor(values.numpy().cumsum(dim).take(-1, dim))


def backwards(values, dim):
    return one_by_one(values.flip(dim), dim)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e3, 1e8])
@pytest.mark.parametrize("rows", [1, 200])
def test_a_sum_that_cancels_in_another_order_is_rounding(diffed, scale, rows):
    (finding,) = diffed("sum", (cancelling(scale, 1, rows, 100), 1), one_by_one, backwards).findings
    assert finding.kind == "rounding"


def test_a_product_that_cancels_in_another_order_is_rounding(diffed):
    inputs = (cancelling(1e4, 0, 3, 100), torch.full((100, 2), 0.37))
    orders = (lambda a, b, add=add: add(a[:, :, None] * b, 1) for add in (one_by_one, backwards))
    (finding,) = diffed("mm", inputs, *orders).findings
    assert finding.kind == "rounding"


@pytest.mark.parametrize(("scale", "error"), [(1e3, 0.1), (1, 1e-3)])
def test_one_sum_that_is_off_among_many_that_cancel_is_wrong(diffed, scale, error):
    values = torch.cat([cancelling(scale, 0, 1, 100), cancelling(1e9, 1, 50, 100)])
    off = torch.tensor([error] + [0] * 50)
    (finding,) = diffed("sum", (values, 1), lambda a, dim: SUM(a, dim) + off, one_by_one).findings
    assert (finding.kind, finding.wrong) == ("value", "old")


def test_half_precision_is_still_expected_to_add_in_float32(diffed):
    values = torch.cat([torch.ones(4096), -torch.ones(4000)]).bfloat16()
    (finding,) = diffed("sum", (values,), lambda a: SUM(a) + 16, SUM).findings
    assert finding.wrong == "old"


def test_the_table_and_the_detail_give_one_relative_error(diffed, capsys):
    result = diffed("sum", (torch.tensor([1e6, 0]),), lambda a: SUM(a) + 1.5, SUM)
    (finding,) = result.findings
    assert (finding.largest_error, finding.relative_error) == (1.5, pytest.approx(1.5e-6, rel=1e-3))
    assert "1.5 (relative 1.5e-06)" in finding.detail and "torch.sum  1.5e-06" in shown(result, capsys)


def test_a_real_error_is_relative_to_the_right_result_and_not_to_the_inputs(diffed):
    (finding,) = diffed("amin", (torch.tensor([10.0, 50, 60, 70]),), lambda a: a[0] / 2, torch.amin).findings
    assert finding.relative_error == 0.5 and "old is off by 5 (relative 0.5)" in finding.detail


def test_a_finding_in_a_gradient_says_that_the_upstream_one_is_made_up(diffed, capsys):
    def doubled_gradient(a):
        return 2 * SUM(a) - SUM(a).detach()

    result = diffed("sum", (torch.ones(3, requires_grad=True),), doubled_gradient, SUM)
    assert result.summary.startswith("The gradient of torch.sum is wrong on old")
    assert "made-up upstream gradient" in result.findings[0].detail


def test_runs_that_print_nothing_are_not_said_to_agree(diffed, capsys):
    text = shown(diffed("sum", (torch.ones(3),), SUM, SUM, runs=[Observation("passed")] * 2), capsys)
    assert "prints nothing to compare" in text.partition("\n")[0] and "runs agree" not in text


def test_a_failure_that_recording_hides_is_still_named(diffed):
    failed, passed = Observation("exception", "RuntimeError", "no"), Observation("passed")
    (note,) = diffed("sum", (torch.ones(3),), SUM, SUM, runs=[failed] * 2, recorded=[passed] * 2).notes
    assert note.endswith("RuntimeError: no") and "not seen" not in note


def test_saving_is_offered_only_if_nothing_was_saved(diffed, capsys):
    result = diffed("sum", (torch.ones(3),), lambda a: -SUM(a), SUM)
    result = replace(result, findings=(replace(result.findings[0], script="pass"),))
    assert "--out DIR" in shown(result, capsys) and "--out DIR" not in shown(result, capsys, is_saved=True)


def test_a_change_of_rounding_is_put_beside_the_older_build_s_noise(diffed, capsys):
    values = torch.rand(64, 1000, generator=torch.Generator().manual_seed(0))
    result = diffed("sum", (values, 1), SUM, lambda values, dim: SUM(values.flip(1), dim))
    assert "within the noise that old already has" in result.summary
    assert "the noise of old" in shown(result, capsys)
    noisier = diffed("sum", (values, 1), SUM, lambda values, dim: SUM(values, dim) * (1 + 5e-6))
    assert noisier.findings[0].kind == "rounding" and noisier.findings[0].times_noise > 10
    assert "within the noise" not in noisier.summary
