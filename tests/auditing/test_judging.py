"""Single calls on the installed torch, judged in this process."""

import pytest
import torch
import torch.nn.functional as F

from repro.running.worker.auditing.calls import capture
from repro.running.worker.auditing.judging import Judge
from repro.running.worker.tracing.arguments import UnrecordableError

randn, rand = torch.randn, torch.rand


@pytest.fixture(autouse=True)
def steady():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        yield
    torch.set_num_threads(threads)


def verdict(name, *arguments, **keywords):
    """Of the backward pass, if an argument requires a gradient."""
    module = torch if hasattr(torch, name) and not hasattr(F, name) else F
    function = getattr(module, name)
    call = capture(f"{module.__name__}.{name}", function, arguments, keywords, in_place=False)
    if call.wanted:
        result = function(*arguments, **keywords)
        call = call._replace(upstream={"result": (1 + randn(result.shape) / 2).to(result.dtype)})
    return Judge(call).verdict()


def leaf(tensor):
    return tensor.requires_grad_()


WRONG = {
    "embedding": lambda: (torch.zeros(4096, dtype=torch.long), leaf(randn(8, 4).bfloat16())),
    "layer_norm": lambda: (randn(8192, 8).bfloat16(), (8,), None, leaf(torch.ones(8).bfloat16())),
    "adaptive_avg_pool3d": lambda: (rand(1, 2, 32, 16, 16).bfloat16(), (2, 1, 1)),
    "cdist": lambda: (points := 1000 + randn(64, 3), points + 0.01),
    "norm": lambda: (rand(2**23),),
    "batch_norm": lambda: (100 + rand(2**19, 2), None, None, None, None, True),
    "group_norm": lambda: ((1000 + randn(2, 8, 16, 16)).contiguous(memory_format=torch.channels_last), 2),
    "nll_loss": lambda: (-rand(70_000, 2).half(), torch.zeros(70_000, dtype=torch.long)),
    "remainder": lambda: (torch.full((64,), 3e38), 1e-3),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_known_fault_is_wrong(name):
    assert verdict(name, *WRONG[name]()).is_wrong


def hilbert(size):
    order = torch.arange(float(size))
    return 1 / (order[:, None] + order + 1)


SENSITIVE = [
    ("inverse", lambda: (hilbert(6),)),
    ("sin", lambda: (1e6 + 100 * rand(1000),)),
    ("sum", lambda: (torch.cat([values := randn(2**16), -values.flip(0)]),)),
    ("var", lambda: (1e4 + rand(1000),)),
    ("matmul", lambda: (randn(16, 4096).bfloat16(), randn(4096, 16).bfloat16())),
    ("remainder", lambda: (100 * rand(1000), 0.1)),
    ("floor", lambda: (torch.arange(100.0),)),
    ("softmax", lambda: (leaf(randn(8, 64).masked_fill(rand(8, 64) < 0.5, -1e9)), 1)),
    ("gelu", lambda: (-6 - rand(1000),)),
    ("sigmoid", lambda: (leaf(15 + rand(1000)),)),
    ("layer_norm", lambda: (leaf(randn(100, 2)), (2,))),
    ("exp", lambda: (torch.tensor([1.0, 100.0, -200.0]),)),
    ("log", lambda: (torch.tensor([-1.0, 0.0, 2.0]),)),
]


@pytest.mark.parametrize(("name", "arguments"), SENSITIVE, ids=[name for name, _ in SENSITIVE])
def test_a_sensitive_problem_is_no_alarm(name, arguments):
    assert not verdict(name, *arguments()).is_wrong


def test_a_gradient_that_is_truly_zero_is_no_alarm():
    images, weight, bias = randn(32, 3, 32, 32), randn(8, 3, 3, 3), leaf(randn(8))
    result = torch.conv2d(images, weight, bias)
    (upstream,) = torch.autograd.grad(
        F.batch_norm(result, None, None, training=True), result, randn(result.shape)
    )
    call = capture("torch.conv2d", torch.conv2d, (images, weight, bias), {}, in_place=False)
    found = Judge(call._replace(upstream={"result": upstream})).verdict()
    assert found.error > 0.5 and not found.is_wrong


@pytest.mark.parametrize("value", [0.5, float("nan")])
def test_a_mask_does_not_hide_a_few_wrong_elements(monkeypatch, value):
    def add(a, b):
        result = a + b
        result[:3] += value if result.dtype == torch.float32 else 0
        return result

    monkeypatch.setattr(torch, "add", add)
    found = verdict("add", randn(10_000), -1e9 * (torch.arange(10_000) >= 5000))
    assert found.is_wrong and found.not_finite == 3 * (value != value)


def test_a_random_call_is_refused_and_leaves_the_generator_alone():
    values, state = rand(10), torch.get_rng_state()
    with pytest.raises(UnrecordableError, match="draws random numbers"):
        verdict("dropout", values)
    assert torch.equal(state, torch.get_rng_state())
