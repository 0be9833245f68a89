"""Finds the part of an output that is the same in every run, so that chance is not mistaken for a change."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise, zip_longest

from repro.criteria.lines import Key, Line, Lines, by_key, line_gap, output_gap
from repro.criteria.masking import mask_output
from repro.criteria.numbers import FILE, Gap, dtype_in, gap_between, is_float, split_at_values
from repro.model.closeness import USUAL, Closeness
from repro.model.observation import History, Observation

SEED = 0
VARIES = "<varies>"


@dataclass(frozen=True)
class VaryingLine:
    """A printed line with a few variants across one build's unseeded runs, which may be a flaky bug."""

    place: int
    key: Key
    rarest: str


@dataclass(frozen=True)
class Outputs:
    """Records which parts of a script's output vary from run to run, and compares outputs without them."""

    seed: int | None
    """The random seed of the runs that are compared. It is None until some build's output varies."""
    unstable_places: tuple[int, ...] = ()
    """The indices of the builds whose output varies even when seeded."""
    unstable_lines: frozenset[int] = frozenset()
    unstable_numbers: frozenset[tuple[int, int]] = frozenset()
    """The line and index of each value that varies, in lines whose words do not.

    Only that value is masked, so a timing does not hide a result beside it.
    """
    unstable_from: int | None = None
    """If runs print different numbers of lines, the first that differs. It and all later ones are ignored."""
    jitters: bool = False
    """Runs of one build already differ by rounding, so rounding is ignored between builds too."""
    varying_lines: tuple[VaryingLine, ...] = ()
    closeness: Closeness = USUAL

    def of(self, run: Observation) -> Lines:
        return _steady_part(self, mask_output(run)) if self.unstable_places else mask_output(run)

    def by_place(self, history: History) -> dict[int, Lines]:
        return {
            place: self.of(passes[0])
            for place, runs in history.items()
            if (passes := [run for run in runs if run.passed and run.seed == self.seed])
        }

    def gap(self, one: Lines, other: Lines) -> Gap:
        gap = output_gap(one, other, self.closeness)
        return Gap.NONE if self.jitters and gap == Gap.ROUNDING else gap

    def widest_gap(self, printed: Iterable[Lines]) -> Gap:
        """Returns the largest difference between consecutive outputs in `printed`, which has one per build.

        Only neighbours are compared, as in the search.
        """
        return max((self.gap(*pair) for pair in pairwise(printed)), default=Gap.NONE)


def study_outputs(history: History, closeness: Closeness = USUAL) -> Outputs:
    unseeded = _varied(history, None, closeness)
    if not any(_really_varies(printed, closeness) for printed in unseeded.values()):
        return Outputs(seed=None, jitters=bool(unseeded), closeness=closeness)
    varying_lines = (
        VaryingLine(place, *toss)
        for place, printed in unseeded.items()
        for toss in _alternating_lines(printed, closeness)
    )
    seeded = _varied(history, SEED, closeness)
    return replace(
        _unstable_parts(tuple(seeded.items()), closeness),
        varying_lines=tuple(varying_lines),
        closeness=closeness,
    )


@lru_cache(maxsize=16)
def _unstable_parts(varied: tuple[tuple[int, tuple[Lines, ...]], ...], closeness: Closeness) -> Outputs:
    lines: set[int] = set()
    numbers: set[tuple[int, int]] = set()
    cuts, jitters = [], False
    for _, printed in varied:
        if len(set(map(len, printed))) > 1:
            cuts.append(_differing(printed)[0])
            continue
        for number in _differing(printed):
            texts = [output[number] for output in printed]
            versions = [split_at_values(text) for text in texts]
            if len({tuple(map(str.strip, parts[::2])) for parts in versions}) > 1:
                lines.add(number)
                continue
            dtype = dtype_in(texts[0])
            for place in (place for place in _differing(versions) if place % 2):
                gap = _widest([parts[place] for parts in versions], dtype, closeness)
                if gap == Gap.REAL:
                    numbers.add((number, place))
                jitters = jitters or gap == Gap.ROUNDING
    places = tuple(place for place, printed in varied if _really_varies(printed, closeness))
    return Outputs(SEED, places, frozenset(lines), frozenset(numbers), min(cuts, default=None), jitters)


@lru_cache(maxsize=1024)
def _steady_part(outputs: Outputs, lines: Lines) -> Lines:
    def steady(number: int, line: str) -> str:
        if number in outputs.unstable_lines:
            return VARIES
        parts = enumerate(split_at_values(line))
        return "".join(VARIES if (number, n) in outputs.unstable_numbers else part for n, part in parts)

    kept = tuple(steady(*numbered) for numbered in enumerate(lines[: outputs.unstable_from]))
    return kept if outputs.unstable_from is None else (*kept, VARIES)


@lru_cache(maxsize=64)
def _alternating_lines(printed: tuple[Lines, ...], closeness: Closeness) -> tuple[tuple[Key, str], ...]:
    """Returns the lines that have a few variants across runs, each with the text of its rarest variant.

    Lines that vary freely are just random numbers, and are left out.
    """
    runs = list(map(by_key, printed))
    forms: dict[Key, list[Line]] = {}
    for key, line in (item for run in runs for item in run.items()):
        forms.setdefault(key, []).append(line)
    # Words that differ in nearly every run are a random name, or the order of a set.
    few_wordings = 2 * len(set(map(frozenset, runs))) <= max(len(runs), 4)
    found = []
    for key, lines in forms.items():
        count = len(lines)
        texts = Counter(line.text for line in lines)
        rarest = min(texts, key=texts.__getitem__)
        if count < len(runs):
            if few_wordings:
                found.append((count, key, rarest))
        elif any(line_gap(rarest, text, closeness) == Gap.REAL for text in texts):
            columns = zip(*(line.values for line in lines), strict=True)
            if any(_alternates(column, dtype_in(rarest), closeness) for column in columns):
                found.append((texts[rarest], key, rarest))
    return tuple((key, text) for _, key, text in sorted(found))


def _alternates(values: Sequence[str], dtype: str, closeness: Closeness) -> bool:
    if FILE.fullmatch(values[0]) or _widest(values, dtype, closeness) < Gap.REAL:
        return False
    counts = Counter(values)
    floats = sum(map(is_float, counts))
    if 0 < floats < len(counts):
        return True  # A NaN among numbers.
    commonest = max(counts.values())
    return 3 * commonest >= len(values) and (commonest > 1 or not floats)


def _widest(values: Sequence[str], dtype: str, closeness: Closeness) -> Gap:
    return max(gap_between(values[0], value, dtype, closeness) for value in values)


def _really_varies(printed: Sequence[Lines], closeness: Closeness) -> bool:
    return any(output_gap(printed[0], other, closeness) == Gap.REAL for other in printed)


def _differing(sequences: Iterable[Sequence[str]]) -> list[int]:
    return [place for place, items in enumerate(zip_longest(*sequences)) if len(set(items)) > 1]


def _varied(history: History, seed: int | None, closeness: Closeness) -> Mapping[int, tuple[Lines, ...]]:
    printed = {
        place: tuple(mask_output(run) for run in runs if run.passed and run.seed == seed)
        for place, runs in history.items()
    }
    return {
        place: outputs
        for place, outputs in printed.items()
        if any(output_gap(outputs[0], other, closeness) for other in set(outputs))
    }
