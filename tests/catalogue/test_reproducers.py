"""The built-in reproducers: each check sees a wrong operator, and each file runs alone."""

import runpy
from types import SimpleNamespace

import pytest
import torch

from repro import fixes
from repro.running.worker.checks import _counts
from repro.targets.catalogue.entries import load_catalogue, load_entry

pytestmark = pytest.mark.filterwarnings("ignore:Sparse invariant checks")


def run_check(name, check, size, **operators):
    ops = SimpleNamespace(**{**vars(torch), **operators})
    return runpy.run_path(load_entry(name).path)["CHECKS"][check](ops, size, "cpu", 0)


def in_float64(weights, *arguments, **options):
    return torch.multinomial(weights.double(), *arguments, **options)


def always_first(weights, draws, replacement, out=None):
    zeros = torch.zeros((*weights.shape[:-1], draws), dtype=torch.int64)
    return zeros if out is None else out.resize_(zeros.shape).zero_()


def flat_sparse_add(first, second):
    return first + first


def unseeded(weights, draws, replacement):
    torch.seed()
    return torch.multinomial(weights, draws, replacement)


@pytest.mark.parametrize("entry", load_catalogue().values(), ids=lambda entry: entry.name)
def test_a_reproducer_alone_has_the_size_that_its_metadata_has(entry):
    assert runpy.run_path(entry.path)["DEFAULT_SIZE"] == entry.default_size


@pytest.mark.parametrize(
    ("name", "check", "size", "operator", "right", "wrong"),
    [
        ("multinomial-offbyone", "exact", 100_000, "multinomial", in_float64, torch.multinomial),
        ("multinomial-offbyone", "never_drawn", 10**6, "multinomial", in_float64, torch.multinomial),
        ("multinomial-offbyone", "repeatable", 100, "multinomial", torch.multinomial, unseeded),
        ("multinomial-contract", "valid_draws", 4, "multinomial", torch.multinomial, always_first),
        ("multinomial-contract", "tiny_weight", 4, "multinomial", torch.multinomial, always_first),
        ("multinomial-contract", "bad_weights", 4, "multinomial", torch.multinomial, always_first),
        *(
            ("remainder-precision", check, 10**9, "remainder", torch.remainder, wrong)
            for check in ("accurate", "in_range")
            for wrong in (lambda a, b: a - b * (a / b).floor(), lambda a, b: a * torch.nan)
        ),
        *(
            ("remainder-nan", "huge_quotient", 64, "remainder", lambda a, b: a.double() % b.double(), wrong)
            for wrong in (lambda a, b: a * torch.nan, lambda a, b: a * 0)
        ),
        ("multinomial-contract", "too_few_weights", 4, "multinomial", fixes.multinomial, always_first),
        (
            "histc-saturation",
            "histc_1_thread",
            10,
            "histc",
            torch.histc,
            lambda *given: torch.histc(*given) // 2,
        ),
        ("norm-drift", "three_norm", 10**6, "norm", fixes.norm, lambda x, p: torch.norm(x[100:], p)),
        ("norm-drift", "two_norm", 10, "norm", torch.norm, lambda x, p: torch.nan),
        *(
            ("cdist-cancellation", check, 100, "cdist", fixes.cdist, torch.cdist)
            for check in ("near_1000", "to_itself")
        ),
        ("sparse-add-noncontiguous", "expanded", 3, "add", torch.add, flat_sparse_add),
        ("sparse-add-noncontiguous", "transposed", 3, "add", torch.add, flat_sparse_add),
    ],
)
def test_a_check_tells_a_right_operator_from_a_wrong_one(name, check, size, operator, right, wrong):
    assert _counts(run_check(name, check, size, **{operator: right})).value["errors"] == 0
    assert _counts(run_check(name, check, size, **{operator: wrong})).value["errors"] > 0


@pytest.mark.parametrize(
    "result", [{"error": 0.1}, {"error": "much", "tolerance": 1}, {"error": 0, "tolerance": -1}]
)
def test_a_measure_without_its_numbers_is_no_result(result):
    assert "must return numbers as error and tolerance" in _counts(result).ending.message


def test_a_sampler_with_other_uniforms_is_not_blamed_for_rounding():
    assert "does not invert" in run_check("multinomial-offbyone", "exact", 100, multinomial=unseeded)
