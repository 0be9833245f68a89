"""The audit beside the settings that let torch compute float32 with fewer bits."""

from contextlib import contextmanager

import pytest
import torch

from repro.running.worker.auditing.calls import capture
from repro.running.worker.auditing.judging import Judge
from repro.running.worker.auditing.precision import full_precision
from repro.running.worker.tracing.arguments import UnrecordableError

backends = torch.backends


@contextmanager
def precision(owner, value):
    before, owner.fp32_precision = owner.fp32_precision, value
    try:
        yield
    finally:
        owner.fp32_precision = before


def verdict(name, *arguments):
    return Judge(capture(f"torch.{name}", getattr(torch, name), arguments, {}, in_place=False)).verdict()


@pytest.mark.parametrize("owner", [backends.cuda.matmul, backends.mkldnn.matmul], ids=["cuda", "mkldnn"])
def test_a_fault_is_found_though_one_backend_may_use_tf32(owner):
    points = 1000 + torch.rand(64, 3, generator=torch.Generator().manual_seed(0))
    with precision(owner, "tf32"):
        assert verdict("cdist", points, points + 0.01).is_wrong
        assert owner.fp32_precision == "tf32"


def test_an_error_that_the_setting_causes_is_no_finding(monkeypatch):
    def mm(left, right):
        is_lowered = left.dtype == torch.float32 and backends.mkldnn.matmul.fp32_precision == "bf16"
        return (left.bfloat16().float() if is_lowered else left) @ right

    monkeypatch.setattr(torch, "mm", mm)
    with (
        precision(backends.mkldnn.matmul, "bf16"),
        pytest.raises(UnrecordableError, match="less than float32"),
    ):
        verdict("mm", torch.arange(16.0).view(4, 4) / 7, torch.eye(4))


def test_the_tf32_that_convolutions_use_by_default_counts_only_on_a_gpu():
    with full_precision(on_gpu=False) as changed:
        assert not changed and backends.cudnn.allow_tf32
    with full_precision(on_gpu=True) as changed:
        assert changed and not backends.cudnn.allow_tf32
    assert backends.cudnn.allow_tf32


def test_an_inherited_setting_stays_inherited():
    with precision(backends, "tf32"):
        with full_precision(on_gpu=False) as changed:
            assert changed and backends.mkldnn.conv.fp32_precision == "ieee"
        assert backends.mkldnn.conv.fp32_precision == "tf32"
    assert backends.mkldnn.conv.fp32_precision == "none"


def test_the_gpu_s_setting_does_not_spread_to_the_cpu():
    before = backends.mkldnn.matmul.fp32_precision
    with precision(backends.cuda.matmul, "none"):
        backends.cuda.matmul.allow_tf32 = True
        with full_precision(on_gpu=True):
            inside = backends.cuda.matmul.allow_tf32
        after = backends.cuda.matmul.allow_tf32, backends.mkldnn.matmul.fp32_precision
        backends.cuda.matmul.allow_tf32 = False
    assert (inside, after) == (False, (True, before))
