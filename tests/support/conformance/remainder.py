import itertools
import math

import numpy as np
import torch

from .common import RELEASE, array, assert_identical, outcome, scaled, threads

NAMES = ("remainder", "fmod")


def numpy(name, a, b):
    with np.errstate(all="ignore"):
        return getattr(np, name)(a, b)


def assert_like_numpy(fixes, device, a, b):
    for name in NAMES:
        got = getattr(fixes, name)(torch.from_numpy(a).to(device), torch.from_numpy(b).to(device))
        assert_identical(got, numpy(name, a, b))


def landmarks(dtype):
    info = np.finfo(dtype)
    least = info.tiny * info.eps
    sizes = [
        0,
        least,
        3 * least,
        info.tiny - least,
        info.tiny,
        1e-3,
        0.5,
        1 - info.epsneg,
        1,
        1 + info.eps,
        2,
        3,
    ]
    sizes += [math.pi, 1e9, 2.0**50, 2.0**53, 1e38, info.max / 3, info.max / 2, info.max, math.inf, math.nan]
    return np.array(sizes + [-size for size in sizes], dtype)


def check_every_pair_of_landmarks(fixes, device):
    for dtype in (np.float32, np.float64):
        a, b = np.meshgrid(landmarks(dtype), landmarks(dtype))
        assert_like_numpy(fixes, device, a, b)


def check_random_bits(fixes, device):
    random = np.random.RandomState(0)
    for dtype in (np.float32, np.float64):
        a, b = (np.frombuffer(random.bytes(8 * scaled(30_000)), dtype).copy() for _ in range(2))
        assert_like_numpy(fixes, device, a, b)


def check_near_whole_and_half_multiples(fixes, device):
    random, size = np.random.RandomState(1), scaled(30_000)
    for dtype, most_bits in itertools.product((np.float32, np.float64), (3, 22, 42, 51, 56)):
        b = (random.randn(size) * 10.0 ** random.randint(-9, 9, size)).astype(dtype)
        a = (b * (np.floor(2 ** (most_bits * random.rand(size))) / 2)).astype(dtype)
        a = np.nextafter(a, a * random.randint(0, 3, size).astype(dtype)) * random.choice(
            [-1, 1], size
        ).astype(dtype)
        assert_like_numpy(fixes, device, a, b)


def check_one_divisor_for_all(fixes, device):
    """It has a loop of its own, which must also hand over what is too large, infinite or NaN."""
    random, size = np.random.RandomState(2), scaled(500)
    for b in np.array([math.pi, -math.pi, 1, 1e-3, 1e-30, 9e-31, 1e25, 2e25], np.float32)[: scaled(100)]:
        cases = [landmarks(np.float32), np.array([0.0, -0.0, 1e-45, -1e-45, b, -b], np.float32)]
        for bits in (3, 22, 42, 44):
            halves = np.floor(2 ** (bits * random.rand(size))) / 2 * random.choice([-1, 1], size)
            a = (b * halves).astype(np.float32)
            cases.append(np.nextafter(a, a * random.randint(0, 3, size).astype(np.float32)))
        for a, name in itertools.product(cases, NAMES):
            got = getattr(fixes, name)(torch.from_numpy(a).to(device), float(b))
            assert_identical(got, numpy(name, a, b))


def check_any_length_and_thread_count(fixes, device):
    for length, count in [
        (0, 1),
        (1, 1),
        (7, 1),
        (64, 1),
        (513, 1),
        (scaled(200_001), 1),
        (scaled(200_001), 3),
    ]:
        a = np.linspace(1e30, 1e38, length).astype(np.float32)
        with threads(count):
            assert_like_numpy(fixes, device, a, np.full(length, 1e-3, np.float32))


def check_scalars_are_rounded_to_the_tensor_dtype(fixes, device):
    scalars = (math.pi, -1e-3, 7, 0, 1e30, 2**60 + 1, np.float32(0.1), np.float64(0.1), np.int64(-3))
    for dtype, name, scalar in itertools.product((np.float32, np.float64), NAMES, scalars):
        a = np.array([1e9, -1e38, 1e-40, -0.0, 21] * 8, dtype)
        tensor = torch.from_numpy(a).to(device)
        if not isinstance(outcome(getattr(torch, name), tensor, scalar), Exception):
            assert_identical(getattr(fixes, name)(tensor, scalar), numpy(name, a, dtype(scalar)))
        if not isinstance(outcome(getattr(torch, name), scalar, tensor), Exception):
            assert_identical(getattr(fixes, name)(scalar, tensor), numpy(name, dtype(scalar), a))


def operands(device):
    """Small positive values, on which every release is right, in all the forms that a call can have."""
    grid = torch.arange(5, 17, dtype=torch.float32, device=device).view(3, 4)
    row = torch.tensor([2, 3, 4, 5], dtype=torch.float32, device=device)
    yield from (
        grid,
        grid.t().contiguous().t(),
        grid[:, :1],
        row,
        row.expand(3, 4),
        row[1],
        row[:3],
        grid[:0],
    )
    yield from (
        grid.double(),
        row[1].double(),
        grid.long(),
        row.int(),
        grid.half(),
        grid.view(2, 3, 2).permute(1, 2, 0),
        grid.t()[::2],
        3,
        2.5,
        "3",
    )
    if hasattr(torch, "bfloat16"):
        yield grid.bfloat16()


def assert_same_outcome(got, expected, case):
    if isinstance(expected, Exception):
        assert type(got) is type(expected), (case, got, expected)
        return
    assert torch.is_tensor(got), (case, got, expected)
    assert (got.dtype, got.shape, got.device) == (expected.dtype, expected.shape, expected.device), case
    assert got.numel() == 0 or got.stride() == expected.stride(), (case, got.stride(), expected.stride())
    assert_identical(got, expected)


def check_forms_of_call_match_stock(fixes, device):
    pairs = list(itertools.product(operands(device), operands(device)))
    for name, (a, b) in itertools.product(NAMES, pairs[:: 1 if scaled(50) > 1 else 7]):
        if RELEASE < (1, 2) and any(torch.is_tensor(each) and each.numel() == 0 for each in (a, b)):
            continue  # Stock itself mistakes the shape.
        expected = outcome(getattr(torch, name), a, b)
        assert_same_outcome(outcome(getattr(fixes, name), a, b), expected, (name, a, b))


def check_out_matches_stock(fixes, device):
    def outs(a, b):
        yield from (a, b, a.new_empty(0), a.new_empty(2, 8), a.new_empty(4, 4).t(), a.new_empty(4, 8)[:, ::2])
        yield from (a.new_empty(4, 4), a.double(), a.long(), a.view(4, 4), a.new_empty(1).expand(4, 4))

    for name, position in itertools.product(NAMES, range(11 if RELEASE >= (1, 8) else 10)):
        results = []
        for owner, size in ((torch, 7), (fixes, 7), (fixes, 1e38)):
            a, b = (torch.full((4, 4), value, dtype=torch.float32, device=device) for value in (size, 0.375))
            out = list(outs(a, b))[position]
            results.append(outcome(getattr(owner, name), a, b, out=out))
            assert results[-1] is out or isinstance(results[-1], Exception)
        expected, got, huge = results
        assert_same_outcome(got, expected, (name, position))
        if torch.is_tensor(huge) and huge.dtype != torch.int64:
            assert set(array(huge).flat) == {numpy(name, np.float32(1e38), np.float32(0.375))}


def check_gradients_match_stock(fixes, device):
    def gradients(function, wanted):
        a = torch.tensor([[7.5, -8.25, 1e9]] * 2, dtype=torch.float64, device=device, requires_grad=wanted[0])
        b = torch.tensor([2.0, 3.5, -1.25], dtype=torch.float64, device=device, requires_grad=wanted[1])
        result = function(a, b)
        return torch.cat(
            [*(g.view(-1) for g in torch.autograd.grad(result.sum(), [x for x in (a, b) if x.requires_grad]))]
        )

    for name, wanted in itertools.product(NAMES, [(True, False), (False, True), (True, True)]):
        expected = outcome(gradients, getattr(torch, name), wanted)
        assert_same_outcome(outcome(gradients, getattr(fixes, name), wanted), expected, (name, wanted))
        a = np.full(64, 1e38, np.float32)
        tracked = getattr(fixes, name)(torch.from_numpy(a).to(device).requires_grad_(), 1e-3)
        assert tracked.requires_grad
        assert_identical(tracked, numpy(name, a, np.float32(1e-3)))


def check_in_place_gradients_match_stock(fixes, device):
    def gradients(name):
        a, b = (
            torch.tensor(values, device=device, requires_grad=True) for values in ([7.5, -8.25], [2.0, 3.5])
        )
        return torch.cat(torch.autograd.grad(getattr(a * 1, name + "_")(b).sum(), (a, b)))

    for name in NAMES:
        with fixes.patched():
            got = outcome(gradients, name)
        assert_same_outcome(got, outcome(gradients, name), name)
