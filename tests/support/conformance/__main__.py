"""Runs every check on the CPU, on each path named, and prints the failures."""

import importlib.util
import sys
import traceback
import warnings
from pathlib import Path

import torch

from . import CHECKS
from .common import run_on_path


def load_as_vendored():
    source = Path(__file__).resolve().parents[3] / "fixes" / "__init__.py"
    spec = importlib.util.spec_from_file_location("vendored_fixes", str(source))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


warnings.simplefilter("ignore")
fixes = load_as_vendored()
passed = failed = 0
for path in sys.argv[1:] or ["portable", "cpp"]:
    for name, check in CHECKS.items():
        try:
            run_on_path(check, fixes, "cpu", path)
            passed += 1
        except Exception:
            failed += 1
            print(f"FAILED {name} on the {path} path\n{traceback.format_exc()}", flush=True)
print(f"torch {torch.__version__}: {passed} passed, {failed} failed")
sys.exit(1 if failed else 0)
