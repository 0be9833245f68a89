import platform

import pytest
from support.builds import make_provider, run_in

from repro.builds.model import STAND_IN_EXIT_STATUS

pytestmark = [
    pytest.mark.releases,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="needs CUDA wheels"),
]

TRAIN = """
import torch
layer = torch.nn.Conv2d(1, 1, 2, bias=False)
layer(torch.ones(1, 1, 3, 3)).sum().backward()
print(layer.weight.grad.numpy().sum(), torch.cuda.is_available())
"""


@pytest.mark.parametrize("version", ["1.0.0", "1.5.1", "2.5.1"])
def test_a_slim_release_trains(version):
    provider = make_provider()
    with provider.environment(provider.find(version)) as environment:
        assert environment.facts.slim
        assert environment.facts.full_version.startswith(version)
        assert run_in(environment, TRAIN).stdout == "16.0 False\n"


def test_torchvision_runs_beside_a_slim_release_and_cudnn_does_not():
    provider = make_provider(requirements=("torchvision",))
    code = """
import torch, torchvision
kept = torchvision.ops.nms(torch.tensor([[0, 0, 1, 1.0]] * 2), torch.ones(2), 0.5)
print(torchvision.__version__, kept, flush=True)
torch.backends.cudnn.version()
"""
    with provider.environment(provider.find("2.5.1")) as environment:
        done = run_in(environment, code)
    assert (done.stdout, done.returncode) == ("0.20.1+cu124 tensor([0])\n", STAND_IN_EXIT_STATUS)
