import itertools
import math
from collections import Counter
from fractions import Fraction

import pytest
import torch
from repro.fixes import multinomial
from repro.fixes._multinomial.portable import fixed_point
from support.conformance.multinomial import awkward_weights, seeded


def chi_square_tail(counts, probabilities):
    total = sum(counts)
    statistic = sum(
        (count - total * p) ** 2 / (total * p) for count, p in zip(counts, probabilities, strict=True)
    )
    halves = torch.tensor([len(counts) - 1, statistic], dtype=torch.float64) / 2
    return float(torch.special.gammaincc(*halves))


def test_draws_fit_their_distribution(device):
    weights = (3 * torch.rand(500, device=device)).exp()
    counts = multinomial(weights, 200_000, True).bincount(minlength=500).tolist()
    probabilities = weights.double() / weights.double().sum()
    assert chi_square_tail(counts, probabilities.tolist()) > 1e-4
    assert chi_square_tail(counts, (probabilities**1.05 / (probabilities**1.05).sum()).tolist()) < 1e-4


def test_orders_without_replacement_fit_their_distribution(device):
    weights = [9.0, 4.0, 2.0, 1.0, 0.5]
    rows = torch.tensor(weights, device=device).expand(50_000, -1)
    seen = Counter(map(tuple, multinomial(rows, 3).tolist()))
    orders = list(itertools.permutations(range(5), 3))
    probabilities = [
        math.prod(
            weights[i] / (sum(weights) - sum(weights[j] for j in order[:at])) for at, i in enumerate(order)
        )
        for order in orders
    ]
    assert set(seen) <= set(orders)
    assert chi_square_tail([seen[order] for order in orders], probabilities) > 1e-4


def test_weights_too_small_for_the_first_round_keep_their_ratio(device):
    rows = torch.tensor([3e-30, 1, 1e-30], device=device).expand(20_000, -1)
    second = multinomial(rows, 2)[:, 1].bincount().tolist()
    assert second[1] == 0
    assert chi_square_tail(second[::2], [0.75, 0.25]) > 1e-4


def test_every_category_can_be_drawn_once(device):
    weights = (8 * torch.randn(3, 5000, device=device)).softmax(1)
    assert torch.equal(
        multinomial(weights, 5000).sort().values, torch.arange(5000, device=device).expand(3, -1)
    )


def test_shares_are_within_the_stated_bound():
    for weights in awkward_weights():
        exact = [Fraction(float(weight)) for weight in weights]
        fixed = fixed_point(torch.from_numpy(weights)[None])[0].tolist()
        exact_total, fixed_total = sum(exact), sum(fixed)
        for weight, share in zip(exact, fixed, strict=True):
            p = weight / exact_total
            assert abs(Fraction(share, fixed_total) - p) <= (1 + len(exact) * p) / 2**62


def test_more_categories_than_stock_allows(device):
    weights = torch.zeros(2**24 + 5, device=device)
    weights[[3, -2, -1]] = 1
    assert set(multinomial(weights, 50, True).tolist()) == {3, 2**24 + 3, 2**24 + 4}


def test_repeated_calls_agree(device):
    weights = (5 * torch.rand(1_000_000, device=device)).softmax(0)
    first = seeded(multinomial, 42, weights, 1000, True)
    assert all(torch.equal(seeded(multinomial, 42, weights, 1000, True), first) for _ in range(5))


def test_out_keeps_its_strides_and_is_resized_when_it_must_be(device):
    weights = torch.eye(3, device=device)
    backing = torch.full((3, 4), -1, device=device)
    multinomial(weights, 2, True, out=backing[:, ::2])
    assert backing.tolist() == [[row, -1, row, -1] for row in range(3)]
    assert multinomial(weights, 1, out=backing).tolist() == [[0], [1], [2]]
    with pytest.raises(RuntimeError, match="Long"):
        multinomial(weights, 1, out=torch.empty(0, device=device))


def test_no_rows_and_no_data():
    assert multinomial(torch.ones(0, 3), 2, True).shape == (0, 2)
    assert multinomial(torch.ones(4, 3, device="meta"), 2).shape == (4, 2)


def test_under_transforms(caplog):
    hot = torch.eye(3)
    assert torch.func.grad(lambda x: x[multinomial(x, 1)].sum())(hot[1]).tolist() == [0, 1, 0]
    assert not caplog.records
    assert torch.vmap(lambda x: multinomial(x, 1), randomness="different")(hot).tolist() == [[0], [1], [2]]
    assert "stock's is used" in caplog.text


def test_compiled_and_exported_code():
    class Sampler(torch.nn.Module):
        def forward(self, weights):
            return multinomial(weights * 2, 1)

    weights = torch.rand(4, 1000)
    compiled = torch.compile(Sampler(), backend="eager")
    assert torch.equal(seeded(compiled, 1, weights), seeded(multinomial, 1, weights, 1))
    assert torch.export.export(Sampler(), (torch.eye(2),)).module()(torch.eye(2)).tolist() == [[0], [1]]
