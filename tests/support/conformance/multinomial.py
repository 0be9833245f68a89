import bisect
import importlib
import itertools
import math
from fractions import Fraction

import numpy as np
import torch

from .common import array, assert_identical, assert_raises, outcome, scaled, threads

PINNED = [
    [1205, 1253, 1757, 1146, 3626],
    [1205],
    [579, 4119, 4791, 1476],
    [[1, 3, 5, 2, 4, 0], [1, 3, 4, 2, 0, 5]],
    0.8490028457480704,
]


def uniforms(seed, device, *shape):
    torch.manual_seed(seed)
    return torch.rand(*shape, dtype=torch.float64, device=device)


def seeded(function, seed, *args, **kwargs):
    torch.manual_seed(seed)
    return function(*args, **kwargs)


def awkward_weights():
    random = np.random.RandomState(0)
    yield np.exp(5 * random.rand(3000)).astype(np.float32)
    yield np.exp(8 * random.randn(1000)).astype(np.float32)
    yield (random.rand(700) * (random.rand(700) < 0.1)).astype(np.float32)
    yield (3e38 * random.rand(300)).astype(np.float32)
    yield (1e-42 * random.rand(300)).astype(np.float32)
    yield random.rand(257).astype(np.float16)
    yield 1.7e308 * random.rand(129)
    yield 1e-320 * random.rand(129)
    yield np.exp(200 * random.randn(200).clip(-3, 3))
    yield np.array([0, 5e-324, 0])
    yield np.array([7.0])


def check_equals_the_rational_inverse_cdf(fixes, device):
    count = scaled(2000)
    for weights in awkward_weights():
        edges = list(itertools.accumulate(Fraction(float(weight)) for weight in weights))
        expected = [
            bisect.bisect_right(edges, Fraction(u) * edges[-1]) for u in uniforms(1, device, count).tolist()
        ]
        got = seeded(fixes.multinomial, 1, torch.from_numpy(weights).to(device), count, True)
        assert got.tolist() == expected, weights


def fixed_point(weights):
    """The documented definition, in Python's integers."""
    exact = [Fraction(float(weight)) for weight in weights]
    coarse = 62 - len(exact).bit_length() - math.frexp(float(max(weights)))[1]
    bound = sum(round(weight * Fraction(2) ** coarse) for weight in exact) + len(exact)
    scale = Fraction(2) ** (coarse + 63 - (bound + bound // 2).bit_length())
    return [round(weight * scale) for weight in exact]


def check_every_edge_is_where_the_definition_puts_it(fixes, device):
    # Runs of tiny weights make an edge's place depend on the scale and on the rounding of ties.
    tiny = [np.full(1500, 2.0**-63 * factor) for factor in (1, 1.5, 3, 5)]
    sums = (1, 4 / 3 - 1e-3, 4 / 3 - 1e-13, 4 / 3 + 1e-13, 4 / 3 + 1e-3)
    cases = [np.append(run, [total / 2, total / 2]) for run in tiny for total in sums]
    cases += [case.astype(np.float32) for case in cases[::3]] + list(awkward_weights())
    for weights in cases[:: 1 if scaled(50) > 1 else 3]:
        edges = list(itertools.accumulate(fixed_point(weights)))
        near = [edge * 2**53 // edges[-1] for edge in [*edges[:: len(edges) // scaled(300) + 1], *edges[-3:]]]
        numerators = sorted({min(max(at + step, 0), 2**53 - 1) for at in near for step in (-1, 0, 1)})
        rows = torch.from_numpy(weights[None].astype(np.promote_types(weights.dtype, np.float32))).to(device)
        points = torch.tensor([numerators], dtype=torch.float64, device=device) / 2.0**53
        path = importlib.import_module(f"{fixes.__name__}._paths").kernels(
            f"{fixes.__name__}._multinomial", rows
        )
        expected = [bisect.bisect_right(edges, numerator * edges[-1] >> 53) for numerator in numerators]
        assert path.invert(rows, points).tolist() == [expected], weights


def check_equals_stock_float64_on_any_thread_count(fixes, device):
    for shape in [(scaled(1_000_000),), (5, scaled(200_000)), (scaled(3000), 70)]:
        weights = torch.from_numpy(np.exp(5 * np.random.RandomState(2).rand(*shape)).astype(np.float32))
        count = 20 if len(shape) == 2 else scaled(3000)
        if device == "cpu":
            expected = seeded(torch.multinomial, 3, weights.double(), count, True)
        else:
            edges = np.atleast_2d(array(weights.double().cumsum(-1)))
            points = array(uniforms(3, device, len(edges), count))
            expected = np.squeeze([np.searchsorted(row, u * row[-1]) for row, u in zip(edges, points)])
        for thread_count in (1, 3):
            with threads(thread_count):
                assert_identical(seeded(fixes.multinomial, 3, weights.to(device), count, True), expected)


def check_seeded_draws_never_change(fixes, device):
    if device != "cpu":
        return  # Another generator.
    ramp = torch.arange(1, 5001, dtype=torch.float32)
    steep = torch.tensor([[1e-30, 1, 1e-10, 3, 1e-20, 2], [6, 5, 4, 3, 2, 1]], dtype=torch.float64)
    got = [
        seeded(fixes.multinomial, 42, ramp, 5, True).tolist(),
        seeded(fixes.multinomial, 42, ramp, 1).tolist(),
        seeded(fixes.multinomial, 42, ramp, 300)[-4:].tolist(),
        seeded(fixes.multinomial, 42, steep, 6).tolist(),
        float(torch.rand(1, dtype=torch.float64)),  # The generator is left in the same state, too.
    ]
    assert got == PINNED, got


def check_rows_that_finish_in_different_rounds(fixes, device):
    steepness = np.array([[30], [0], [3], [60], [1], [10]])
    weights = torch.from_numpy(np.exp(-steepness * np.arange(12.0))).to(device)
    portable = importlib.import_module(f"{fixes.__name__}._multinomial.portable")
    for seed in range(scaled(3)):
        expected = seeded(portable.sample, seed, weights, 7, True, None)
        after = torch.rand(1, device=device)
        assert_identical(seeded(fixes.multinomial, seed, weights, 7), expected)
        assert_identical(torch.rand(1, device=device), after)


def check_the_contract(fixes, device):
    hot = torch.eye(4, device=device)[[2, 0, 3]]
    spread = torch.tensor([[1e-5, 256, 3, 0.5], [1, 1, 1, 1], [9, 1e-3, 1e-5, 64]], device=device)
    gaps = torch.tensor([[0, 1, 2, 3], [5, 1e-300, 0, 1e300]], dtype=torch.float64, device=device)
    for with_out in (False, True):

        def draw(*args, with_out=with_out):
            out = torch.empty(0, dtype=torch.int64, device=device)
            result = fixes.multinomial(*args, out=out if with_out else None)
            assert (result is out) == with_out and result.dtype == torch.int64 and result.is_contiguous()
            return result

        assert [set(row) for row in draw(hot, scaled(1024), True).tolist()] == [{2}, {0}, {3}]
        assert [sorted(row) for row in draw(spread, 4).tolist()] == [[0, 1, 2, 3]] * 3
        assert [sorted(row) for row in draw(gaps, 3).tolist()] == [[1, 2, 3], [0, 1, 3]]
        assert draw(hot, 1).tolist() == [[2], [0], [3]]
        assert draw(spread[0], 6, True).shape == (6,)
        assert draw(spread[:1], 6, True).shape == (1, 6)


def check_the_smallest_weights_get_their_turn(fixes, device):
    weights = torch.tensor([1e300, 5e-324, 0, 1, 1e-150], dtype=torch.float64, device=device)
    before = weights.clone()
    assert fixes.multinomial(weights, 4).tolist() == [0, 3, 4, 1]
    assert_identical(weights, before)
    assert_raises("not enough non-negative category", fixes.multinomial, weights, 5)


def check_strides_and_dtypes_do_not_matter(fixes, device):
    weights = torch.from_numpy(np.random.RandomState(4).randint(0, 9, (3, 150))).float().to(device)
    views = [weights.t().contiguous().t(), torch.cat([weights, weights], 1)[:, :150]]
    views += [torch.stack([weights, weights], 2)[:, :, 0], weights.clone().requires_grad_()]
    views += [
        weights.to(getattr(torch, name))
        for name in ("float64", "float16", "bfloat16")
        if hasattr(torch, name)
    ]
    for replacement in (True, False):
        expected = seeded(fixes.multinomial, 5, weights, 4, replacement)
        for view in views:
            assert_identical(seeded(fixes.multinomial, 5, view, 4, replacement), expected)
        repeated = weights[:1].expand(3, -1)
        expected = seeded(fixes.multinomial, 5, repeated.contiguous(), 4, replacement)
        assert_identical(seeded(fixes.multinomial, 5, repeated, 4, replacement), expected)


def check_a_generator_is_used_alone(fixes, device):
    weights = torch.ones(1000, device=device)
    for replacement in (True, False):
        expected = seeded(fixes.multinomial, 6, weights, 9, replacement)
        generator = torch.Generator() if device == "cpu" else torch.Generator(device)
        generator.manual_seed(6)
        torch.manual_seed(7)
        assert_identical(fixes.multinomial(weights, 9, replacement, generator=generator), expected)
        assert_identical(torch.rand(2, dtype=torch.float64, device=device), uniforms(7, device, 2))


def check_bad_weights_raise(fixes, device):
    for dtype, size, replacement in itertools.product(
        (torch.float32, torch.float64), (3, 300), (True, False)
    ):
        weights = torch.ones(2, size, dtype=dtype, device=device)
        for bad, at in itertools.product((-1e-40, math.inf, -math.inf, math.nan), (0, -1)):
            spoilt = weights.clone()
            spoilt[1, at] = bad
            entry = "entry = infinity or NaN" if bad == math.inf else "entry < 0"
            assert_raises(
                entry if replacement else "`inf`, `nan` or element < 0",
                fixes.multinomial,
                spoilt,
                2,
                replacement,
            )
        weights[1] = -0.0
        assert_raises("sum of probabilities <= 0", fixes.multinomial, weights, 2, replacement)
        weights[1, 1] = 1
        assert fixes.multinomial(weights, 1, replacement)[1].item() == 1


def check_bad_arguments_get_stock_errors(fixes, device):
    ones = torch.ones(3, device=device)
    assert_raises("1 or 2 dim", fixes.multinomial, ones.expand(2, 2, 3), 2, True)
    cases = [(ones, 0), (ones, -1, True), (ones, 4), (ones, 1.5), (ones, 1, 1), (ones.long(), 1), ([1.0], 1)]
    for arguments in cases:
        expected, got = outcome(torch.multinomial, *arguments), outcome(fixes.multinomial, *arguments)
        assert isinstance(got, Exception) and type(got) is type(expected), (arguments, got, expected)
