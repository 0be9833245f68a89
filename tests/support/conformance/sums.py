"""The norms, and the operators that add in half precision. The oracle is stock in float64."""

import gc
import itertools
from unittest import mock

import numpy as np
import torch
import torch.nn.functional as F
from torch.multiprocessing.reductions import StorageWeakRef

from .accuracy import assert_same_error
from .common import RELEASE, array, outcome

HALVES = [getattr(torch, name) for name in ("bfloat16", "float16") if RELEASE >= (1, 5)]


def uniform(device, *shape, around=0):
    values = around + np.random.RandomState(sum(shape)).rand(*shape)
    return torch.from_numpy(values.astype(np.float32)).to(device)


def picks(device, among, *shape):
    return (uniform(device, *shape) * among).long()


def channels_last(tensor):
    last = tensor.dim() - 1
    return tensor.permute(0, *range(2, last + 1), 1).contiguous().permute(0, last, *range(1, last))


def both_passes(function, tensors, upstream_dtype):
    leaves = [one.detach().requires_grad_() for one in tensors]
    result = function(*leaves)
    upstream = (uniform(result.device, *result.shape, 1)[..., 0] + 1) / (64 if result.dim() else 1)
    return [result, *torch.autograd.grad(result, leaves, upstream.to(upstream_dtype).to(result.dtype))]


def assert_accurate(fixes, name, function, *tensors, tolerance=None):
    """The fix takes the call, and gives float64's values with stock's dtypes, shapes and layout."""
    dtype, noted = tensors[0].dtype, []
    stock = outcome(both_passes, function, tensors, dtype)
    if isinstance(stock, Exception):
        assert RELEASE < (2, 4), stock  # Older releases lack some of these in half precision.
        return
    exact = both_passes(function, [one.double().contiguous() for one in tensors], dtype)
    # Small blocks, so that there are several.
    small_blocks = mock.patch.multiple(fixes._blocks, _FOR_A_THREAD=2000, _FOR_A_GPU=2000)
    with small_blocks, mock.patch.object(fixes._usage, "listeners", [noted.append]), fixes.patched():
        got = both_passes(function, tensors, dtype)
    assert name in noted or (RELEASE < (1, 9) and noted), (name, noted)
    assert got[0].is_contiguous() == stock[0].is_contiguous()
    for ours, theirs, truth in zip(got, stock, exact):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        error = np.linalg.norm(array(ours) - array(truth)) / np.linalg.norm(array(truth))
        assert error < (tolerance or (0.008 if str(dtype) == "torch.bfloat16" else 0.002)), (
            name,
            dtype,
            error,
        )


def check_batch_norm_is_float64s(fixes, device):
    def function(x, weight, bias):
        return F.batch_norm(x, None, None, weight, bias, True)

    for shape, dtype in itertools.product(
        ((20_011, 3), (3, 70, 20, 21), (5, 2, 300)), [torch.float32, *HALVES]
    ):
        if dtype == torch.float32 or RELEASE >= (1, 13):
            x, scales = uniform(device, *shape, around=10), uniform(device, 2, shape[1]).to(dtype)
            tolerance = 2e-5 if dtype == torch.float32 else None
            assert_accurate(
                fixes, "batch_norm", function, channels_last(x.to(dtype)), *scales, tolerance=tolerance
            )


def check_batch_norm_keeps_running_statistics(fixes, device):
    values = uniform(device, 5000, 2, around=100)
    for momentum, affine in ((0.3, True), (None, False)):
        ours, exact = (torch.nn.BatchNorm1d(2, momentum=momentum, affine=affine).to(device) for _ in range(2))
        for batch in (values, 2 * values):
            with fixes.patched():
                ours(batch).relu_().sum().item()
            exact.double()(batch.double())
        for name, buffer in exact.named_buffers():
            np.testing.assert_allclose(array(getattr(ours, name)), array(buffer), rtol=1e-6)
    assert_same_error(fixes.batch_norm, F.batch_norm, values, None, None, values[:3, 0], None, True)


def check_group_norm_is_float64s(fixes, device):
    for shape, groups in (((2, 6, 41, 43), 2), ((50, 8, 3, 3), 8), ((2, 4, 5, 6, 7), 1)):
        x, scales = channels_last(uniform(device, *shape, around=100)), uniform(device, 2, shape[1])

        def function(x, *scales, groups=groups):
            return F.group_norm(x, groups, *scales)

        assert_accurate(fixes, "group_norm", function, x, *scales, tolerance=5e-5)
        assert_accurate(fixes, "group_norm", function, x, tolerance=5e-5)
    assert_same_error(fixes.group_norm, F.group_norm, x, 3)


def check_layer_norm_has_float64s_gradient(fixes, device):
    for dtype in HALVES:
        x, scales = uniform(device, 50, 90, 2, 4).to(dtype), uniform(device, 2, 2, 4).to(dtype)
        assert_accurate(
            fixes, "layer_norm", lambda x, *both: F.layer_norm(x, (2, 4), *both), x, *scales, tolerance=0.01
        )


def check_embedding_has_float64s_gradient(fixes, device):
    kinds = ({}, {"padding_idx": -3}, {"scale_grad_by_freq": True})
    for dtype, rows, options in itertools.product(HALVES, (4, 5000), kinds):
        indices = picks(device, 3, 30, 200) + rows - 3

        def function(weight, indices=indices, options=options):
            return F.embedding(indices, weight, **options)

        assert_accurate(fixes, "embedding", function, uniform(device, rows, 3).to(dtype))


def check_indexed_sums_are_float64s(fixes, device):
    index, other = picks(device, 3, 9000), picks(device, 2, 9000, 1)[:, 0] - 2
    for dtype, rows in itertools.product(HALVES, (3, 4000)):
        total, terms = uniform(device, rows, 2).to(dtype), uniform(device, 9000, 2).to(dtype)
        for name, function in (
            ("index_add", lambda a, b: a.index_add(0, index, b)),
            ("index_add", lambda a, b: torch.index_add(a.t().contiguous(), -1, index, b.t(), alpha=2)),
            ("index_add", lambda a, b: a.clone().index_add_(0, index=index, source=b)),
            ("index_put", lambda a, b: a.index_put((index,), b, accumulate=True)),
            ("index_put", lambda a, b: a.clone().index_put_((index, other), b[:, 0], True)),
        ):
            assert_accurate(fixes, name, function, total, terms)
        assert_same_error(fixes.index_add, torch.index_add, total, 0, index + rows, terms)
        assert_same_error(fixes.index_put, torch.index_put, total, (index, other + 4), terms[:, 0], True)


def check_an_indexed_sum_may_overflow_where_its_destination_cancels_it(fixes, device):
    if RELEASE < (1, 9):  # These cannot add into a float16 tensor.
        return
    index = torch.tensor([0] * 20 + [1] * 32 + [2], device=device)
    total, terms = (
        torch.tensor(one, device=device).half()
        for one in ([-61440.0, 2048, 0], [4096.0] * 20 + [1 / 16] * 32 + [float("inf")])
    )
    terms.requires_grad_()
    for result in (fixes.index_add(total, 0, index, terms), fixes.index_put(total, (index,), terms, True)):
        assert result.tolist() == [20480, 2050, float("inf")]
        (gradient,) = torch.autograd.grad(result, terms, torch.full_like(result, 32768))
        assert set(gradient.tolist()) == {32768}


def check_pooling_is_float64s(fixes, device):
    if RELEASE < (1, 10):  # Stock aborts in bfloat16.
        return
    for dtype, shape in itertools.product(HALVES, ((2, 3, 20, 21, 22), (3, 20, 21, 22))):
        pool = torch.nn.AdaptiveAvgPool3d((2, 1, 2))
        assert_accurate(
            fixes, "adaptive_avg_pool3d", pool, uniform(device, *shape).to(dtype), tolerance=0.005
        )


def check_losses_are_float64s(fixes, device):
    target = picks(device, 3, 70_000)
    kinds = ({}, {"ignore_index": 1}, {"weight": uniform(device, 3, around=1)}, {"reduction": "sum"})
    for dtype, name, options in itertools.product(HALVES, ("nll_loss", "cross_entropy"), kinds):
        rows = 9000 if "reduction" in options else len(target)

        def function(x, dtype=dtype, name=name, options=options):
            typed = {
                key: one.to(dtype).to(x.dtype) if key == "weight" else one for key, one in options.items()
            }
            return getattr(F, name)(x, target[: len(x)], **typed)

        # The gradients of a float16 mean are subnormal, and so are coarse.
        assert_accurate(fixes, name, function, uniform(device, rows, 3, around=-1).to(dtype), tolerance=0.01)


def check_exponentials_do_not_overflow(fixes, device):
    if RELEASE < (2, 4):
        return
    x, target = (uniform(device, 3, 70_000) / 100).half(), picks(device, 70_000, 3)
    for name, function in (
        ("log_softmax", torch.nn.LogSoftmax(-1)),
        ("log_softmax", lambda x: torch.log_softmax(x.view(1, 3, -1), dim=2)),
        ("logsumexp", lambda x: 9000 * (x.t().logsumexp(0, keepdim=True) - 8)),
        ("logsumexp", lambda x: 9000 * (torch.logsumexp(x, (0, 1)) - 8)),
        ("cross_entropy", lambda x: F.cross_entropy(x, target)),
        ("cross_entropy", lambda x: F.cross_entropy(x, target, label_smoothing=0.1, reduction="none")),
    ):
        assert_accurate(fixes, name, function, x, tolerance=0.005)
    chances = uniform(device, 3, 70_000).softmax(1)
    with fixes.patched():
        loss = F.cross_entropy(x, chances)
    assert loss.dtype == torch.float32 and abs(loss - F.cross_entropy(x.double(), chances.double())) < 1e-3


def check_uint8_classes_are_not_taken_for_the_ignored_one(fixes, device):
    if RELEASE < (2, 4):
        return
    x, target = uniform(device, 40, 200).bfloat16(), torch.tensor([156, 3] * 20, device=device)
    with fixes.patched():
        assert F.cross_entropy(x, target.byte()) == F.cross_entropy(x, target)


def check_what_no_gradient_reads_may_change_before_backward(fixes, device):
    if RELEASE < (2, 4):
        return
    index = picks(device, 2, 40)
    for tensor, function in (
        (uniform(device, 2, 4).bfloat16(), lambda weight: F.embedding(index, weight)),
        (uniform(device, 40).bfloat16(), lambda terms: terms.new_zeros(2).index_put((index,), terms, True)),
        (
            uniform(device, 3),
            lambda bias: F.batch_norm(uniform(device, 2000, 3), None, None, None, bias, True),
        ),
    ):
        for create_graph in (False, True):
            leaf = tensor.clone().requires_grad_()
            (expected,) = torch.autograd.grad(function(leaf).sum(), leaf)
            with fixes.patched():
                total = function(leaf).sum()
            with torch.no_grad():
                leaf.mul_(2)
            assert torch.equal(torch.autograd.grad(total, leaf, create_graph=create_graph)[0], expected)


def check_an_indexed_sum_does_not_keep_its_terms(fixes, device):
    if RELEASE < (2, 4):
        return
    terms = uniform(device, 40).bfloat16().requires_grad_() * 2
    storage = StorageWeakRef(terms.untyped_storage())
    with fixes.patched():
        total = terms.new_zeros(2).index_put((picks(device, 2, 40),), terms, True)
    del terms
    gc.collect()
    assert total.requires_grad and storage.expired()


def check_batched_gradients_are_the_single_ones(fixes, device):
    if RELEASE < (2, 4):
        return
    weight, index = uniform(device, 2, 4).bfloat16().requires_grad_(), picks(device, 2, 40)
    upstream = picks(device, 4, 3, 40, 4).bfloat16()
    with fixes.patched():
        result = F.embedding(index, weight)
    singly = [torch.autograd.grad(result, weight, one, retain_graph=True)[0] for one in upstream]
    (batched,) = torch.autograd.grad(result, weight, upstream, is_grads_batched=True)
    assert torch.equal(batched, torch.stack(singly))
