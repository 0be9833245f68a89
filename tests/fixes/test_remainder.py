import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.conformance.common import assert_identical
from support.conformance.remainder import NAMES, assert_like_numpy, numpy

from repro import fixes

HUGE = np.full(16, 1e38, np.float32)
EXACT = numpy("remainder", HUGE, np.float32(1e-3))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_any_floats_give_numpys_result(device, dtype):
    floats = st.floats(width=np.finfo(dtype).bits)

    @settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.tuples(floats, floats), min_size=1, max_size=20))
    def check(pairs):
        assert_like_numpy(fixes, device, *np.array(pairs, dtype).T.copy())

    check()


@pytest.mark.parametrize("name", NAMES)
def test_half_gives_numpys_result(device, name):
    every = np.arange(2**16, dtype=np.uint16).view(np.float16)
    divisors = np.random.RandomState(0).permutation(every)
    got = getattr(fixes, name)(torch.from_numpy(every).to(device), torch.from_numpy(divisors).to(device))
    assert_identical(got, numpy(name, every, divisors))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("divisor_is_tracked", [True, False])
def test_gradcheck(device, name, divisor_is_tracked):
    a = torch.tensor([[7.3, -8.1, 0.4], [-2.2, 5.9, 11.3]], dtype=torch.float64, device=device)
    inputs = (a.requires_grad_(), a.new_tensor([2.0, 3.5, -1.25]).requires_grad_(divisor_is_tracked))
    assert torch.autograd.gradcheck(
        getattr(fixes, name), inputs, check_forward_ad=True, check_batched_grad=True
    )
    assert torch.autograd.gradgradcheck(lambda *both: getattr(fixes, name)(*both) ** 2, inputs)


def test_any_memory_order(device):
    images = 1e30 * torch.randn(2, 3, 4, 5, device=device).to(memory_format=torch.channels_last)
    for divisor in (torch.tensor(0.7, device=device), torch.rand(4, 1, device=device)):
        got = fixes.remainder(images, divisor)
        assert got.stride() == images.stride()
        assert_identical(got, numpy("remainder", images.cpu().numpy(), divisor.cpu().numpy()))


def test_the_work_is_done_in_the_promoted_dtype_not_in_that_of_out():
    a, b = torch.from_numpy(HUGE), torch.full((16,), 1e-3, dtype=torch.float64)
    expected = numpy("remainder", HUGE, b.numpy()).astype(np.float32)
    assert_identical(fixes.remainder(a, b, out=torch.empty(16)), expected)
    assert_identical(fixes.remainder(a, b.float(), out=b), EXACT.astype(np.float64))


def test_stock_refusals_stand():
    x = torch.ones(8)
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        fixes.remainder(x.long(), 0)
    with pytest.raises(RuntimeError, match="single memory location"):
        fixes.remainder(x[1:], 2.0, out=x[:-1])
    with pytest.raises(RuntimeError, match="out="):
        fixes.remainder(x.clone().requires_grad_(), 2.0, out=x)


def test_writing_to_out_is_seen_by_autograd():
    weight, x = torch.ones(3, requires_grad=True), torch.ones(3)
    loss = (weight * x).sum()
    fixes.remainder(x, 0.3, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_tensors_whose_memory_does_not_hold_their_values():
    negated = torch.complex(torch.tensor(0.0), torch.tensor(5.0)).conj().imag
    assert fixes.remainder(negated, 3.0).item() == 1
    assert fixes.remainder(torch._efficientzerotensor(2), 3.0).tolist() == [0, 0]
    assert fixes.remainder(torch.ones(2, device="meta"), 3.0).is_meta


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "transform",
    [
        torch.vmap,
        torch.inference_mode(),
        lambda function: torch.jit.trace(function, torch.ones(16)),
        lambda function: lambda x: torch.func.vjp(function, x)[0],
        lambda function: torch.compile(function, backend="aot_eager", fullgraph=True),
    ],
    ids=["vmap", "inference_mode", "trace", "vjp", "compile"],
)
def test_transforms_keep_the_fix(transform):
    assert_identical(transform(lambda x: fixes.remainder(x, 1e-3))(torch.from_numpy(HUGE)), EXACT)
