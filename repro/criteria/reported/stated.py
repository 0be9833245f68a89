"""Criteria for a claim that the user has made or picked. They take it literally, and guess nothing."""

from dataclasses import dataclass

from repro.criteria.criterion import Position
from repro.criteria.obstacles import obstacle_in
from repro.criteria.reported.base import Reported
from repro.criteria.reported.signs import Slot, short
from repro.criteria.reported.values import Likeness, items_in
from repro.model.claims import Claim, Shown
from repro.model.observation import Observation
from repro.model.results import Verdict


@dataclass(frozen=True)
class StatedOutput(Reported):
    wrong: tuple[Shown, ...]
    right: tuple[Shown, ...]

    kind = "output"

    def describe(self) -> str:
        parts = [f"prints {short(one.text)}" for one in self.wrong]
        return " or ".join(parts + [f"does not print {short(one.text)}" for one in self.right])

    def shows(self, run: Observation) -> bool:
        is_missing = run.passed and not all(_is_printed(one, run) for one in self.right)
        return is_missing or any(_is_printed(one, run) for one in self.wrong)

    def detail(self, run: Observation, verdict: Verdict) -> str:
        return run.headline or (
            f"prints {short(run.stdout.strip()[-150:], 150)}" if run.stdout else "prints nothing"
        )


@dataclass(frozen=True)
class FailsItsCheck(Reported):
    kind = "failure"

    def describe(self) -> str:
        return "fails its own check"

    def shows(self, run: Observation) -> bool:
        return run.deliberate and obstacle_in(run) is None


@dataclass(frozen=True)
class PassesItsCheck(Reported):
    """A run is bad if it passes, since some authors assert the wrong behaviour to show that it happens."""

    label: str

    kind = "failure"

    def describe(self) -> str:
        return f"passes its assertions, as it does on the reporter's release, {self.label}"

    def shows(self, run: Observation) -> bool:
        return run.passed

    def verdict_on(self, run: Observation, position: Position) -> Verdict:
        return "good" if FailsItsCheck().shows(run) else super().verdict_on(run, position)


@dataclass(frozen=True)
class Uncheckable(Reported):
    """For a claim that no run so far can check. Every run is untestable, so the search tries more builds."""

    claim: Claim

    kind = "failure"

    def describe(self) -> str:
        return f"shows that {self.claim.describe()}"

    def shows(self, run: Observation) -> bool:
        return False

    def verdict_on(self, run: Observation, position: Position) -> Verdict:
        return "untestable"

    def detail(self, run: Observation, verdict: Verdict) -> str:
        return run.headline or "gives nothing by which to check that claim"


def _is_printed(shown: Shown, run: Observation) -> bool:
    """Whether the run printed `shown`. Values are compared by their meaning, and plain text literally."""
    items = [item for item in items_in(shown.text) if item.values]
    if not items:
        return " ".join(shown.text.split()) in " ".join(run.stdout.split())
    least = Likeness.TYPES if "dtype" in shown.text else Likeness.VALUES
    return all(
        any(item.likeness(printed) >= least for printed in Slot(item, shown.lines).candidates(run))
        for item in items
    )
