"""Measure where `repro suspects` ranks the true commit of each known change, and how long it takes.

Usage: python scripts/bench_suspects.py PYTORCH_CLONE [CASES.json]
"""

import json
import sys
import time
from pathlib import Path

from repro.history.suspects import rank_suspects
from repro.targets.load import load_target

CASES = Path(__file__).parents[1] / "tests" / "cases"
DEPTH = 100


def main(repo: Path, cases: Path) -> None:
    print("| target | change | rank | seconds |\n|---|---|---|---|")
    for case in json.loads(cases.read_text()):
        name = case["target"]
        started = time.perf_counter()
        target = load_target(str(CASES / name) if name.endswith(".py") else name)
        suspects = rank_suspects(repo, case["from"], case["to"], target, limit=DEPTH)
        seconds = time.perf_counter() - started
        ranks = [rank for rank, suspect in enumerate(suspects, 1) if suspect.sha in case["commits"]]
        best = ranks[0] if ranks else f"over {DEPTH}"
        print(f"| {name} | {case['kind']} in {case['release']} | {best} | {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]) if len(sys.argv) == 3 else CASES / "commits.json")
