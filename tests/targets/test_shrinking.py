from textwrap import dedent

import pytest

from repro.shrinking import shrink


def crash(*sizes, fast=False):
    if sizes and min(sizes) >= 10:
        raise OverflowError


def smallest(source, error=OverflowError, **options):
    def holds(candidate):
        try:
            exec(candidate.source, {"crash": crash})
        except Exception as failure:
            return isinstance(failure, error)
        return False

    return [None, *shrink(dedent(source), holds, **options)][-1]


@pytest.mark.parametrize(
    "source",
    [
        "import os, sys\nn = 4000\nm = n * 2\nprint(m)\ncrash(n, 5000, fast=True)\nprint(os)",
        "for n in range(3):\n  if n >= 0:\n    try:\n      crash(1000)\n    finally:\n      n",
        "for n in (1, 1000):\n    crash(n)",
        "def f(a, b=1000):\n    return crash(b)\ndef main():\n    x = f(1)\nmain()",
        "class Model:\n    def __init__(self):\n        self.layer = crash\nm = Model()\nm.layer(1000)",
        "def data(n):\n    yield (n, 0)\nfor a, b in data(1000):\n    print(crash(a).real)",
        "class M:\n  def __init__(self, n):\n    self.a = n\n    self.b = n\n"
        "  def forward(self):\n    return crash(self.a, self.b)\nm = M(1000)\nm.forward()",
        "crash(*{'a': 1000, 'b': 5000}.values())",
    ],
)
def test_comes_down_to_the_call(source):
    assert smallest(source).source in ("crash(10)\n", "crash(*{'a': 10}.values())\n")


def test_equal_sizes_change_together():
    source = "a = [0] * 640\nb = [1] * 640\nassert len(a) == len(b) != 640 > 5"
    result = smallest(source, AssertionError)
    assert "640" not in result.source


def test_lines_are_traced_to_the_original():
    result = smallest("x = 1\n\n# why\ndef main():\n    y = 2\n    crash(\n        10)\nmain()")
    assert (result.source, result.origins) == ("crash(10)\n", {1: 6})


def test_no_run_is_spent_on_an_undefined_name():
    tried = []
    assert list(shrink("a = len('')\nb = a.real\nprint(b)", lambda one: tried.append(one.source))) == []
    assert len(tried) == len(set(tried)) > 0
    assert all("b =" in source for source in tried if "print(b)" in source)


def test_an_assertion_keeps_what_it_is_about():
    needed = """\
        size = 3
        weights = [0] * size
        holder = {'weights': weights}

        def step(state):
            state['weights'].sort()
        step(holder)
        assert weights[0] == 1
    """
    source = dedent(needed).replace(
        "step(holder)", "log = [size]\nlog.append(1)\nprint(weights)\nstep(holder)"
    )
    assert smallest(source, AssertionError, keep_evidence=True).source == dedent(needed)
    assert "sort" not in smallest(source, AssertionError).source
