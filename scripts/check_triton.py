"""Compiles the fixes' kernels for sm_90 on each Triton that torch 2.1 and later brings. It needs no GPU.

    python scripts/check_triton.py [VERSION ...]

Each Triton is installed into a temporary folder, and held to the test of the kernels' instructions.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VERSIONS = "2.1.0 2.2.0 2.3.1 3.0.0 3.1.0 3.2.0 3.3.1 3.4.0 3.5.1 3.6.0 3.7.1 3.8.0 3.9.0"
TEST = "tests/fixes/test_paths.py::test_triton_compiles_to_exact_instructions_for_sm_90"


def passes(version: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        install = ["pip", "install", "--quiet", "--no-deps", "--no-compile", "--target", folder]
        subprocess.run([sys.executable, "-m", *install, f"triton=={version}"], check=True)
        variables = {**os.environ, "PYTHONPATH": folder, "TRITON_CACHE_DIR": f"{folder}/cache"}
        test = [sys.executable, "-m", "pytest", "-q", "--tb=short", TEST]
        return subprocess.run(test, cwd=ROOT, env=variables).returncode == 0


def main() -> int:
    results = {version: passes(version) for version in sys.argv[1:] or VERSIONS.split()}
    for version, passed in results.items():
        print(f"Triton {version}: {'passed' if passed else 'FAILED'}")
    return int(not all(results.values()))


if __name__ == "__main__":
    sys.exit(main())
