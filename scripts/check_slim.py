"""Compares a slim build with its whole wheel, bit for bit, on PyTorch's operator samples and gradients.

    python scripts/check_slim.py [VERSION]

It needs a release from 1.13, and fetches its whole wheel: about 3 GB.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from repro.builds.model import BuildOptions
from repro.builds.provider import Provider
from repro.render.terminal.console import ConsoleProgress

FEWEST_OPERATORS = 400


def probe(provider: Provider, version: str, *, full: bool, only: list[str]) -> dict[str, list[str]]:
    """What each operator computed on each sample."""
    with provider.environment(provider.find(version), full=full) as environment:
        if environment.facts.slim == full:
            sys.exit(f"torch {version} is cached only whole, or cannot be slim; see `repro envs list`")
        command: list[str | Path] = [
            environment.interpreter,
            Path(__file__).with_name("operator_digests.py"),
            *only,
        ]
        variables = {**os.environ, **environment.variables, "PYTHONHASHSEED": "0"}
        output = subprocess.run(command, env=variables, stdout=subprocess.PIPE, text=True, check=True).stdout
    digests: dict[str, list[str]] = json.loads(output.splitlines()[-1])
    return digests


def main() -> int:
    version = sys.argv[1] if len(sys.argv) > 1 else "2.5.1"
    provider = Provider(BuildOptions(requirements=("expecttest",)), ConsoleProgress())
    slim, whole = (probe(provider, version, full=full, only=[]) for full in (False, True))
    differing = sorted(name for name in slim.keys() | whole.keys() if slim.get(name) != whole.get(name))
    # Some operators return uninitialised memory or depend on its alignment, and so differ from themselves.
    repeats = [probe(provider, version, full=True, only=differing) for _ in range(3)] if differing else []
    unsteady = [name for name in differing if any(again.get(name) != whole.get(name) for again in repeats)]
    unfaithful = [name for name in differing if name not in unsteady]

    computed = [name for name, digests in whole.items() if any(d.startswith("value") for d in digests)]
    gradients = [name for name, digests in whole.items() if any(d.startswith("gradient") for d in digests)]
    print(f"torch {version}: {len(computed)} operators computed, {len(gradients)} with gradients")
    print(f"{sum(map(len, whole.values()))} results compared")
    print(f"Vary by themselves: {', '.join(unsteady) or 'none'}")
    print(f"Differ between slim and whole: {', '.join(unfaithful) or 'none'}")
    return 1 if unfaithful or len(computed) < FEWEST_OPERATORS else 0


if __name__ == "__main__":
    sys.exit(main())
