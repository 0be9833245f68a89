"""Makes this machine pass for one with a lesser guard, or with none."""

import os
from dataclasses import replace

import pytest

from repro.running.sandbox import sandbox_problem
from repro.running.workspace import guards, plan

BEST = guards.choose_guard().guard
needs_sandbox = pytest.mark.skipif(sandbox_problem() is not None, reason=str(sandbox_problem()))
needs_layers = pytest.mark.skipif(not getattr(BEST, "has_layers", False), reason="needs bubblewrap 0.11")
needs_landlock = pytest.mark.skipif(
    guards.self_test_problem(guards.Landlock().command) is not None, reason="needs Landlock"
)


def use_guard(monkeypatch, guard):
    monkeypatch.setattr(guards, "_choice", [guards.Choice(guard, ("it is turned off",))])
    plan.forget_plans()


def use_way(monkeypatch, way):
    """`layers`, `copy` under a bubblewrap without layers, or `landlock`. It skips if this machine cannot."""
    if way == "landlock":
        if problem := guards.self_test_problem(guards.Landlock().command):
            pytest.skip(f"no Landlock: {problem}")
        use_guard(monkeypatch, guards.Landlock())
    elif isinstance(BEST, guards.Bubblewrap) and (BEST.has_layers or way == "copy"):
        use_guard(monkeypatch, replace(BEST, has_layers=way == "layers"))
    else:
        pytest.skip("no bubblewrap")


def without_namespaces(folder):
    """A PATH on which namespaces are refused, as they are in a container."""
    folder.mkdir()
    for name in ("bwrap", "unshare"):
        (folder / name).write_text("#!/bin/sh\necho 'No permissions to create a namespace' >&2\nexit 1\n")
        (folder / name).chmod(0o755)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"
