"""Runs every check on each path named, and prints the failures. `cuda:triton` names a device too."""

import importlib.util
import os
import sys
import traceback
import warnings
from pathlib import Path

import torch

from . import checks_for
from .common import run_on_path


def load_as_vendored():
    source = Path(__file__).resolve().parents[3] / "fixes" / "__init__.py"
    spec = importlib.util.spec_from_file_location("vendored_fixes", str(source))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def patch_once_a_launch():
    """Triton's interpreter patches its language anew at each call in a kernel, which is most of its time."""
    from triton.runtime import interpreter

    patch, launch, patched = interpreter._patch_lang, interpreter.GridExecutor.__call__, set()

    def patch_once(function):
        if function.__module__ in patched:
            return None
        patched.add(function.__module__)
        return patch(function)

    def launch_afresh(*args, **kwargs):
        patched.clear()
        return launch(*args, **kwargs)

    interpreter._patch_lang, interpreter.GridExecutor.__call__ = patch_once, launch_afresh


warnings.simplefilter("ignore")
if os.environ.get("TRITON_INTERPRET") == "1":
    patch_once_a_launch()
fixes = load_as_vendored()
passed = failed = 0
for route in sys.argv[1:] or ["portable", "cpp"]:
    device, _, path = route.rpartition(":")
    for name, check in checks_for(path).items():
        try:
            run_on_path(check, fixes, device or "cpu", path)
            passed += 1
        except Exception:
            failed += 1
            print(f"FAILED {name} on the {path} path\n{traceback.format_exc()}", flush=True)
print(f"torch {torch.__version__}: {passed} passed, {failed} failed")
sys.exit(1 if failed else 0)
