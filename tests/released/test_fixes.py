"""The public names of repro.fixes take the arguments that they took when released."""

import inspect
import os
import subprocess
import sys

import pytest

SIGNATURES = {
    "multinomial": lambda input, num_samples, replacement=False, *, generator=None, out=None: ...,
    "remainder": lambda input, other, *, out=None: ...,
    "fmod": lambda input, other, *, out=None: ...,
    "sparse_add": lambda input, other, *, alpha=1, out=None: ...,
    "patched": lambda: ...,
}


def parameters(function):
    return [(one.name, one.kind, one.default) for one in inspect.signature(function).parameters.values()]


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_signature_only_gains_optional_parameters(name):
    from repro import fixes

    assert name in fixes.__all__
    released, today = parameters(SIGNATURES[name]), parameters(getattr(fixes, name))
    assert today[: len(released)] == released
    assert all(default is not inspect.Parameter.empty for *_, default in today[len(released) :])


def test_the_variable_forces_a_path_under_patched():
    code = """
import os, torch
from repro.fixes import patched
with patched():
    print(torch.tensor(-4.0) % 2.0, flush=True)
    os.environ["REPRO_FIXES_PATH"] = "elsewhere"
    torch.tensor(-4.0) % 2.0
"""
    variables = os.environ | {"REPRO_FIXES_PATH": "portable"}
    done = subprocess.run([sys.executable, "-c", code], env=variables, capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("tensor(0.)\n", 1)  # Stock gives -0.
    assert "REPRO_FIXES_PATH" in done.stderr.splitlines()[-1]
