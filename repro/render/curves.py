"""Turns a reproducer's results into curves of error against size. Builds with like errors share a curve."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from repro.model.results import Check, RunResult, RunRow
from repro.render.fixes import fix_line, fixes_applied
from repro.render.text import counted

# Rates this close cannot be distinguished in the picture.
_INVISIBLE_DIFFERENCE = 0.02
# Few trials give intervals that overlap anything, so overlap counts only for rates this close.
_NOISE_DIFFERENCE = 0.25
OTHER_FAULT, NOT_FINITE = "other fault", "NaN or inf"
_KINDS = {False: ("error rate", "95% intervals"), True: ("relative error", "the range of the trials")}


class Panel(NamedTuple):
    """Identifies one subplot or table: one of a reproducer's checks, on one device."""

    check: str
    device: str

    def __str__(self) -> str:
        return f"{self.check} on {self.device}"


Points = Mapping[tuple[Panel, int], Check]


@dataclass(frozen=True)
class Curve:
    """The errors at each size for builds that behave alike, either without the fixes or with them."""

    implementation: str
    builds: str
    count: int
    """The number of builds that share this curve."""
    points: Points
    """The results by subplot and size, from the last of these builds.

    The builds use the same random seeds, so their samples are not independent and are never pooled.
    """

    @property
    def label(self) -> str:
        return f"{self.implementation} {self.builds}"

    @property
    def has_errors(self) -> bool:
        return any(map(_is_faulty, self.points.values()))


@dataclass(frozen=True)
class CurveSet:
    """All the curves measured for one reproducer, with the titles and notes for their plot or tables."""

    target: str
    title: str
    size_name: str
    sizes: list[int]
    trials: int
    panels: list[Panel]
    curves: list[Curve]
    unmeasured: list[str]
    """A line for each check or build that has nothing to draw, saying why."""
    builds: int
    threads: str
    """The thread count in words, or empty if no run reported it."""
    fixes: list[str]

    @property
    def clean_panels(self) -> list[Panel]:
        """The subplots to leave out, as they show no error. If none shows an error, none is left out."""
        faulty = {panel for curve in self.curves for (panel, _), c in curve.points.items() if _is_faulty(c)}
        return [panel for panel in self.panels if panel not in faulty] if faulty else []

    @property
    def distinct_panels(self) -> dict[str, Panel]:
        """The subplots to draw, by title. Those with identical results on the same device are drawn once."""
        alike: dict[object, list[Panel]] = {}
        for panel in (panel for panel in self.panels if panel not in self.clean_panels):
            points = [curve.points.get((panel, size)) for curve in self.curves for size in self.sizes]
            counts = tuple(check and (gap(check), check.errors, check.total, check.error) for check in points)
            alike.setdefault((panel.device, counts), []).append(panel)
        return {name_panels(panels): panels[0] for panels in alike.values()}

    def checks(self, panel: Panel) -> list[Check]:
        return [
            check for curve in self.curves for (where, _), check in curve.points.items() if where == panel
        ]

    def measures(self, panel: Panel) -> bool:
        """Returns whether this subplot shows a relative error, rather than the share of wrong results."""
        return any(check.measures for check in self.checks(panel))

    @property
    def heading(self) -> str:
        """A heading that says what the tables hold, such as "error rate, with 95% intervals"."""
        kinds = sorted({_KINDS[self.measures(panel)] for panel in self.panels})
        return " and ".join(what + (f", with {spread}" if self.trials > 1 else "") for what, spread in kinds)

    @property
    def notes(self) -> list[str]:
        clean = [f"No errors at any size: {name_panels(self.clean_panels)}"] if self.clean_panels else []
        return [*clean, *self.unmeasured]


def name_panels(panels: Sequence[Panel]) -> str:
    by_device: dict[str, list[str]] = {}
    for panel in panels:
        by_device.setdefault(panel.device, []).append(panel.check)
    return "; ".join(f"{', '.join(checks)} on {device}" for device, checks in by_device.items())


def _is_faulty(check: Check) -> bool:
    return check.failed or bool(check.other_fault)


def rate(check: Check) -> float | None:
    """Returns the value to plot: the share of wrong results, or the relative error if that was measured."""
    if not check.total or check.other_fault:
        return None
    return check.error if check.measures else (check.errors or 0) / check.total


def interval(check: Check) -> tuple[float, float] | None:
    return check.error_range if check.measures else error_rate_interval(check.trials or ())


def shown_interval(check: Check) -> tuple[float, float] | None:
    """Returns the ends of the error bar, or None if the trials all agree and there is no spread to show."""
    if check.measures:
        return check.error_range if len(set(check.error_range or ())) > 1 else None
    trials = check.trials or ()
    return None if len(trials) > 2 and len(set(trials)) == 1 else interval(check)


def gap(check: Check) -> str | None:
    """Returns why the check has no rate to plot, such as "crashed", or None if it has one."""
    if check.crashed is not None:
        return "crashed"
    if check.other_fault:
        return OTHER_FAULT
    if rate(check) is None:
        return NOT_FINITE if check.measures else "skipped"
    return None


def why_empty(result: RunResult) -> str | None:
    """Returns why there is nothing to plot, or None if some size was measured or crashed."""
    rows = result.results
    checks = [check for row in rows for check in row.checks or ()]
    if any(gap(check) != "skipped" for check in checks):
        return None
    reasons = [problem.message for problem in result.problems]
    reasons += [f"{check.name} was skipped: {check.skipped or 'no samples'}" for check in checks]
    reasons += [f"{row.label} is {row.verdict}: {row.detail}" for row in rows]
    return reasons[0]


def build_sweep(result: RunResult) -> CurveSet:
    """Groups a reproducer's results, from every size and build that was run, into curves."""
    rows = result.results
    checks = [check for row in rows for check in row.checks or ()]
    by_panel: dict[Panel, list[Check]] = {}
    for check in checks:
        by_panel.setdefault(Panel(check.name, check.device), []).append(check)
    panels = [panel for panel, found in by_panel.items() if any(gap(check) != "skipped" for check in found)]

    skipped: dict[str, list[Panel]] = {}
    for panel, found in by_panel.items():
        if panel not in panels:
            skipped.setdefault(found[0].skipped or "no samples", []).append(panel)
    unmeasured = [f"Skipped {name_panels(panels)}: {reason}" for reason, panels in skipped.items()]
    faults = {(row.label, c.other_fault): None for row in rows for c in row.checks or () if c.other_fault}
    unmeasured += [f"{label} has another fault: {fault}" for label, fault in faults]
    unmeasured += [f"{row.label} is {row.verdict}: {row.detail}" for row in rows if not row.checks]
    unmeasured += [f"Not run: {problem.message}" for problem in result.problems]

    if not fixes_applied(rows):
        unmeasured += filter(None, [fix_line(rows).rstrip(".")])

    described = next(row for row in rows if row.checks)
    return CurveSet(
        target=described.target,
        title=described.title or described.target,
        size_name=described.size_name or "size",
        sizes=sorted({check.size for panel in panels for check in by_panel[panel]}),
        trials=max(len(check.trials or ()) or 1 for check in checks),
        panels=panels,
        curves=[*_curves(rows, panels, "stock"), *_curves(rows, panels, "fixed")],
        unmeasured=unmeasured,
        builds=sum(bool(row.checks) for row in rows),
        threads=threads_in_words(rows),
        fixes=fixes_applied(rows),
    )


def threads_in_words(rows: Sequence[RunRow]) -> str:
    counts = sorted({row.threads for row in rows if row.threads})
    if len(counts) > 1:
        return f"{counts[0]} to {counts[-1]} threads"
    return counted(counts[0], "thread") if counts else ""


def _curves(rows: Sequence[RunRow], panels: Sequence[Panel], implementation: str) -> list[Curve]:
    groups: list[tuple[Points, list[int]]] = []
    for position, row in reversed(list(enumerate(rows))):
        points = {
            (panel, check.size): check
            for check in row.checks or ()
            if check.implementation == implementation
            and (panel := Panel(check.name, check.device)) in panels
            and not check.lacks_fix
        }
        # A check that a release cannot run has nothing to draw.
        ran = {panel for (panel, _), check in points.items() if gap(check) != "skipped"}
        points = {key: check for key, check in points.items() if key[0] in ran}
        members = next((members for drawn, members in groups if points and _alike(drawn, points)), None)
        if members is not None:
            members.insert(0, position)
        elif points:
            groups.append((points, [position]))
    groups.sort(key=lambda group: group[1])
    return [
        Curve(implementation, _name_builds(rows, members), len(members), points) for points, members in groups
    ]


def _alike(first: Points, second: Points) -> bool:
    return first.keys() == second.keys() and all(_look_the_same(first[key], second[key]) for key in first)


def _look_the_same(first: Check, second: Check) -> bool:
    first_rate, second_rate = rate(first), rate(second)
    if first_rate is None or second_rate is None:
        return gap(first) == gap(second)
    if first.measures:
        is_close = math.isclose(first_rate, second_rate, rel_tol=_NOISE_DIFFERENCE)
        return is_close or not (first.failed or second.failed)
    one, other = interval(first), interval(second)
    overlap = one and other and one[0] <= other[1] and other[0] <= one[1]
    tolerance = _NOISE_DIFFERENCE if overlap else _INVISIBLE_DIFFERENCE
    return math.isclose(first_rate, second_rate, rel_tol=tolerance)


def _name_builds(rows: Sequence[RunRow], positions: Sequence[int]) -> str:
    """Names the builds at these indices of `rows`. Four or more in a row become "1.6.0 to 2.0.0 (5 tested)".

    The count is given because some releases inside the range may not have been run.
    """
    parts = []
    for _, run in groupby(enumerate(positions), key=lambda pair: pair[1] - pair[0]):
        labels = [rows[position].label for _, position in run]
        parts += labels if len(labels) <= 3 else [f"{labels[0]} to {labels[-1]} ({len(labels)} tested)"]
    return ", ".join(parts)


_Z = 1.959964


def error_rate_interval(trials: Sequence[Sequence[int]]) -> tuple[float, float] | None:
    """Returns the error rate's 95% interval from each trial's (errors, total), or None for a single trial.

    Samples within a trial may be correlated, so Wilson's interval is given a smaller sample size (Korn and
    Graubard's): the number of independent samples whose rate would vary as much as the trials' rates do.
    """
    counted = [(errors, total) for errors, total in trials if total]
    if len(counted) < 2:
        return None
    samples = sum(total for _, total in counted)
    rate = sum(errors for errors, _ in counted) / samples
    if rate in (0, 1):
        # The correlation within a trial cannot be estimated, so each trial counts as one sample.
        return _wilson(rate, len(counted))
    freedom = len(counted) - 1
    scatter = sum((errors - rate * total) ** 2 for errors, total in counted)
    variance = scatter * len(counted) / freedom / samples**2 * (_student_t(freedom) / _Z) ** 2
    effective = rate * (1 - rate) / variance if variance else samples
    return _wilson(rate, min(effective, samples))


def _wilson(rate: float, samples: float) -> tuple[float, float]:
    pull = _Z**2 / samples
    centre = (rate + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return (max(centre - reach, 0.0) if rate > 0 else 0.0, min(centre + reach, 1.0) if rate < 1 else 1.0)


def _student_t(freedom: int) -> float:
    """Returns the 97.5th percentile of Student's t.

    The Cornish-Fisher series is within 0.2% from 3 degrees of freedom.
    """
    series = _Z + 2.3723 / freedom + 2.8225 / freedom**2 + 2.5558 / freedom**3 + 1.5895 / freedom**4
    return {1: 12.706, 2: 4.303}.get(freedom, series)
