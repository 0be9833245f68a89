"""One rule for rounding, whether the numbers are printed, saved, reported or replayed."""

from math import inf, nan

import numpy as np
import pytest

import repro
from repro.commands.files import compare_files
from repro.criteria.arrays import distance_between, magnitude_counts
from repro.criteria.lines import output_gap
from repro.criteria.reported.values import ROUNDING, items_in
from repro.model.closeness import USUAL, Gap

LARGE = np.linspace(1e9, 2e9, 40)
WIDE = np.logspace(-3, 9, 40)
NUDGE = 1 + 3e-7


def gap_of(one, other, dtype="float32", **more):
    return distance_between(np.array(one, dtype).ravel(), np.array(other, dtype).ravel(), dtype, **more).gap


@pytest.mark.parametrize(
    ("one", "other", "dtype", "gap"),
    [
        ([nan, inf, 1], [nan, inf, 1], "float32", Gap.NONE),
        ([1, 2], [1, inf], "float32", Gap.REAL),
        ([1], [1.001], "float16", Gap.ROUNDING),
        ([500, 600, 1], [500.25, 600.5, 2], "float16", Gap.REAL),
        ([1], [1.000001], "float64", Gap.REAL),
        ([1j], [1.000001j], "complex64", Gap.ROUNDING),
        ([2**60], [2**60 + 1], "int64", Gap.REAL),
    ],
)
def test_rounding_goes_by_the_dtype(one, other, dtype, gap):
    assert gap_of(one, other, dtype) == gap


@pytest.mark.parametrize(("other", "gap"), [(1.2345871, Gap.ROUNDING), (1.2346048, Gap.REAL)])
def test_text_has_the_same_limit_as_a_tensor(other, gap):
    one = 1.2345678
    assert gap_of([one], [other]) == output_gap((str(one),), (str(other),)) == gap
    assert items_in(str(one))[0].has_values_of(items_in(str(other))[0]) == (gap == Gap.ROUNDING)


@pytest.mark.parametrize(
    ("one", "other", "gap"),
    [
        pytest.param([1, 2, 1e-8], [1, 2, -1e-8], Gap.ROUNDING, id="a trace for zero"),
        pytest.param([1e-9, 2e-9], [1e-9, 3e-9], Gap.REAL, id="all tiny"),
        pytest.param([-1e9] * 40 + [1, 2], [-1e9] * 40 + [1, 3], Gap.REAL, id="mask"),
        pytest.param([-1e4] * 40 + [90], [-1e4] * 40 + [90.1], Gap.REAL, id="mild mask"),
        pytest.param([-1e9] * 40 + [2], [-1e9] * 40 + [2 * NUDGE], Gap.ROUNDING, id="rounding in a mask"),
        pytest.param([*LARGE, 3], [*LARGE * NUDGE, 11], Gap.REAL, id="rounded large ones"),
        pytest.param([*LARGE, 2, 3], [*LARGE * NUDGE, 2 * NUDGE, 11], Gap.REAL, id="rounded of both sizes"),
        pytest.param([*WIDE, 0.01], [*WIDE * NUDGE, 0.02], Gap.REAL, id="every size"),
    ],
)
def test_large_neighbours_excuse_nothing_that_is_far_off(tmp_path, one, other, gap):
    assert gap_of(one, other) == gap_of(other, one) == gap
    files = [tmp_path / "a.npy", tmp_path / "b.npy"]
    for file, values in zip(files, (one, other), strict=True):
        np.save(file, np.array(values, "float32"))
    assert compare_files(*files, USUAL)[0] == gap
    a, b = (items_in(", ".join(f"{value:.8e}" for value in values))[0] for values in (one, other))
    assert (a.distance(b) > ROUNDING) == (gap == Gap.REAL)


def in_both_orders(a, b):
    terms = a.astype("float32")[:, :, None] * b.astype("float32")
    return terms.cumsum(1)[:, -1], terms[:, ::-1].cumsum(1)[:, -1]


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_a_product_that_cancels_is_rounding_until_one_element_is_wrong(scale):
    random = np.random.default_rng(0)
    one, other = in_both_orders(random.normal(size=(100, 300)) * scale, random.normal(size=(300, 100)))
    assert not np.allclose(one, other, rtol=1e-4, atol=0)
    assert gap_of(one, other) == Gap.ROUNDING
    other.flat[abs(other).argmin()] += 0.02 * scale
    assert gap_of(one, other) == Gap.REAL


def test_the_zeros_of_an_identity_are_rounding():
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(64, 64)))[0]
    assert gap_of(*in_both_orders(basis.T, basis)) == Gap.ROUNDING


def test_a_sum_goes_by_its_inputs_but_not_by_a_mask_among_them():
    inputs = np.random.default_rng(0).normal(size=1000)
    assert gap_of([1e-6], [5e-6]) == Gap.REAL
    assert gap_of([1e-6], [5e-6], inputs=magnitude_counts(inputs)) == Gap.ROUNDING
    assert gap_of([3], [11], inputs=magnitude_counts(np.array([*LARGE, 3]))) == Gap.REAL


SAVING = """
import os, torch
{}
os.makedirs("outputs", exist_ok=True)
torch.save(out, "outputs/out.pt")
"""
# 1.6.0 ignores the strides of the table.
MASKED = """
table = torch.full((5, 14), -1e9)
table[:, :3] = torch.arange(15.0).view(5, 3)
out = torch.nn.functional.embedding_bag(torch.tensor([2, 2]), table[:, :7], torch.tensor([0]), mode="mean")
"""
# 1.6.0 and 1.7.0 add in different orders.
PRODUCT = """
import numpy
a, b = torch.from_numpy(numpy.random.RandomState(0).randn(2, 48, 512).astype("float32"))
out = (a[:, :, None] * b.t()).sum(1)
"""


@pytest.mark.releases
@pytest.mark.parametrize(("code", "kind", "wrong"), [(MASKED, "value", "1.6.0"), (PRODUCT, "rounding", None)])
def test_files_and_diff_agree_on_real_releases(tmp_path, monkeypatch, code, kind, wrong):
    monkeypatch.chdir(tmp_path)
    (script := tmp_path / "bug.py").write_text(SAVING.format(code))
    (change,) = repro.bisect(script, compare="outputs", from_="1.6.0", to="1.7.0").to_json()["changes"]
    assert change.get("rounding", False) == (kind == "rounding")
    (finding,) = repro.diff(script, torch="1.6.0,1.7.0").to_json()["findings"]
    assert (finding["kind"], finding.get("wrong")) == (kind, wrong)
