import pytest
import torch

NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.fixture(
    params=[
        pytest.param(("cpu", "portable"), id="portable"),
        pytest.param(("cpu", "cpp"), id="cpp"),
        pytest.param(("cuda", "portable"), id="portable-on-gpu", marks=NEEDS_GPU),
        pytest.param(("cuda", "triton"), id="triton-on-gpu", marks=NEEDS_GPU),
    ]
)
def route(request):
    """A device, and a path that runs on it."""
    return request.param


@pytest.fixture
def device(route, monkeypatch):
    """A device, with each of its paths forced in turn."""
    monkeypatch.setenv("REPRO_FIXES_PATH", route[1])
    return route[0]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
