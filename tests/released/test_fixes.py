"""The public names of repro.fixes take the arguments that they took when released."""

import inspect

import pytest
import torch

from repro import fixes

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
    assert name in fixes.__all__
    released, today = parameters(SIGNATURES[name]), parameters(getattr(fixes, name))
    assert today[: len(released)] == released
    assert all(default is not inspect.Parameter.empty for *_, default in today[len(released) :])


def test_the_variable_forces_a_path_under_patched(monkeypatch):
    monkeypatch.setenv("REPRO_FIXES_PATH", "portable")
    with fixes.patched():
        assert not (torch.tensor(-4.0) % 2.0).signbit()  # Stock gives -0.
        monkeypatch.setenv("REPRO_FIXES_PATH", "elsewhere")
        with pytest.raises(ValueError, match="REPRO_FIXES_PATH"):
            torch.tensor(-4.0) % 2.0
