"""Judging compiled results: on saved tensors, and the ladder of backends on made-up logs."""

import pickle
from types import SimpleNamespace

import pytest
import torch

from repro.auditing.compiled import compiled_calls
from repro.auditing.steps import Compiles, Told
from repro.model.observation import Observation
from repro.progress import Progress
from repro.running.worker.auditing import comparing
from repro.running.worker.tracing import raw
from repro.tracing.logs import Log

EXACT = torch.linspace(1, 2, 1000, dtype=torch.float64)
EAGER = EXACT.float()


class Steps:
    """Each run saves the tensor that it is given here, and the real comparison reads those."""

    stopped = ""

    def __init__(self, folder, draws, results):
        self.folder, self.draws, self.results, self.compilations = folder, draws, results, []
        self.save("eager", EAGER)

    def save(self, name, values):
        record = (("a.py", 1, 1, "result"), values, tuple(values.shape), self.draws, torch.float32)
        (self.folder / name).write_bytes(pickle.dumps(record))

    def in_target(self, step, name, backend="inductor", nudges=-1):
        self.compilations += [backend] * (nudges < 0)
        self.save(name, EXACT if nudges >= 0 else self.results.get(backend, EAGER))
        return SimpleNamespace(run=Observation("passed"))

    def alone(self, step, name, nudged):
        path = self.folder / f"log-{name}-{len(nudged)}"
        comparing.start(None, raw.Log(str(path)), str(self.folder), name, nudged)
        return Told(Observation("passed"), Log(path))


def judged(folder, draws=False, **results):
    steps = Steps(folder, draws, results)
    checked = SimpleNamespace(all=lambda kind: [Compiles(file="a.py", line=1, backend="inductor")])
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
