"""histc, histogram, norm and cdist. They have one path, in plain torch operations."""

import itertools
from unittest import mock

import numpy as np
import torch

from .common import RELEASE, array, assert_identical, outcome


def assert_close(got, expected, dtype, tolerance=1e-5):
    expected = array(expected) if torch.is_tensor(expected) else expected
    assert (got.dtype, tuple(got.shape)) == (dtype, expected.shape), (got.dtype, got.shape, expected.shape)
    np.testing.assert_allclose(array(got), expected, rtol=tolerance, atol=0)


def assert_same_error(fixed, stock, *args, **kwargs):
    got, expected = (outcome(function, *args, **kwargs) for function in (fixed, stock))
    assert isinstance(expected, Exception) and type(got) is type(expected), (got, expected)


def uniform(device, *shape):
    return torch.from_numpy(np.random.RandomState(0).rand(*shape).astype(np.float32)).to(device)


def short_pieces(fixes):
    """So that stock, which is exact at this size, is the oracle for how the pieces are put together."""
    return mock.patch.multiple(fixes._histogram, _PIECE=70, _LIMITS={torch.float32: 70})


def check_histc_of_pieces_is_that_of_the_whole(fixes, device):
    values = uniform(device, 30, 11).t()
    with short_pieces(fixes):
        for input, arguments in itertools.product((values, values * 0 + 3), ((), (7,), (5, 0.2, 0.7))):
            assert_identical(fixes.histc(input, *arguments), torch.histc(input.contiguous(), *arguments))
        out = values.new_empty(0)
        assert fixes.histc(values, 7, out=out) is out
        assert_identical(out, torch.histc(values.contiguous(), 7))
        if RELEASE >= (1, 4):  # Stock 1.0 crashes.
            assert_same_error(fixes.histc, torch.histc, values, 0)


def check_histogram_of_pieces_is_that_of_the_whole(fixes, device):
    if device != "cpu" or not hasattr(torch, "histogram"):
        return
    values = uniform(device, 100, 50).t()
    kinds = ((7, {}), (5, {"range": (0.2, 0.7)}), (2000, {}), (torch.tensor([0.0, 0.1, 0.9]), {}))
    with short_pieces(fixes):
        for (bins, where), more in itertools.product(kinds, ({}, {"density": True}, {"weight": 1 - values})):
            got, expected = (f(values, bins, **where, **more) for f in (fixes.histogram, torch.histogram))
            assert_close(got.hist, expected.hist, torch.float32, 1e-3 if "density" in more else 1e-5)
            assert_identical(got.bin_edges, expected.bin_edges)
        assert_same_error(fixes.histogram, torch.histogram, values / 0, 3)
        assert_same_error(fixes.histogram, torch.histogram, values, 3, weight=values.double())


def check_norm_is_float64s(fixes, device):
    values = uniform(device, 3, 2500, 2) + 0.5
    layouts = (values, values.permute(2, 0, 1), values[:, :2100], values[:1].expand(3, 2500, 2))
    for input, p, dim in itertools.product(layouts, (2, 3, 1, 0, -1, 0.5), (None, 1, -1)):
        powers = np.abs(array(input).astype(np.float64)) ** p
        expected = np.asarray(powers.sum(dim) ** (1 / p if p else 1))
        assert_close(fixes.norm(input, p, dim), expected, torch.float32)
    same = torch.full((10**6,), 0.1, device=device)
    assert_close(fixes.norm(same), np.asarray(100.0), torch.float32)
    assert fixes.norm(values, 2, 1, True).shape == (3, 1, 2)
    assert_same_error(fixes.norm, torch.norm, values, 2, 3)


def gradients(function, *inputs):
    inputs = [input.clone().requires_grad_() for input in inputs]
    result = function(*inputs)
    weights = torch.from_numpy(np.linspace(1, 2, result.numel())).to(result).view(result.shape)
    return torch.autograd.grad((result * weights).sum(), inputs)


def check_norm_has_float64s_gradient(fixes, device):
    values = uniform(device, 2, 2500) - 0.5
    for p in (1, 1.5, 2, 3):
        (got,), (expected,) = (
            gradients(lambda x, norm=norm, p=p: norm(x, p, 1), input)
            for norm, input in ((fixes.norm, values), (torch.norm, values.double()))
        )
        assert_close(got, expected, torch.float32)
    assert not array(gradients(fixes.norm, values * 0)[0]).any()


def differences(first, second):
    return (first.double().unsqueeze(-2) - second.double().unsqueeze(-3)).pow(2).sum(-1).sqrt()


def check_cdist_is_that_of_the_differences(fixes, device):
    if RELEASE < (1, 4):
        return
    for coordinates, gap in itertools.product((3, 20), (0, 1e4)):
        # With a gap there are two clusters, and no centre is near either.
        points = uniform(device, 300, coordinates) + 1000
        points[::2] += gap
        for first, second in ((points, points), (points.view(3, 1, 100, -1), points[:60].view(2, 30, -1))):
            assert_close(fixes.cdist(first, second), differences(first, second), torch.float32)
    points[5, 0], points[6, 0] = float("nan"), float("inf")
    assert_close(fixes.cdist(points, points[7:]), differences(points, points[7:]), torch.float32)
    assert_same_error(fixes.cdist, torch.cdist, points, points[:, :2])


def check_cdist_has_the_gradient_of_the_differences(fixes, device):
    if RELEASE < (1, 4):
        return
    points = uniform(device, 330, 3) + 1000
    inputs = points[:30], points[30:].view(1, 300, 3)
    for got, expected in zip(gradients(fixes.cdist, *inputs), gradients(differences, *inputs)):
        assert got.dtype == torch.float32 and (got - expected).abs().max() < 1e-5 * expected.abs().max()
    assert torch.isfinite(gradients(lambda x: fixes.cdist(x, x), points)[0]).all()


def check_every_spelling_is_patched(fixes, device):
    same, points = torch.full((10**5,), 0.1, device=device), uniform(device, 30, 3) + 1000
    calls = [("norm", lambda: same.norm()), ("norm", lambda: torch.norm(input=same, p=3, dim=0))]
    calls += [("histc", lambda: same[:99].histc(3)), ("histc", lambda: torch.histc(same[:99], bins=3))]
    if RELEASE >= (1, 10):
        calls += [
            ("cdist", lambda: torch.cdist(points, x2=points)),
            ("vector_norm", lambda: torch.linalg.vector_norm(x=same, ord=3)),
            ("linalg_norm", lambda: torch.linalg.norm(same.view(100, -1), "fro", keepdim=True)),
            ("histogram", lambda: same[:99].cpu().histogram(3)),
        ]
    for name, call in calls:
        noted = []
        listening = mock.patch.object(fixes._usage, "listeners", [noted.append])
        with short_pieces(fixes), listening, fixes.patched():
            call()
        assert noted == [name], (name, noted)
