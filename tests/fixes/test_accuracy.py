"""What only recent releases can be asked of the accurate operators. The rest is in the conformance checks."""

from functools import partial
from inspect import signature

import pytest
import torch
import torch.nn.functional as F
from support.conformance.accuracy import differences

from repro import fixes

VALUES = torch.linspace(-1, 2, 3000).view(2, 1500)
POINTS = torch.linspace(0, 1, 90).view(30, 3).sin() + 1000


def test_a_bin_holds_more_than_float32_can_count():
    with fixes.patched():
        assert torch.zeros(2**24 + 2).histc(2, 0, 1).tolist() == [2**24 + 2, 0]


def test_half_precision_is_counted_exactly_and_rounded_once():
    assert fixes.histc(torch.zeros(5001, dtype=torch.float16), 1, 0, 1).tolist() == [5000]


@pytest.mark.parametrize(
    ("dtype", "count"), [(torch.bfloat16, 1000), (torch.bfloat16, 100_000), (torch.half, 3000)]
)
@pytest.mark.parametrize("weight", [None, 1, 0.125])
def test_a_histogram_in_half_precision_is_rounded_once(dtype, count, weight):
    values = torch.full((count,), 0.5, dtype=dtype)
    weights = weight and torch.full_like(values, weight)
    counts = fixes.histogram(values, 2, range=(0, 1), weight=weights).hist
    assert torch.equal(counts, torch.tensor([0, count * (weight or 1)]).to(dtype))


@pytest.mark.parametrize("out", [None, torch.empty(0, dtype=torch.bfloat16)])
def test_values_too_large_to_add_one_to_are_counted_too(out):
    values = torch.tensor([1e17] * 4096 + [0], dtype=torch.bfloat16)
    assert fixes.histc(values, 2, out=out).tolist() == [1, 4096]


@pytest.mark.parametrize(
    ("fix", "stock", "options"),
    [
        (fixes.norm, torch.norm, {"dim": (0, 1), "keepdim": True}),
        (fixes.norm, torch.norm, {"p": "nuc"}),
        (fixes.norm, torch.norm, {"p": 3, "dtype": torch.float64}),
        (fixes.vector_norm, torch.linalg.vector_norm, {"ord": torch.inf}),
        (fixes.vector_norm, torch.linalg.vector_norm, {"ord": 3, "dim": [-1]}),
        (fixes.linalg_norm, torch.linalg.norm, {"ord": 2}),
        (fixes.linalg_norm, torch.linalg.norm, {"ord": 1, "dim": 1}),
        (fixes.linalg_norm, torch.linalg.norm, {"keepdim": True}),
    ],
)
def test_a_norm_means_what_stocks_does(fix, stock, options):
    expected = stock(VALUES, **options)
    torch.testing.assert_close(fix(VALUES, **options), expected, rtol=1e-5, atol=0)
    out = expected.new_empty(0)
    assert fix(VALUES, **options, out=out) is out
    torch.testing.assert_close(out, expected, rtol=1e-5, atol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.complex64, torch.float64])
def test_a_norm_and_its_gradient_keep_their_dtypes(dtype):
    values = VALUES.to(dtype).requires_grad_()
    got, expected = fixes.norm(values), torch.norm(values)
    torch.testing.assert_close(got, expected)
    gradients = (torch.autograd.grad(result, values) for result in (got, expected))
    torch.testing.assert_close(*gradients, rtol=0.02, atol=1e-4)


def second_derivative(function, input):
    input = input.clone().requires_grad_()
    (first,) = torch.autograd.grad(function(input).sum(), input, create_graph=True)
    return torch.autograd.grad((first * torch.linspace(0, 1, input.numel()).view(input.shape)).sum(), input)


def test_second_derivatives_hold_at_a_block_of_zeros_and_far_from_the_origin():
    values = torch.cat([torch.zeros(1024), VALUES[0]])
    torch.testing.assert_close(second_derivative(fixes.norm, values), second_derivative(torch.norm, values))
    got, expected = (
        second_derivative(lambda x, f=f: f(x, POINTS - 1), POINTS) for f in (fixes.cdist, differences)
    )
    torch.testing.assert_close(got, expected, rtol=1e-4, atol=1e-4)


def test_they_work_under_vmap_and_grad():
    torch.testing.assert_close(torch.vmap(fixes.norm)(VALUES), VALUES.norm(dim=1))
    torch.testing.assert_close(torch.func.grad(fixes.norm)(VALUES), VALUES / VALUES.norm())
    got = torch.vmap(fixes.cdist)(POINTS[None], POINTS[None])[0]
    torch.testing.assert_close(got, differences(POINTS, POINTS).float())


@pytest.mark.parametrize(("dtype", "unit"), [(torch.float16, 2.0**12), (torch.bfloat16, -(2.0**124))])
def test_a_destination_cancels_an_overflowing_sum_even_under_torch_func(dtype, unit):
    index = torch.tensor([0] * 20 + [1, 2])
    total = torch.tensor([-15 * unit, 0, 0], dtype=dtype)
    terms = torch.tensor([unit] * 20 + [1, torch.inf], dtype=dtype)
    for add in (
        lambda terms: fixes.index_add(total, 0, index, terms),
        lambda terms: fixes.index_put(total, (index,), terms, True),
    ):
        result, slope = torch.func.jvp(add, (terms,), (torch.ones_like(terms),))
        assert result.tolist() == add(terms).tolist() == pytest.approx([5 * unit, 1, torch.inf], rel=0.01)
        assert slope.tolist() == [20, 1, 1]


def test_cdist_keeps_its_digits_under_autocast_and_in_float64():
    points = torch.rand(200, 64)
    with torch.autocast("cpu"):
        torch.testing.assert_close(fixes.cdist(points, points), differences(points, points).float())
    torch.testing.assert_close(fixes.cdist(POINTS.double(), POINTS.double()), differences(POINTS, POINTS))


ROWS = torch.rand(2000, 2, generator=torch.Generator().manual_seed(0)) + 10


def normalized(norm, values):
    """The weight depends on the input too, so each path to it must count once."""
    return norm(values, None, None, values[0] - 9, None, True).pow(3).mean()


def test_a_norm_can_be_differentiated_twice():
    def second(norm, values):
        values = values.clone().requires_grad_()
        (first,) = torch.autograd.grad(normalized(norm, values), values, create_graph=True)
        return first, *torch.autograd.grad(first.pow(2).sum(), values)

    for got, exact in zip(second(fixes.batch_norm, ROWS), second(F.batch_norm, ROWS.double()), strict=True):
        assert (got - exact).norm() < 1e-3 * exact.norm()


def test_a_norm_is_accurate_under_functorch():
    got = torch.func.grad(partial(normalized, fixes.batch_norm))(ROWS)
    exact = torch.func.grad(partial(normalized, F.batch_norm))(ROWS.double())
    assert (got - exact).norm() < 1e-5 * exact.norm()


def test_autocast_keeps_its_dtypes():
    def dtypes():
        volume, logits = torch.rand(1, 2, 8, 8, 8).bfloat16(), torch.rand(99, 3).bfloat16()
        with torch.autocast("cpu"):
            target = torch.zeros(99, dtype=torch.long)
            results = (
                F.adaptive_avg_pool3d(volume, 2),
                F.cross_entropy(logits, target),
                F.nll_loss(logits, target),
            )
            return [one.dtype for one in (*results, torch.nn.BatchNorm1d(2)(ROWS.bfloat16()))]

    assert fixes.patched()(dtypes)() == dtypes()


@pytest.mark.parametrize("name", ["batch_norm", "cross_entropy", "embedding", "group_norm", "layer_norm"])
def test_the_signature_is_torchs(name):
    assert signature(getattr(fixes, name)) == signature(getattr(F, name))


def test_a_fix_needs_no_patch_and_makes_none():
    weight, stock = torch.zeros(1, 1, dtype=torch.bfloat16, requires_grad=True), torch.embedding
    fixes.embedding(torch.zeros(4096, dtype=torch.long), weight).sum().backward()
    assert weight.grad.item() == 4096 and torch.embedding is stock


def test_modules_can_still_be_scripted_and_compiled():
    model = torch.nn.Sequential(torch.nn.BatchNorm1d(2), torch.nn.LayerNorm(2), torch.nn.LogSoftmax(1))
    expected = model(ROWS)
    with fixes.patched():
        for compiled in (torch.jit.script(model), torch.compile(model, backend="eager", fullgraph=True)):
            torch.testing.assert_close(compiled(ROWS), expected, rtol=0, atol=0.01)
