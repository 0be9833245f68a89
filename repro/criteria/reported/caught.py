"""Finds runs that pass only because the script caught the error that stopped its work."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache

from repro.criteria.likeness import words_of
from repro.criteria.phrases import Meaning, says
from repro.model.observation import History, Observation

MOST_LINES = 200

_MISSING = re.compile(r"has no attribute|No module named|cannot import name")
_FAILED = re.compile(rf"{_MISSING.pattern}|(?i:(?<!no )(?<!without )(?:error\b|exception)|\bfailed\b)")


def stopped_early(history: History, bad: Collection[int]) -> Iterator[int]:
    """Yields the builds, older than the first bad one, that pass only because the script caught an error.

    The sign of that is a printed error message which neither the bad builds nor the newest one prints.
    """
    early = range(min(bad, default=0))
    return _with_other_complaints(history, early, [*bad, max(history)] if bad else [])


def stopped_otherwise(history: History, bad: Collection[int]) -> Iterator[int]:
    """If the script catches and prints the reported error, yields the builds that print another error.

    A different error is no fix.
    """
    caught = [place for place in bad if history[place][0].passed]
    return _with_other_complaints(
        history, [place for place in history if caught and place not in bad], caught
    )


def prints_a_refusal(run: Observation) -> bool:
    return (
        bool(_complaints(run))
        and not _MISSING.search(run.stdout)
        and not says(run.stdout, Meaning.ENVIRONMENT)
    )


def _with_other_complaints(history: History, places: Collection[int], usual_at: list[int]) -> Iterator[int]:
    usual = {words for place in usual_at for words in _complaints(history[place][0])}
    for place, (run, *_) in history.items():
        if run.passed and place in places and _complaints(run) - usual:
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
