"""Gets the example of every phrase and mask in repro/criteria again from its release.

    python scripts/check_examples.py

It installs the releases that are not in the cache. The tests check the examples of two of them.
"""

import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from support.examples import ROWS, faults_on


def main() -> int:
    status = 0
    for release, examples in Counter(row.origin.release for row in ROWS).most_common():
        faults = list(faults_on(release))
        print(f"{release}: {examples} examples, {len(faults)} faults", *faults, sep="\n  ", flush=True)
        status |= bool(faults)
    return status


if __name__ == "__main__":
    sys.exit(main())
