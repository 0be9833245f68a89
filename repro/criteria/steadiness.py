"""The part of an output that repeats, so that chance is not mistaken for a change."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from repro.criteria.masking import mask_output, split_at_numbers
from repro.model.observation import History, Observation

SEED = 0
VARIES = "<varies>"


@dataclass(frozen=True)
class Outputs:
    seed: int | None
    """Set once a point has printed two things. Only runs with this seed are compared."""
    unstable_places: tuple[int, ...] = ()
    """These print different things even when seeded."""
    unstable_lines: frozenset[int] = frozenset()
    unstable_numbers: frozenset[tuple[int, int]] = frozenset()
    """By line and place, where nothing but numbers varies in a line. A timing need not hide a result."""
    unstable_from: int | None = None
    """Where runs stop having the same number of lines, so that nothing later can be lined up."""

    def of(self, run: Observation) -> tuple[str, ...]:
        lines = mask_output(run)
        kept = (
            tuple(self._steady_part(n, line) for n, line in enumerate(lines))
            if self.unstable_places
            else lines
        )
        return kept if self.unstable_from is None else (*kept[: self.unstable_from], VARIES)

    def by_place(self, history: History) -> dict[int, tuple[str, ...]]:
        return {
            place: self.of(run)
            for place, runs in history.items()
            for run in runs
            if run.passed and run.seed == self.seed
        }

    def _steady_part(self, number: int, line: str) -> str:
        if number in self.unstable_lines:
            return VARIES
        parts = enumerate(split_at_numbers(line))
        return "".join(VARIES if (number, place) in self.unstable_numbers else part for place, part in parts)


def study_outputs(history: History) -> Outputs:
    if not _varied(history, seed=None):
        return Outputs(seed=None)
    varied = _varied(history, seed=SEED)
    lines: set[int] = set()
    numbers: set[tuple[int, int]] = set()
    cuts = []
    for printed in varied.values():
        if len(set(map(len, printed))) > 1:
            cuts.append(_differing(printed)[0])
            continue
        for number in _differing(printed):
            versions = [split_at_numbers(output[number]) for output in printed]
            if len({tuple(parts[::2]) for parts in versions}) == 1:
                numbers.update((number, place) for place in _differing(versions))
            else:
                lines.add(number)
    return Outputs(SEED, tuple(sorted(varied)), frozenset(lines), frozenset(numbers), min(cuts, default=None))


def _differing(sequences: Iterable[Sequence[str]]) -> list[int]:
    return [place for place, items in enumerate(zip_longest(*sequences)) if len(set(items)) > 1]


def _varied(history: History, seed: int | None) -> dict[int, set[tuple[str, ...]]]:
    printed = {
        place: {mask_output(run) for run in runs if run.passed and run.seed == seed}
        for place, runs in history.items()
    }
    return {place: outputs for place, outputs in printed.items() if len(outputs) > 1}
