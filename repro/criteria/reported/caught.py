"""Runs that pass only because the script caught what stopped them."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache

from repro.criteria.likeness import words_of
from repro.criteria.phrases import Meaning, says
from repro.model.observation import History, Observation

MOST_LINES = 200

_FAILED = re.compile(r"has no attribute|No module named|cannot import name|(?i:error\b|exception|\bfailed\b)")


def stopped_early(history: History, bad: Collection[int]) -> Iterator[int]:
    """Before the bug, a complaint that neither it nor the newest run makes means "not yet"."""
    later = [history[place][0] for place in (*bad, max(history))] if bad else []
    usual = {words for run in later for words in _complaints(run)}
    for place, (run, *_) in history.items():
        if run.passed and place < min(bad, default=0) and _complaints(run) - usual:
            yield place


@lru_cache(maxsize=256)
def _complaints_in(output: str) -> frozenset[frozenset[str]]:
    return frozenset(
        frozenset(words_of(line)[1])
        for line in output.split("\n")[-MOST_LINES:]
        if _FAILED.search(line) or says(line, Meaning.UNSUPPORTED) or says(line, Meaning.ENVIRONMENT)
    )


def _complaints(run: Observation) -> frozenset[frozenset[str]]:
    return _complaints_in(f"{run.stdout}\n{run.logged}")
