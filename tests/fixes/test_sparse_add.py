import pytest
import torch
from repro.fixes import sparse_add

pytestmark = pytest.mark.filterwarnings("ignore:Sparse invariant checks")


def sparse(rows, values):
    return torch.sparse_coo_tensor(torch.tensor([rows], device=values.device), values, (5, 2))


def ones(dtype):
    return sparse([3, 1], torch.ones(2, 2, dtype=dtype).t())


def test_gradcheck(device):
    def total(left, right):
        return (
            sparse_add(sparse([3, 1, 3], left.t()), sparse([0, 3, 4], right.t()), alpha=-0.5).to_dense() ** 2
        )

    inputs = [torch.randn(2, 3, dtype=torch.float64, device=device, requires_grad=True) for _ in range(2)]
    assert torch.autograd.gradcheck(total, inputs)


@pytest.mark.parametrize("other", [torch.float32, torch.float64, torch.complex64])
def test_two_orders_of_gradient_match_stock(other):
    def gradients(add):
        a, b = ones(torch.float32).requires_grad_(), ones(other).requires_grad_()
        seed = ones(other).requires_grad_()
        first = torch.autograd.grad(
            add(a, b, alpha=2j if other.is_complex else 2), (a, b), seed, create_graph=True
        )
        return [grad.to_dense() for grad in (*first, *torch.autograd.grad(first[1], seed, ones(other)))]

    torch.testing.assert_close(gradients(sparse_add), gradients(torch.add))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.complex64, torch.uint8, torch.bool])
def test_dtypes_without_a_kernel(dtype):
    total = sparse_add(ones(dtype), ones(dtype))
    assert total.is_coalesced()
    assert torch.equal(total.to_dense(), ones(dtype).to_dense() + ones(dtype).to_dense())


def test_a_negative_zero_is_kept(device):
    zeros = sparse([1], torch.full((1, 2), -0.0, device=device))
    assert sparse_add(zeros, zeros).values().signbit().all()


def test_no_sparse_dimensions(device):
    scalar = torch.tensor(3.0, device=device).to_sparse()
    assert sparse_add(scalar, scalar).to_dense().item() == 6


def test_the_result_shares_no_memory_with_an_operand(device):
    a, nothing = sparse([1], torch.ones(1, 2, device=device)), torch.zeros(5, 2, device=device).to_sparse(1)
    sparse_add(a, nothing)._values().zero_()
    assert a._values().tolist() == [[1, 1]]


def test_stock_refusals_stand():
    floats, integers = ones(torch.float32), ones(torch.int64)
    with pytest.raises(RuntimeError, match="alpha must not be a floating point"):
        sparse_add(integers, integers, alpha=0.5)
    with pytest.raises(RuntimeError, match="can't be cast"):
        sparse_add(floats, floats, out=integers)
    with pytest.raises(RuntimeError, match="out="):
        sparse_add(floats.clone().requires_grad_(), floats, out=floats)
