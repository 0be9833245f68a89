"""Compares two outputs line by line, in linear time.

A line is split into words and values: "loss 0.5" and "loss 0.7" are the same line with different values.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat

from repro.criteria.numbers import Gap, dtype_in, gap_between, split_at_values
from repro.model.closeness import USUAL, Closeness

Lines = tuple[str, ...]
Key = tuple[str, int]
"""A line's words, and how many earlier lines have the same words."""


@dataclass(frozen=True)
class Line:
    text: str
    words: str
    """The text without its values, and without the spaces that pad them to one width."""
    values: Sequence[str]

    @classmethod
    def of(cls, text: str) -> "Line":
        parts = split_at_values(text)
        return cls(text, "\n".join(word.strip() for word in parts[::2]) if parts[1:] else text, parts[1::2])

    def gaps(self, other: "Line", closeness: Closeness = USUAL) -> list[Gap]:
        """Returns how far each value is from the matching one in `other`, a line with the same words."""
        dtype = dtype_in(self.words)
        return [gap_between(*pair, dtype, closeness) for pair in zip(self.values, other.values, strict=True)]


@lru_cache(maxsize=128)
def by_key(lines: Lines) -> Mapping[Key, Line]:
    seen: Counter[str] = Counter()
    keyed = {}
    for line in map(Line.of, lines):
        keyed[line.words, seen[line.words]] = line
        seen[line.words] += 1
    return keyed


def line_gap(one: str, other: str, closeness: Closeness = USUAL) -> Gap:
    if one == other:
        return Gap.NONE
    a, b = Line.of(one), Line.of(other)
    return max(a.gaps(b, closeness), default=Gap.NONE) if a.words == b.words else Gap.REAL


@lru_cache(maxsize=1024)
def output_gap(one: Lines, other: Lines, closeness: Closeness = USUAL) -> Gap:
    """Returns whether two outputs are equal, differ by rounding, or really differ, by their worst line.

    Closeness is not transitive, so outputs are compared in pairs and never grouped by a hash.
    """
    if len(one) != len(other):
        return Gap.REAL
    widest = Gap.NONE
    for gap in map(line_gap, one, other, repeat(closeness)):
        if gap == Gap.REAL:
            return gap
        widest = max(widest, gap)
    return widest


@dataclass(frozen=True)
class Contrast:
    """The lines and values in which a bad output differs from a good one.

    Other outputs are compared only there, so that an unrelated change is not mistaken for a fix.
    """

    bad: Lines
    good: Lines
    least: Gap
    """The smallest difference that counts: rounding, or only a real difference."""
    places: tuple[tuple[Key, tuple[int, ...] | None], ...]
    """For each line that differs, the indices of its differing values, or None if one output lacks it."""
    closeness: Closeness = USUAL

    def is_bad(self, lines: Lines) -> bool:
        return self._agrees(self.bad, lines)

    def is_good(self, lines: Lines) -> bool:
        return self._agrees(self.good, lines)

    def _agrees(self, model: Lines, lines: Lines) -> bool:
        if lines == model or not self.places:  # Without places, only the lines' order differs.
            return output_gap(model, lines, self.closeness) < self.least
        wanted, found = by_key(model), by_key(lines)
        for key, places in self.places:
            if (key in wanted) != (key in found):
                return False
            if key in wanted:
                gaps = wanted[key].gaps(found[key], self.closeness)
                if any(gaps[place] >= self.least for place in places or range(len(gaps))):
                    return False
        return True


@lru_cache(maxsize=128)
def contrast(bad: Lines, good: Lines, closeness: Closeness = USUAL) -> Contrast:
    least = max(output_gap(bad, good, closeness), Gap.ROUNDING)
    return Contrast(
        bad, good, least, tuple(_differing_values(by_key(bad), by_key(good), least, closeness)), closeness
    )


def _differing_values(
    bad: Mapping[Key, Line], good: Mapping[Key, Line], least: Gap, closeness: Closeness
) -> Iterator[tuple[Key, tuple[int, ...] | None]]:
    for key in {**bad, **good}:
        if key not in bad or key not in good:
            yield key, None
        elif places := tuple(n for n, gap in enumerate(bad[key].gaps(good[key], closeness)) if gap >= least):
            yield key, places
