"""Whether a setting changes what a target prints, when its runs may also differ by chance.

Each printed value is tested separately, so that one which always varies, such as a time, hides no other.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import comb

from repro.criteria.lines import Lines, by_key
from repro.criteria.numbers import FILE, is_float
from repro.model.closeness import USUAL, Closeness, Gap

FALSE_ALARM = 0.001

Column = Sequence[str | None]
"""One printed value as it came out in each run, or None where a run lacks its line."""


@dataclass(frozen=True)
class Influence:
    """The result of testing whether a setting changes the output.

    The fields describe the one printed value whose change is least likely to be chance.
    """

    is_shown: bool = False
    is_possible: bool = False
    """More runs may yet show that the setting has an influence."""
    before: int = 0
    after: int = 0
    """`before` and `after` are the indices of a baseline run and a changed run that differ in that value."""
    was_steady: bool = True
    is_steady: bool = True
    """Whether that value is the same in all baseline runs (`was_steady`), and in all changed runs."""


@dataclass(frozen=True)
class Equality:
    """Compares the values that runs print, within the user's tolerance."""

    closeness: Closeness = USUAL

    def holds(self, one: str | None, other: str | None) -> bool:
        if self.closeness.files and one and other and FILE.fullmatch(one) and FILE.fullmatch(other):
            return self.closeness.files(one[1:-1], other[1:-1])[0] == Gap.NONE
        if one == other or not (one and other and is_float(one) and is_float(other)):
            return one == other
        return self.closeness.allows(float(one), float(other))

    def all_agree(self, runs: Sequence[Lines]) -> bool:
        return all(len(set(self._kinds(column))) == 1 for column in _columns(runs))

    def influence(self, baseline: Sequence[Lines], changed: Sequence[Lines]) -> Influence:
        """Tests whether the `changed` runs differ from the `baseline` runs by more than chance.

        Fisher's exact test is applied to each printed value that is constant in one of the two groups.
        """
        size = len(baseline)
        patterns = {kinds for column in _columns([*baseline, *changed]) if any(kinds := self._kinds(column))}
        tests = [
            (comb(len(one) + other.count(one[0]), len(one)) / comb(len(kinds), len(one)), kinds, one, other)
            for kinds in patterns
            for one, other in ((kinds[:size], kinds[size:]), (kinds[size:], kinds[:size]))
            if len(set(one)) == 1
        ]
        if not tests:
            return Influence()
        chance, kinds, one, other = min(tests)
        a, b = kinds[:size], kinds[size:]
        before, after = next((i, j) for i in range(len(a)) for j in range(len(b)) if a[i] != b[j])
        # Correct for multiple tests: of many values that vary by chance, one will look significant.
        is_shown = chance * len(patterns) <= FALSE_ALARM
        is_possible = other.count(one[0]) <= 2 / 3 * len(other)
        return Influence(is_shown, is_possible, before, after, len(set(a)) == 1, len(set(b)) == 1)

    def _kinds(self, column: Column) -> tuple[int, ...]:
        """Returns, for each value in the column, the index of the first value that equals it."""
        return tuple(next(i for i, first in enumerate(column) if self.holds(first, one)) for one in column)


def _columns(runs: Sequence[Lines]) -> Iterator[Column]:
    keyed = [by_key(lines) for lines in runs]
    for key, line in {key: line for lines in keyed for key, line in lines.items()}.items():
        yield [line.words if key in lines else None for lines in keyed]
        for place in range(len(line.values)):
            yield [lines[key].values[place] if key in lines else None for lines in keyed]
