"""Comparing what passing runs printed, without mistaking chance for a change."""

from dataclasses import dataclass
from itertools import zip_longest

from repro.bisection.masking import mask_output
from repro.bisection.question import History
from repro.observation import Observation

SEED = 0
VARIES = "<varies>"


@dataclass(frozen=True)
class Outputs:
    seed: int | None
    """Set once a build has printed two things. Only runs with this seed are compared."""
    unstable_builds: tuple[int, ...] = ()
    """These print different things even when seeded."""
    unstable_lines: frozenset[int] = frozenset()
    unstable_from: int | None = None
    """Where runs stop having the same number of lines, so that nothing later can be lined up."""

    def of(self, run: Observation) -> tuple[str, ...]:
        lines = mask_output(run)
        kept = tuple(VARIES if n in self.unstable_lines else line for n, line in enumerate(lines))
        return kept if self.unstable_from is None else (*kept[: self.unstable_from], VARIES)

    def by_build(self, history: History) -> dict[int, tuple[str, ...]]:
        return {
            build: self.of(run)
            for build, runs in history.items()
            for run in runs
            if run.passed and run.seed == self.seed
        }


def study_outputs(history: History) -> Outputs:
    if not _varied(history, seed=None):
        return Outputs(seed=None)
    varied = _varied(history, seed=SEED)
    lines: set[int] = set()
    cuts = []
    for printed in varied.values():
        differing = [n for n, texts in enumerate(zip_longest(*printed)) if len(set(texts)) > 1]
        if len(set(map(len, printed))) == 1:
            lines.update(differing)
        else:
            cuts.append(differing[0])
    return Outputs(SEED, tuple(sorted(varied)), frozenset(lines), min(cuts, default=None))


def _varied(history: History, seed: int | None) -> dict[int, set[tuple[str, ...]]]:
    printed = {
        build: {mask_output(run) for run in runs if run.passed and run.seed == seed}
        for build, runs in history.items()
    }
    return {build: outputs for build, outputs in printed.items() if len(outputs) > 1}
