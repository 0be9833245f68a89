"""Finds whether torch or another package caused a change.

One side is run with the other side's Python and packages, and then with fewer of them.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from repro.axes.axis import Axis
from repro.builds.pythons.requirements import FOLLOW_TORCH
from repro.criteria.criterion import Criterion
from repro.errors import NoAnswerError
from repro.model.findings import Findings, Judgement
from repro.model.point import Point
from repro.running.runner import Runner
from repro.running.worker_process import CancelledError

PYTHON = "python"
MOST_PACKAGES = 40
_UNSWAPPABLE = {"threads": "threads", "cpu_capability": "CPU capability", "gpu": "GPU"}
_SPELLINGS = {PYTHON: "Python", "numpy": "NumPy"}

Edge = tuple[int, int]
ActsAsDonor = Callable[[Point, int, int], bool | None]
"""Takes a variant of a point, that point's index (the host) and the other side's (the donor), and runs it.

Returns True if the variant acts like the donor, False if like the host, and None if like neither.
"""


@dataclass(frozen=True)
class Cause:
    name: str | None = None
    untested: tuple[str, ...] = ()
    """The other things that differ and were not ruled out as the cause, each with its two versions."""
    sentence: str = ""
    versions: tuple[str, str] | None = None
    """`sentence` (a sentence for the answer) and `versions` are set only if the cause is not torch."""


def find_causes(
    axis: Axis, findings: Findings, runner: Runner, acts_as_donor: ActsAsDonor, width: int
) -> dict[Edge, Cause]:
    causes: dict[Edge, Cause] = {}

    def find(edge: Edge) -> None:
        left, right = (axis.points[side].label for side in edge)
        with runner.progress.task(f"Testing what else changed between {left} and {right}"):
            causes[edge] = Boundary(axis, findings, edge).cause(acts_as_donor)

    runner.in_parallel([partial(find, edge) for edge in findings.edges], width)
    return causes


def side_taken(
    criterion: Criterion, judge_variant: Callable[[], Judgement | None], host: Judgement, donor: Judgement
) -> bool | None:
    """Returns True if a variant acts like the donor, False if like the host, and None if that is unclear.

    True moves the blame away from torch, so it must be seen twice.
    """
    for _ in range(2):
        variant = judge_variant()
        if variant is None or _acts_as(criterion, variant, host) == _acts_as(criterion, variant, donor):
            return None
        if _acts_as(criterion, variant, host):
            return False
    return True


def _acts_as(criterion: Criterion, variant: Judgement, side: Judgement) -> bool:
    """Returns whether a variant is judged like a side, and also ends in the same way.

    Packages that do not suit a torch can fail in ways that a loose criterion takes for the bug.
    """
    run, usual = variant.example, side.example
    is_same_ending = (run.outcome, run.name, run.top_line) == (usual.outcome, usual.name, usual.top_line)
    return is_same_ending and criterion.alike(variant, side)


class Boundary:
    def __init__(self, axis: Axis, findings: Findings, edge: Edge) -> None:
        self._edge, self._points = edge, axis.points
        self._is_the_only_one = len(findings.edges) == 1
        self._judgements = [findings.judgements[side] for side in edge]
        self._versions = dict(zip(edge, map(_versions_in, self._judgements), strict=True))
        old, new = self._versions.values()
        searched = axis.points[edge[0]].release
        self._subject = searched[0] if searched else "torch"
        self._differing = [
            name for name in old if new.get(name, old[name]) != old[name] and name != self._subject
        ]
        # The installed packages are known for every build but a commit's, to which none can be added.
        self._is_known = all(one.example.packages for one in self._judgements)

    def untried(self) -> Cause:
        return self._torch_unless(self._differing)

    def cause(self, acts_as_donor: ActsAsDonor) -> Cause:
        """Finds the cause of the change by running each side with the other's Python and packages.

        The older packages go on the newer torch first, since they existed when it was made.
        """
        packages = [name for name in self._differing if name not in (PYTHON, *FOLLOW_TORCH)]
        if not self._is_known or len(packages) > MOST_PACKAGES:
            return self.untried()
        for names in filter(None, ([PYTHON, *packages] if self._can_swap_python() else [], packages)):
            for host, donor in (self._edge[::-1], self._edge):
                trying = partial(self._try, acts_as_donor, host, donor)
                if (crossed := trying(names)) is not None:
                    others = [name for name in self._differing if name not in names]
                    return self._among(_narrowed(names, trying)) if crossed else self._torch_unless(others)
        return self.untried()

    def _try(self, acts_as_donor: ActsAsDonor, host: int, donor: int, names: Sequence[str]) -> bool | None:
        point, versions = self._points[host], self._versions[donor]
        build = point.build.on_python(_minor(versions[PYTHON])) if PYTHON in names else point.build
        pins = tuple(f"{name}=={versions[name]}" for name in names if name != PYTHON)
        try:
            return acts_as_donor(replace(point, build=build, packages=(*point.packages, *pins)), host, donor)
        except CancelledError:
            raise
        except NoAnswerError:
            return None

    def _can_swap_python(self) -> bool:
        minors = {_minor(versions.get(PYTHON, "3.0")) for versions in self._versions.values()}
        return len(minors) > 1 and all(self._points[side].build.source == "pypi" for side in self._edge)

    def _torch_unless(self, names: Sequence[str]) -> Cause:
        untested = (*map(self._step, names), *self._unswappable_differences())
        return Cause(self._subject if self._is_known and not untested else None, untested)

    def _among(self, names: Sequence[str]) -> Cause:
        left, right = (self._points[side].label for side in self._edge)
        what = (
            self._step(names[0]) if len(names) == 1 else f"one or more of {', '.join(map(self._step, names))}"
        )
        whose = "The cause" if self._is_the_only_one else f"Between {left} and {right} the cause"
        sentence = f"{whose} is not {self._subject}, but {what}."
        if len(names) > 1:
            return Cause(sentence=sentence)
        old, new = self._versions.values()
        return Cause(names[0], sentence=sentence, versions=(old[names[0]], new[names[0]]))

    def _step(self, name: str) -> str:
        old, new = self._versions.values()
        return f"{_SPELLINGS.get(name, name)} {old[name]} to {new[name]}"

    def _unswappable_differences(self) -> Iterator[str]:
        before, after = (one.example.runtime for one in self._judgements)
        pairs = {name: (getattr(before, key), getattr(after, key)) for key, name in _UNSWAPPABLE.items()}
        old, new = (self._points[side].build.source for side in self._edge)
        for name, (was, now) in (pairs | {"source": (old, new)}).items():
            if was and now and was != now:
                yield f"{name} {was} to {now}"


def _narrowed(names: Sequence[str], trying: Callable[[Sequence[str]], bool | None]) -> Sequence[str]:
    """Returns the fewest of `names` found to still cause the change, by trying halves and then single names.

    Packages that need each other cannot be separated, and are returned together.
    """
    if len(names) == 1:
        return names
    if PYTHON in names:
        # Another Python may force other packages, so it is blamed only once those are ruled out.
        crossed = trying(names[1:])
        if crossed is None:
            return names if trying(names[:1]) is not False else _narrowed_with_python(names[1:], trying)
        return _narrowed(names[1:], trying) if crossed else names[:1]
    middle = len(names) // 2
    for half in (names[:middle], names[middle:]):
        if trying(half):
            return _narrowed(half, trying)
    return next(([name] for name in names if len(names) > 2 and trying([name])), names)


def _narrowed_with_python(
    names: Sequence[str], trying: Callable[[Sequence[str]], bool | None]
) -> Sequence[str]:
    """Narrows down the packages with Python swapped too, for packages that have no wheel for the host's."""
    return _narrowed(names, lambda some: trying([PYTHON, *some]))


def _versions_in(judgement: Judgement) -> Mapping[str, str]:
    run = judgement.example
    known = {PYTHON: run.runtime.python, "numpy": run.runtime.numpy, **dict(run.packages)}
    return {name: version for name, version in known.items() if version}


def _minor(python: str) -> int:
    return int(python.split(".")[1])
