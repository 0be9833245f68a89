"""Bisect the bug reports in a folder on real releases, and score the answers.

    .venv/bin/python scripts/bench_reports.py FOLDER [NAME...] [--out DIR]

FOLDER/expected.json gives each report its `options`, its `status` and its `changes`. Changes under `may` are
true as well, but optional. The reports' code is run without asking. Exits 1 on a wrong answer.

An answer is right if it has every expected change, and calls nothing else introduced or fixed. It cannot tell
if it is no answer, if it lists changes without calling either side bad, or if it finds the bug and is right
but for a change among releases that it says it could not judge. Any other is wrong.
"""

import argparse
import json
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

Score = Literal["right", "cannot tell", "wrong"]
Document = Mapping[str, Any]


def score(answer: Document, truth: Document) -> Score:
    calls_one_bad = any(build["verdict"] == "bad" for build in answer["builds"])
    if answer["status"] == "inconclusive" or (answer["status"] == "changed" and not calls_one_bad):
        return "cannot tell"
    if answer["status"] == "crashed" or calls_one_bad == (truth["status"] == "never"):
        return "wrong"
    found = [change for change in answer["changes"] if change["kind"] != "changed"]
    true = [*truth["changes"], *truth.get("may", [])]
    missed = [change for change in truth["changes"] if not any(_covers(one, change) for one in found)]
    invents = any(not any(_covers(one, change) for change in true) for one in found)
    if (
        invents
        or _blames_a_fixed_one(answer, truth)
        or not all(_is_out_of_reach(change, answer) for change in missed)
    ):
        return "wrong"
    return "cannot tell" if missed or not set(map(_key, found)) <= set(map(_key, true)) else "right"


def _blames_a_fixed_one(answer: Document, truth: Document) -> bool:
    versions = [entry["version"] for entry in answer["timeline"]]
    changes = [*truth["changes"], *truth.get("may", [])]
    last = max(changes, key=lambda change: versions.index(change["after"]), default=None)
    fixed = versions[versions.index(last["after"]) :] if last and last["kind"] == "fixed" else []
    return any(build["verdict"] == "bad" and build["version"] in fixed for build in answer["builds"])


def _is_out_of_reach(change: Document, answer: Document) -> bool:
    """Whether it lies before the first release that could be tested, or after the last."""
    versions = [entry["version"] for entry in answer["timeline"]]
    judged = [versions.index(one["version"]) for one in answer["builds"] if one["verdict"] != "untestable"]
    before, after = versions.index(change["before"]), versions.index(change["after"])
    stopped = [versions.index(one["version"]) for one in answer["builds"] if one["verdict"] == "untestable"]
    return any(before <= place < min(judged) or max(judged) < place <= after for place in stopped)


def _key(change: Document) -> tuple[str, str, str]:
    return change["kind"], change["before"], change["after"]


def _covers(found: Document, true: Document) -> bool:
    span = {found["before"], *found["untested"], found["after"]}
    return found["kind"] == true["kind"] and {true["before"], true["after"]} <= span


def bisect(report: Path, options: list[str]) -> Document:
    command = [str(Path(sys.executable).with_name("repro")), "bisect", str(report), "--yes", "--json"]
    done = subprocess.run([*command, *options], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    answer: Document = json.loads(done.stdout or "{}")
    if "status" in answer:
        return answer
    # Only a refusal is an honest lack of an answer.
    status = "crashed" if "Traceback" in done.stderr or done.returncode < 0 else "inconclusive"
    return {"status": status, "summary": done.stderr.strip().rpartition("\n")[2], "builds": []}


def main() -> int:
    command = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    command.add_argument("folder", type=Path)
    command.add_argument("names", nargs="*")
    command.add_argument("--out", type=Path, help="a folder for each answer's JSON")
    arguments = command.parse_args()
    truths = json.loads((arguments.folder / "expected.json").read_text())
    names = [name if name in truths else f"{name}.md" for name in arguments.names] or list(truths)
    if unknown := [name for name in names if name not in truths]:
        command.error(f"expected.json has no entry for {', '.join(unknown)}")
    scores: Counter[Score] = Counter()
    began = time.monotonic()
    for name in names:
        truth, started = truths[name], time.monotonic()
        answer = bisect(arguments.folder / name, truth.get("options", []))
        result = score(answer, truth)
        scores[result] += 1
        print(f"{name}: {result}, {time.monotonic() - started:.0f} s\n  {answer['summary']}")
        print(f"  Bad if it {answer['criterion']['text']}" if "criterion" in answer else "  No criterion")
        if result != "right":
            changes = (" ".join(_key(change)) for change in truth["changes"])
            print(f"  Expected: {truth['status']}", *changes, sep="; ")
        sys.stdout.flush()
        if arguments.out:
            arguments.out.mkdir(parents=True, exist_ok=True)
            (arguments.out / name).with_suffix(".json").write_text(json.dumps(answer, indent=1))
    print(
        f"{scores['right']} right, {scores['cannot tell']} cannot tell and {scores['wrong']} wrong of "
        f"{len(names)}, in {(time.monotonic() - began) / len(names):.0f} s each on average"
    )
    return 1 if scores["wrong"] else 0


if __name__ == "__main__":
    sys.exit(main())
