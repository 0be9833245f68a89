"""Forks share a hash seed and a memory layout, and skip Python's shutdown. To a few bugs that matters."""

from collections.abc import Sequence

from repro.criteria.obstacles import is_real_failure
from repro.model.observation import History, Observation

# Whether each run failed: a fresh process first, then its forks.
Family = list[bool]


def forks_mislead(history: History) -> bool:
    builds = [_families(runs) for runs in history.values()]
    return any(map(_only_fresh_runs_fail, builds)) or _the_process_decides(builds)


def _families(runs: Sequence[Observation]) -> list[Family]:
    families: list[Family] = []
    for run in runs:
        if not (run.forked and families):
            families.append([])
        families[-1].append(is_real_failure(run))
    return families


def _only_fresh_runs_fail(families: Sequence[Family]) -> bool:
    forks = [failed for family in families for failed in family[1:]]
    return (
        len(families) >= 2 and all(family[0] for family in families) and len(forks) >= 20 and not any(forks)
    )


def _the_process_decides(builds: Sequence[Sequence[Family]]) -> bool:
    """One build both passes and fails, yet forks always do as their parent did."""
    families = [family for build in builds for family in build]
    varies = any(len({family[0] for family in build}) > 1 for build in builds)
    follows = any(len(family) >= 4 and all(family) for family in families)
    return varies and follows and all(len(set(family)) == 1 for family in families)
