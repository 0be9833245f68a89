"""Decides whether an altered build behaves exactly like the build before a change, or the one after it.

This is a stricter comparison than a search needs.
"""

from collections.abc import Sequence

from repro.criteria.criterion import Criterion, Position
from repro.criteria.likeness import same_failure
from repro.criteria.numbers import Gap, gap_between, split_at_values
from repro.model.findings import Findings, Judgement
from repro.model.observation import Observation


def exact_side(
    criterion: Criterion, findings: Findings, runs: Sequence[Observation], base: int, other: int
) -> int | None:
    """Returns `base` or `other`, whichever build the runs behave like. None if they match neither or both.

    `base` and `other` are the indices of the builds on the two sides of a change. The runs were made on
    `base` with one thing altered, such as another Python or a patch.
    """
    variant = criterion.judge(runs, Position(base))
    if variant is None:
        return None
    sides = [side for side in (base, other) if _is_like(criterion, variant, findings.judgements[side])]
    return sides[0] if len(sides) == 1 else None


def _is_like(criterion: Criterion, variant: Judgement, side: Judgement) -> bool:
    if not (criterion.alike(variant, side) and criterion.same(variant, side)):
        return False
    run, usual = variant.example, side.example
    if variant.verdict == "good" and usual.passed and not all(one.passed for one in variant.runs):
        return False
    if run.passed or usual.passed:
        return run.passed == usual.passed
    return same_failure(usual, run) and _same_values(run, side)


def _same_values(run: Observation, side: Judgement) -> bool:
    """Whether the run's failed check has the same numbers in its message as on the build `side`.

    Different wrong results fail the same assertion, so only its message tells them apart. Always true if
    `side` did not fail a check of the script's own, or if its message may vary between runs.
    """
    usual = side.example
    if not usual.deliberate or usual.random or any(one.message != usual.message for one in side.runs):
        return True
    values, others = (split_at_values(one.message)[1::2] for one in (run, usual))
    return len(values) == len(others) and Gap.REAL not in map(gap_between, values, others)
