from dataclasses import replace

import pytest
from support.simulation import BUG, error

from repro.criteria.likeness import same_failure
from repro.model.observation import Observation


def crash(name, line=3):
    return Observation("signal", name, line=line, top_line=line)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (BUG, replace(BUG, message="got nan, which is 'wrong'")),
        (
            error("UnboundLocalError", "local variable 'beta1' referenced before assignment"),
            error("UnboundLocalError", "cannot access local variable 'beta1' where it has no value"),
        ),
        (
            error("RuntimeError", "index 7 is out of range at /pytorch/aten/src/TH/THTensor.cpp:418"),
            error("IndexError", "index 12 is out of range"),
        ),
        (
            error("RuntimeError", "Expected tensor to have size 3 at dimension 1"),
            error("RuntimeError", "Expected size 4 at dimension 2 of the tensor, but got 5"),
        ),
        (crash("SIGSEGV"), crash("SIGABRT", line=9)),
        (Observation("timeout", line=3), Observation("timeout", line=4)),
    ],
)
def test_drift_is_the_same_failure(one, other):
    assert same_failure(one, other)
    assert same_failure(other, one)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (BUG, replace(BUG, line=6, top_line=6)),
        (BUG, replace(BUG, top_line=9)),
        (error("KeyError", "'momentum'"), error("KeyError", "'step'")),
        (error("RuntimeError", "no attribute 'a' in 'M'"), error("RuntimeError", "no attribute 'b' in 'M'")),
        (error("RuntimeError", "division by zero"), error("RuntimeError", "result type cannot be cast")),
        (crash("SIGFPE"), crash("SIGSEGV")),
        (crash("SIGSEGV"), crash("SIGSEGV", line=9)),
        (crash("SIGFPE"), error("RuntimeError", "division by zero")),
        (replace(BUG, message="missing 'foo'"), replace(BUG, message="missing 'bar'")),
        (Observation("exit", "1", "needs torch 2.1"), Observation("exit", "1", "wrong result")),
        (Observation("exit", "1"), Observation("exit", "2")),
    ],
)
def test_other_failures_are_told_apart(one, other):
    assert not same_failure(one, other)
    assert not same_failure(other, one)
