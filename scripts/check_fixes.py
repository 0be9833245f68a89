"""Runs the fixes' conformance checks on real torch releases, on the portable and the C++ path.

    python scripts/check_fixes.py [SPEC]

SPEC is as for --torch, and is all releases unless given.
"""

import os
import subprocess
import sys
from pathlib import Path

from repro.builds.model import BuildOptions
from repro.builds.provider import Provider
from repro.progress import Progress

TESTS = Path(__file__).resolve().parent.parent / "tests"


def main() -> int:
    provider = Provider(BuildOptions(), Progress())
    builds = provider.select(sys.argv[1] if len(sys.argv) > 1 else "all")
    passed = 0
    for build in builds:
        with provider.environment(build) as environment:
            command = [str(environment.interpreter), "-m", "support.conformance"]
            passed += (
                subprocess.run(command, cwd=TESTS, env={**os.environ, **environment.variables}).returncode
                == 0
            )
    print(f"{passed} of {len(builds)} releases conform")
    return 0 if passed == len(builds) else 1


if __name__ == "__main__":
    sys.exit(main())
