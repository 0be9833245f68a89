"""How many releases a search installs with no hint, simulated on known histories of bugs.

    .venv/bin/python scripts/bench_survey.py EXPECTED.json...

The files are those of bench_reports.py. A release fails an assertion where the bug is, and passes elsewhere.
"""

import json
import sys
from pathlib import Path
from statistics import fmean

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.simulation import BUG, PASS, RELEASES, bisect, changes, history


def main(*files: str) -> None:
    installs, lost = [], 0
    for name, truth in (pair for file in files for pair in json.loads(Path(file).read_text()).items()):
        if truth["status"] == "never":
            continue
        in_order = sorted(truth["changes"], key=lambda one: RELEASES.index(one["after"]))
        expected = [(one["kind"], one["before"], one["after"]) for one in in_order]
        first = PASS if expected and expected[0][0] == "introduced" else BUG
        later = ((after, BUG if kind == "introduced" else PASS) for kind, _, after in expected)
        result = bisect(history(("1.0.0", first), *later))
        installs.append(result["cost"]["installs"])
        lost += (is_lost := changes(result) != expected)
        parts = (f"{kind} in {after}" for kind, _, after in expected)
        print(f"{installs[-1]:3} {name}", *parts, *["LOST"] * is_lost, sep=", ")
    print(f"{fmean(installs):.1f} installs on average over {len(installs)} histories; {lost} answers lost")


if __name__ == "__main__":
    main(*sys.argv[1:])
