"""Tests of whether a run's output is wrong in the way that a report says. Each such test is a `Sign`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from repro.criteria.reported.values import ROUNDING, Item, Likeness, items_in
from repro.model.observation import Observation

# Results disagree if they differ by more than this, unless the report shows a smaller difference.
MATERIAL = 1e-3
# With random inputs, a difference keeps only its order of magnitude.
MAGNITUDE = 30


@dataclass(frozen=True)
class Slot:
    """One line or tensor that a report shows, and how to find the corresponding one in a run's output."""

    item: Item
    lines: tuple[int, int] | None = None
    """The first and last line of the statement that prints it, if known."""
    position: int = 0
    among: int = 1
    """How many printed results share this one's label, such as "loss". `position` is its index among them."""

    @property
    def key(self) -> tuple[object, ...]:
        """The label and position, which identify the same printed result in another run."""
        return self.item.label, self.position

    def counterparts(self, run: Observation) -> list[Item]:
        """Returns what the run printed in place of the report's line or tensor.

        If the run printed more or fewer such lines than expected, it could be any, so all are returned.
        """
        alike = self.candidates(run)
        if not self.item.values:
            return alike
        if len(alike) < self.among and not run.passed:
            return []
        return [alike[self.position]] if len(alike) == self.among else alike

    def candidates(self, run: Observation) -> list[Item]:
        printed = items_in(run.stdout)
        if self.lines:
            first, last = self.lines
            own = items_in(
                "".join(text for *lines, text in run.prints if any(first <= line <= last for line in lines))
            )
            # Output that is pasted under a script's last line may be that of the whole script.
            printed = printed if 0 < len(own) < self.among else own
        if not self.item.values:
            return list(printed)
        valued = [item for item in printed if item.values]
        alike = [item for item in valued if item.label == self.item.label]
        if not alike and (not self.item.label or (self.lines and len(valued) == self.among)):
            alike = valued or (list(printed) if self.lines else [])
        return alike


class Sign(ABC):
    """One test of a run's output for a symptom of the reported bug, such as "prints nan"."""

    @abstractmethod
    def in_run(self, run: Observation) -> bool | None:
        """Whether the run's output has this symptom, or None if it did not print enough to decide."""

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def evidence(self, run: Observation) -> list[Item]:
        """Returns the lines or tensors of the run's output that this test looks at."""


@dataclass(frozen=True)
class _AtSlot(Sign):
    slot: Slot

    def evidence(self, run: Observation) -> list[Item]:
        return self.slot.counterparts(run)


@dataclass(frozen=True)
class PrintsSign(_AtSlot):
    """Tests whether a run prints a line or tensor from the report, matching at level `likeness` or above."""

    likeness: Likeness
    tolerance: float = ROUNDING

    @property
    def is_exact(self) -> bool:
        item = self.slot.item
        return bool(item.numbers) and not item.non_finite

    def in_run(self, run: Observation) -> bool | None:
        found = self.evidence(run)
        if any(self.slot.item.likeness(item, self.tolerance) >= self.likeness for item in found):
            return True
        got_that_far = found if self.slot.item.values else run.passed
        return False if got_that_far else None

    def describe(self) -> str:
        item = self.slot.item
        return (
            f"prints {short(item.text)}"
            if self.likeness > Likeness.NON_FINITE
            else f"prints {min(item.non_finite)}"
        )


@dataclass(frozen=True)
class PrintsAbout(_AtSlot):
    """Tests whether a printed difference between two results is about as large as reported, or larger."""

    def in_run(self, run: Observation) -> bool | None:
        size, found = abs(self.slot.item.numbers[-1]), self.evidence(run)
        sizes = [abs(item.numbers[-1]) if item.numbers and not item.non_finite else size for item in found]
        return any(one >= size / MAGNITUDE for one in sizes) if found else None

    def describe(self) -> str:
        return f"prints a difference of about the size of {short(self.slot.item.text)}"


@dataclass(frozen=True)
class Misses(_AtSlot):
    """Tests whether a run prints anything but the expected value, since another wrong value is no fix."""

    expected: Item
    likeness: Likeness = Likeness.VALUES
    tolerance: float = ROUNDING

    def in_run(self, run: Observation) -> bool | None:
        found = self.evidence(run)
        return not any(self._is_right(item) for item in found) if found else None

    def describe(self) -> str:
        seen = "" if self.slot.item == self.expected else f"{short(self.slot.item.text)} or "
        return f"prints {seen}anything {'else ' * bool(seen)}but {short(self.expected.text)}"

    def _is_right(self, item: Item) -> bool:
        if self.expected.likeness(item, self.tolerance) >= self.likeness:
            return True
        # "It should be 1" may also mean that every element should be 1.
        one, *others = self.expected.values
        is_for_each = not others and self.likeness == Likeness.VALUES
        return is_for_each and all(one.is_close(value, self.tolerance) for value in item.values)


@dataclass(frozen=True)
class Differ(Sign):
    """Tests whether two results that a run prints differ from each other."""

    one: Slot
    other: Slot

    @property
    def is_of_one_shape(self) -> bool:
        return len(self.one.item.values) == len(self.other.item.values)

    def in_run(self, run: Observation) -> bool | None:
        sides = [slot.counterparts(run) for slot in (self.one, self.other)]
        if any(len(side) != 1 for side in sides) or sides[0][0] is sides[1][0]:
            return None
        return sides[0][0].distance(sides[1][0]) > min(MATERIAL, self.one.item.distance(self.other.item) / 10)

    def describe(self) -> str:
        one, other = short(self.one.item.text), short(self.other.item.text)
        return f"prints two results that differ, such as {one} and {other}"

    def evidence(self, run: Observation) -> list[Item]:
        return [*self.one.counterparts(run), *self.other.counterparts(run)]


@dataclass(frozen=True)
class DifferInForm(Sign):
    """Tests whether two named results, such as `eager: ...` and `compiled: ...`, are printed differently.

    It is for a report in which the two have the same numbers, and only the text around them differs.
    """

    names: tuple[str, str]

    def in_run(self, run: Observation) -> bool | None:
        texts = [item.text.partition(": ")[2] for item in self.evidence(run)]
        return texts[0] != texts[1] if len(texts) == 2 else None

    def describe(self) -> str:
        return "prints different results for {} and {}".format(*map(short, self.names))

    def evidence(self, run: Observation) -> list[Item]:
        return [item for item in items_in(run.stdout) if item.text.partition(": ")[0] in self.names]


@dataclass(frozen=True)
class Mentions(Sign):
    """Tests whether a run prints a value, such as nan or False, that the report's prose calls wrong."""

    word: str
    items: int = 1
    """How many printed lines or tensors must contain the word. More than 1 if the inputs have it too."""

    @classmethod
    def among(cls, word: str, runs: Sequence[Observation]) -> "Mentions | None":
        """Returns a test for `word`, or None if there are runs and no passing one prints it.

        If some runs print "nan" once and others twice, the test demands two, as the first may be an input.
        """
        counts = [len(cls(word).evidence(run)) for run in runs if run.passed]
        if runs and not any(counts):
            return None
        return cls(word, min(counts) + 1 if len(set(counts)) > 1 else 1)

    def in_run(self, run: Observation) -> bool | None:
        if len(self.evidence(run)) >= self.items:
            return True
        return False if run.passed and items_in(run.stdout) else None

    def describe(self) -> str:
        return f"prints {self.word}" + (f" in {self.items} places" if self.items > 1 else "")

    def evidence(self, run: Observation) -> list[Item]:
        return [
            item
            for item in items_in(run.stdout)
            if any(str(one.meaning).lstrip("-") == self.word for one in item.values)
        ]


@dataclass(frozen=True)
class Says(Sign):
    """Tests whether a run prints a word such as MISMATCH, other than right after "no"."""

    word: str

    def in_run(self, run: Observation) -> bool | None:
        return True if self.evidence(run) else False if run.passed else None

    def describe(self) -> str:
        return f"prints {self.word}"

    def evidence(self, run: Observation) -> list[Item]:
        said = re.compile(rf"(?<!(?i:no) )\b{self.word}\b")
        return [item for item in items_in(run.stdout) if said.search(item.text)]


def short(text: str, width: int = 100) -> str:
    """Shortens text to fit within a sentence, and drops its final punctuation."""
    text = re.sub(r"(?<!\.)[.,:]$", "", text)
    return text if len(text) <= width else text[: width - 1] + "…"
