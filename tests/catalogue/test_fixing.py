"""Which fixes a check or a script gets, and what is said of them."""

import csv
import io
import sys
from dataclasses import replace
from types import ModuleType, SimpleNamespace

import pytest
import torch
from support.documents import check, row, run_result

from repro import fixes
from repro.model.recipe import Recipe
from repro.render.curve_table import to_csv
from repro.render.curves import build_sweep
from repro.render.fixes import fix_line
from repro.render.markdown.reports import run_report
from repro.render.release_history import state_with_fix
from repro.running.job import Job
from repro.running.neighbours import local_sources
from repro.running.worker.fixing import BUILT_IN, Operators

FIX = """\
from math import sqrt
def sinh(x): return "own"
def _cosh(x): return "private"
class linalg:
    def det(x): return "own det"
"""


@pytest.fixture
def ops_with(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "fix", ModuleType("fix"))
    monkeypatch.setitem(sys.modules, "_repro_fixes", fixes)

    def make(source, called):
        (tmp_path / "fix.py").write_text(source)
        request = SimpleNamespace(file=str(tmp_path / "reproducer.py"), own_fix="fix.py")

        def call(name, function, args, kwargs):
            called.append(name)
            return function(*args, **kwargs)

        return Operators(torch, request).ops(call, fixed=True)

    return make


def test_only_the_public_functions_that_it_defines_replace_operators(ops_with):
    ops = ops_with(FIX, called := [])
    assert (ops.sinh(1), ops.linalg.det(1)) == ("own", "own det")
    assert (ops.sqrt, ops.linalg.inv, hasattr(ops, "_cosh")) == (torch.sqrt, torch.linalg.inv, False)
    assert (ops.add(torch.ones(1), 1), ops.fmod(torch.ones(1), 2)) == (2, 1)
    assert called == ["sinh (fix.py)", "linalg.det (fix.py)", "fmod"]
    assert ops_with(FIX + "__all__ = ['sqrt']", []).sqrt(4) == 2


def test_every_built_in_fix_is_within_a_checks_reach():
    assert set(BUILT_IN.values()) == set(fixes.__all__) - {"patched"}


def test_a_fix_and_its_modules_are_among_what_a_run_depends_on(tmp_path):
    (tmp_path / "fix.py").write_text("import helper")
    (tmp_path / "helper.py").write_text("ANSWER = 42")
    assert "ANSWER = 42" in local_sources(Job("list", "", tmp_path / "reproducer.py", own_fix="fix.py"))


def test_patched_tells_only_of_the_calls_that_a_fix_takes(monkeypatch):
    monkeypatch.setattr(fixes._usage, "listeners", [(noted := []).append])
    one = torch.ones(1)
    with fixes.patched():
        one + one, one.long() % 2, one.norm(), one.histc(), one + one.to_sparse()
        assert noted == []
        one % 2, one.fmod(2), one.to_sparse() + one.to_sparse(), one.multinomial(1)
    assert noted == ["remainder", "fmod", "sparse_add", "multinomial"]


@pytest.mark.parametrize("errors", [[5], "crashed"])
def test_a_fix_that_does_not_exist_never_fails(errors):
    only = row("2.5.1", [check(1000, errors), check(1000, errors, implementation="fixed", fixes=())])
    result = run_result(only)
    assert [curve.implementation for curve in build_sweep(result).curves] == ["stock"]
    assert state_with_fix(only) == "no fix"
    assert "| no fix |" in run_report(result, Recipe(""))
    assert [line["status"] for line in csv.DictReader(io.StringIO(to_csv(result)))][1] == "no fix"


def test_a_script_is_said_to_be_fixed_only_by_what_applied():
    script = replace(row("2.5.1", []), checks=None, fixed=True)
    assert fix_line([replace(script, fixes=())]).startswith("No fix applied")
    assert fix_line([replace(script, fixes=("norm",))]) == "Fixes that applied: norm."
