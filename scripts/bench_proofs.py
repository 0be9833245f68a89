"""Run `repro suspects` on known changes, and count the commits that it proves, rightly and wrongly.

Usage: python scripts/bench_proofs.py PYTORCH_CLONE [PART_OF_A_NAME]
It exits with 1 if a wrong commit is proved, or a true one is ruled out.
"""

import json
import sys
import time
from collections import Counter
from pathlib import Path

from repro.commands.options import SuspectsOptions
from repro.commands.suspects import suspects
from repro.model.results import SuspectsResult
from repro.progress import Progress

CASES = Path(__file__).parents[1] / "tests" / "history" / "proofs.json"
WRONG = ("wrongly proved", "wrongly ruled out")


def outcome_of(result: SuspectsResult, true_commits: list[str]) -> str:
    true = [one for one in result.commits if one.sha in true_commits]
    if any(one.proved for one in result.commits if one not in true):
        return WRONG[0]
    if any(one.proved for one in true):
        return "proved"
    if any(one.proved is False for one in true):
        return WRONG[1]
    return "no proof" if true else "not listed"


def main(repo: Path, part: str = "") -> int:
    counts: Counter[tuple[str, str]] = Counter()
    print("| target | change | commit is | outcome | others ruled out | seconds |\n|---|---|---|---|--:|--:|")
    for case in json.loads(CASES.read_text()):
        if part not in case["target"]:
            continue
        options = SuspectsOptions(repo=repo, from_=case["from"], to=case["to"], match=case.get("match"))
        started = time.perf_counter()
        result = suspects(str(CASES.parent / case["target"]), options, Progress())
        seconds = time.perf_counter() - started
        outcome = outcome_of(result, case["commits"])
        counts[case["language"], outcome] += 1
        why = next((one.proof for one in result.commits if one.sha in case["commits"]), None)
        print(
            f"| {Path(case['target']).stem} | {case['from']} to {case['to']} | {case['language']} "
            f"| {why if outcome == 'no proof' else outcome} "
            f"| {sum(one.proved is False for one in result.commits)} | {seconds:.0f} |",
            flush=True,
        )
    print(*(f"\n{language}, {outcome}: {count}" for (language, outcome), count in sorted(counts.items())))
    return any(outcome in WRONG for _, outcome in counts)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), *sys.argv[2:]))
