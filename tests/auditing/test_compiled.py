"""Judging compiled results: on saved tensors, and the ladder of backends on made-up logs."""

import pickle
from types import SimpleNamespace

import pytest
import torch

from repro.auditing.compiled import compiled_calls
from repro.auditing.steps import Compiles, StepLog
from repro.model.observation import Observation
from repro.progress import Progress
from repro.running.worker.auditing import comparing
from repro.running.worker.tracing import raw
from repro.tracing.logs import Log

EXACT = torch.linspace(1, 2, 1000, dtype=torch.float64)
EAGER = EXACT.float()
PASSED = Observation("passed")


class Steps:
    """Each run saves the tensor that it is given here, and the real comparison reads those."""

    stopped = ""

    def __init__(self, folder, draws, results):
        self.folder, self.draws, self.results, self.compilations = folder, draws, results, []
        self.save("eager", results.get("uncompiled", EAGER))

    def save(self, name, values):
        outputs = values if isinstance(values, dict) else {"result": values}
        records = (
            (("a.py", 1, 1, output), one, tuple(one.shape), self.draws, torch.float32)
            for output, one in outputs.items()
        )
        (self.folder / name).write_bytes(b"".join(map(pickle.dumps, records)))

    def run_with_target(self, step, name, backend="inductor", nudges=-1):
        self.compilations += [backend] * (nudges < 0)
        self.save(
            name, self.results.get("uncompiled", EXACT) if nudges >= 0 else self.results.get(backend, EAGER)
        )
        return SimpleNamespace(run=self.results.get("ending", PASSED))

    def run_without_target(self, step, name, nudged, ended):
        path = self.folder / f"log-{name}-{len(nudged)}"
        comparing.start(None, raw.Log(str(path)), str(self.folder), name, nudged, ended)
        return StepLog(Observation("passed"), Log(path))


def judged(folder, draws=False, **results):
    steps = Steps(folder, draws, results)
    checked = SimpleNamespace(
        run=PASSED, all=lambda kind: [Compiles(file="a.py", line=1, backend="inductor")]
    )
    (call,) = compiled_calls(checked, steps, Progress())
    return call, steps.compilations


@pytest.mark.parametrize(("result", "verdict"), [(EAGER, "same"), (EAGER / 3 * 3, "rounding")])
def test_sound_code_costs_one_compilation(tmp_path, result, verdict):
    call, compilations = judged(tmp_path, inductor=result)
    assert (call.verdict, call.backend, compilations) == (verdict, None, ["inductor"])


@pytest.mark.parametrize(
    "result", [EAGER * 1.01, EAGER.index_fill(0, torch.tensor([7]), 0), EAGER[:-1], EAGER.half()]
)
def test_wrong_code_is_followed_to_the_first_backend_that_shows_it(tmp_path, result):
    call, compilations = judged(tmp_path, aot_eager=result, inductor=result)
    assert (call.verdict, call.backend) == ("wrong", "aot_eager")
    assert compilations == ["inductor", "eager", "aot_eager"]


def test_code_that_draws_random_numbers_is_not_blamed(tmp_path):
    assert judged(tmp_path, draws=True, inductor=EAGER * 2)[0].verdict == "unknown"


INPUT = "before the call: x"


@pytest.mark.parametrize(
    ("uncompiled", "inductor", "verdict"),
    [
        ({"result": EAGER, "the gradient of x": EAGER}, {"result": EAGER}, "wrong"),
        ({"result": EAGER, "the gradient of x": EAGER * 0}, {"result": EAGER}, "same"),
        ({INPUT: EAGER, "result": EAGER}, {INPUT: EAGER * 1.04, "result": EAGER * 1.04}, "unknown"),
        (
            {"result": torch.arange(10**6, 10**6 + 9)},
            {"result": torch.arange(10**6 + 1, 10**6 + 10)},
            "unknown",
        ),
    ],
)
def test_lost_gradients_other_inputs_and_integers(tmp_path, uncompiled, inductor, verdict):
    assert judged(tmp_path, uncompiled=uncompiled, inductor=inductor)[0].verdict == verdict


def test_a_compiled_run_that_fails_later_is_not_called_the_same(tmp_path):
    call, _ = judged(tmp_path, ending=Observation("exception", "RuntimeError", "in backward"))
    assert (call.verdict, call.why) == ("unknown", "the compiled run failed: RuntimeError: in backward")
