"""Judging made-up outcomes, so that every verdict is tested without a release that has its bug."""

import hashlib
from math import inf, nan
from pathlib import Path

import numpy as np
import pytest

from repro.model.closeness import Closeness
from repro.tracing.judging import Doubt, Replayed, are_identical, judge
from repro.tracing.logs import Call, Log, Outcome, Output
from repro.tracing.programs import Program

CALL = Call(
    operator="torch.f",
    text="torch.f()",
    file="train.py",
    line=3,
    through="",
    module="",
    in_place=False,
    settings=(),
    buffers=(),
    tensors=(),
)
PROGRAM = Program.of(CALL, "forward", Log(Path("recording")))
ARRAYS = []


class Side:
    def __init__(self, label):
        self.label = label

    def values(self, output):
        return ARRAYS[output.start].ravel()


def gives(values, dtype="float32", **details):
    ARRAYS.append(array := np.array(values, dtype))
    output = Output("result", dtype, array.shape, hashlib.sha1(array).hexdigest(), len(ARRAYS) - 1)
    return Outcome(number=0, outputs=(output,), **details)


def fails(error, **details):
    return Outcome(number=0, error=error, **details)


def judged(old, new, exact=None, *, old_exact=None, old_again=None, **tolerance):
    def reference(values):
        return fails("no float64") if values is None else gives(values, "float64")

    pair = [
        Replayed(Side("old"), old, [old_again or old], [reference(old_exact or exact)]),
        Replayed(Side("new"), new, [new], [reference(exact)]),
    ]
    return judge(PROGRAM, pair, Closeness(**tolerance))


@pytest.mark.parametrize(
    ("old", "new", "exact", "kind", "wrong"),
    [
        ([1, 52], [1, 2], [1, 2], "value", 0),
        ([1, 2], [1, nan], [1, 2], "value", 1),
        ([1, 2], [1, 2.000001], [1, 2], "rounding", None),
        ([inf], [nan], [2.5e50], "value", 1),
        ([-96], [-64], [36], "value", None),
        ([1, 52], [1, 2], None, "value", None),
        ([1, 2], [1, 2, 3], [1, 2], "value", None),
    ],
)
def test_float64_tells_which_side_is_wrong(old, new, exact, kind, wrong):
    found = judged(gives(old), gives(new), exact)
    assert (found.kind, found.wrong) == (kind, wrong)


def test_the_error_is_the_wrong_sides_against_float64():
    found = judged(gives([1, 52]), gives([1, 2]), [1, 2])
    assert (found.largest, found.index, found.expected) == (50, 1, "[2.0]")


def test_no_side_is_blamed_where_float64_changed_too():
    found = judged(gives([1]), gives([2]), [2], old_exact=[1])
    assert (found.kind, found.wrong) == ("value", None)


def test_another_dtype_is_a_difference_though_the_numbers_are_equal():
    assert judged(gives([1], "uint8"), gives([1], "bool")).detail == "old gives uint8, and new gives bool"


def test_a_call_that_draws_has_another_stream_and_no_wrong_side():
    found = judged(gives([1], next_draw=5), gives([2], next_draw=5), [2])
    assert (found.kind, found.wrong, found.largest) == ("random", None, None)


def test_the_same_result_from_more_draws_changes_every_later_draw():
    old, new = gives([1], next_draw=5), gives([1], next_draw=6)
    assert not are_identical(old, new)
    assert judged(old, new).kind == "random"


def test_a_crash_is_wrong_and_a_refusal_need_not_be():
    assert judged(fails("killed by SIGFPE", crashed=True), fails("RuntimeError")).wrong == 0
    refusal = judged(gives([1]), fails("RuntimeError: no"))
    assert (refusal.kind, refusal.wrong, refusal.failing) == ("error", None, 1)
    assert isinstance(judged(fails("TypeError"), fails("RuntimeError")), Doubt)


def test_what_varies_on_one_build_is_no_difference_unless_float64_shows_it_wrong():
    assert isinstance(judged(gives([2.000001]), gives([2]), [2], old_again=gives([2])), Doubt)
    assert isinstance(judged(gives([7]), gives([2]), old_again=gives([9])), Doubt)
    assert judged(gives([7]), gives([2]), [2], old_again=gives([9])).wrong == 0


def test_a_mask_does_not_hide_which_side_is_wrong():
    mask = [-1e9] * 20
    found = judged(gives([*mask, 3, 14]), gives([*mask, 3, 6]), [*mask, 3, 6])
    assert (found.kind, found.wrong, found.largest) == ("value", 0, 8)


def test_a_strict_tolerance_makes_rounding_a_difference_but_blames_no_side_for_it():
    found = judged(gives([2.000001]), gives([2]), [2], rtol=0)
    assert (found.kind, found.wrong) == ("value", None)
    assert judged(gives([7]), gives([2]), [2], old_exact=[2 + 1e-15], rtol=0).wrong == 0


def test_numbers_within_the_users_tolerance_are_equal():
    assert judged(gives([100]), gives([101]), rtol=0.02) is None
    assert judged(gives([100]), gives([101]), atol=0.5).kind == "value"
    assert judged(gives([100]), gives([inf]), rtol=2).kind == "value"
