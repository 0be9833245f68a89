"""Whole searches for the sample reports, replayed from what real releases did."""

import hashlib
import json
import random
from functools import cache

import pytest
from support.simulation import CASES, RELEASES, between, bisect, changes

from repro.model.observation import Observation
from repro.targets.case import case_text
from repro.targets.load import load_target
from repro.targets.report import read_report

REPORTS = CASES / "reports"
# A timing is only of its moment, so it is not on record.
EXPECTED = {
    name: truth
    for name, truth in json.loads((REPORTS / "expected.json").read_text()).items()
    if name != "timeit_in_a_notebook.md"
}
SENTENCES = [
    "Possibly related to the segfault in #123.",
    "Another job of ours hangs at the same step.",
    "A colleague saw `ValueError: the queue was closed before its last batch` last week.",
    "Training is also much slower on the new cluster.",
    "Our nightly job crashes too, though perhaps for another reason.",
    "There may be a memory leak in our loader as well.",
]
TITLES = ["Training converges slowly", "Segmentation fault on the new cluster?", "Job hangs and then fails"]
COMMENTS = [
    *SENTENCES,
    'This fails too:\n\n```\nTraceback (most recent call last):\n  File "load.py", line 8, in step\n'
    "    next(batches)\nRuntimeError: DataLoader worker (pid 4102) exited unexpectedly\n```",
    "From our CI:\n\n```\nterminate called without an active exception\nAborted (core dumped)\n```",
    "Same here, and it warns:\n\n```\nrun.py:3: UserWarning: the pinned pool is nearly used up\n```",
]


@cache
def recorded():
    entries = map(json.loads, (CASES / "recorded_reports.jsonl").read_text().splitlines())
    return {
        (entry["script"], version, entry["seeded"]): Observation.from_json(entry["observation"])
        for entry in entries
        for version in entry["releases"].split()
    }


def world(version, job, chance):
    digest = hashlib.sha256(job.source.encode()).hexdigest()[:12]
    assert (digest, version, False) in recorded(), f"Run scripts/record_reports.py for:\n{job.source}"
    return recorded().get((digest, version, job.seed is not None), recorded()[digest, version, False])


def options_of(name):
    words = EXPECTED[name]["options"]
    return dict(zip(words[::2], words[1::2], strict=True))


def read(name, edit=str):
    return read_report(edit((REPORTS / name).read_text()), name, to_cpu="--device" in options_of(name))


def search(name, script, **more):
    options = options_of(name)
    span = EXPECTED[name].get("recorded") or (
        options.get("--from", RELEASES[0]),
        options.get("--to", RELEASES[-1]),
    )
    versions = [version for version in RELEASES if between(version, *span)]
    reported = script.version_hint if script.version_hint in versions else None
    return bisect(world, script, versions=versions, reported=reported, runs=2, **more)


def assert_right(name, result):
    truth = EXPECTED[name]
    must, may = ([tuple(change.values()) for change in truth.get(key, [])] for key in ("changes", "may"))
    found = [change for change in changes(result) if change[0] != "changed" and change not in may]
    assert (result["status"], found) == (truth["status"], must), result["summary"]


@pytest.mark.parametrize("cached", [(), RELEASES], ids=["cold", "warm"])
@pytest.mark.parametrize("name", EXPECTED)
def test_a_report_gives_its_answer(name, cached):
    assert_right(name, search(name, read(name), cached=cached))


@pytest.mark.parametrize("name", EXPECTED)
def test_its_case_gives_the_same_answer(name, tmp_path):
    report = read(name)
    (tmp_path / "case.py").write_text(case_text([report, *report.alternatives][-1]))
    assert_right(name, search(name, load_target(str(tmp_path / "case.py"))))


def with_a_stray(text, chance):
    kind = chance.choice(["sentence", "title", "comment"])
    if kind == "title":
        return f"# {chance.choice(TITLES)}\n\n{text}"
    if kind == "comment":
        return f"{text}\n\n---\n\nComment 9:\n\n{chance.choice(COMMENTS)}\n"
    first, gap, rest = text.partition("\n\n")
    return f"{first}{gap}{chance.choice(SENTENCES)}\n\n{rest}"


@pytest.mark.parametrize("name", [name for name, truth in EXPECTED.items() if truth["status"] == "changed"])
def test_a_stray_remark_never_changes_a_confirmed_answer(name):
    for seed in range(4):
        chance = random.Random(f"{name} {seed}")
        script = read(name, lambda text, chance=chance: with_a_stray(text, chance))
        assert_right(name, search(name, script))
