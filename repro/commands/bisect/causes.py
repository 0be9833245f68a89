"""Finds whether torch or another package caused a change between two releases.

One release is run with the other's versions of Python and packages. If it then behaves like the other, fewer
of them are swapped, to find which one matters.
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
ActsLikeOther = Callable[[Point, int, int], bool | None]
"""Runs an altered build. It takes that build, the index of its original, and the index across the change.

Returns True if it acts like the build across the change, False if like its original, and None if like
neither.
"""


@dataclass(frozen=True)
class Cause:
    """What is to blame for one change: torch, Python or another package. `name` is None if unknown."""

    name: str | None = None
    untested: tuple[str, ...] = ()
    """The other things that differ and were not ruled out as the cause, each with its two versions."""
    sentence: str = ""
    versions: tuple[str, str] | None = None
    """`sentence` (a sentence for the answer) and `versions` are set only if the cause is not torch."""


def find_causes(
    axis: Axis, findings: Findings, runner: Runner, acts_like_other: ActsLikeOther, width: int
) -> dict[Edge, Cause]:
    causes: dict[Edge, Cause] = {}

    def find(edge: Edge) -> None:
        left, right = (axis.points[side].label for side in edge)
        with runner.progress.task(f"Testing what else changed between {left} and {right}"):
            causes[edge] = Boundary(axis, findings, edge).cause(acts_like_other)

    runner.in_parallel([partial(find, edge) for edge in findings.edges], width)
    return causes


def judge_twice(
    criterion: Criterion, judge_variant: Callable[[], Judgement | None], base: Judgement, other: Judgement
) -> bool | None:
    """Runs an altered build, such as one with other packages, and returns whether it behaves like `other`.

    `judge_variant` runs and judges it. The result is False if it behaves like `base`, the unaltered build,
    and None if unclear. True clears torch of blame, so it needs two judgements that agree.
    """
    for _ in range(2):
        variant = judge_variant()
        if variant is None or _acts_as(criterion, variant, base) == _acts_as(criterion, variant, other):
            return None
        if _acts_as(criterion, variant, base):
            return False
    return True


def _acts_as(criterion: Criterion, variant: Judgement, side: Judgement) -> bool:
    """Returns whether an altered build has the verdict of `side`, and passes or fails in the same way.

    The verdict alone is not enough: a package that is incompatible with this torch can raise an error that
    would be mistaken for the bug.
    """
    run, usual = variant.example, side.example
    is_same_ending = (run.outcome, run.name, run.top_line) == (usual.outcome, usual.name, usual.top_line)
    return is_same_ending and criterion.alike(variant, side)


class Boundary:
    """The two builds just before and after a change, and what differs between them besides torch."""

    def __init__(self, axis: Axis, findings: Findings, edge: Edge) -> None:
        self._edge, self._points = edge, axis.points
        self._is_the_only_change = len(findings.edges) == 1
        self._judgements = [findings.judgements[side] for side in edge]
        self._versions = dict(zip(edge, map(_versions_in, self._judgements), strict=True))
        old, new = self._versions.values()
        searched = axis.points[edge[0]].release
        self._subject = searched[0] if searched else "torch"
        self._differing = [
            name for name in old if new.get(name, old[name]) != old[name] and name != self._subject
        ]
        # Builds of commits do not list their packages, and none can be added to them.
        self._packages_are_known = all(one.example.packages for one in self._judgements)

    def untried(self) -> Cause:
        return self._blame_torch(self._differing)

    def cause(self, acts_like_other: ActsLikeOther) -> Cause:
        """Finds the change's cause by running one of the two builds with the other's Python and packages.

        The newer torch with the older packages is tried first. That pair is likelier to work, since those
        packages already existed when that torch was released.
        """
        packages = [name for name in self._differing if name not in (PYTHON, *FOLLOW_TORCH)]
        if not self._packages_are_known or len(packages) > MOST_PACKAGES:
            return self.untried()
        for names in filter(None, ([PYTHON, *packages] if self._can_swap_python() else [], packages)):
            for base, other in (self._edge[::-1], self._edge):
                trying = partial(self._try, acts_like_other, base, other)
                if (has_switched := trying(names)) is not None:
                    others = [name for name in self._differing if name not in names]
                    return (
                        self._blame_packages(_narrowed(names, trying))
                        if has_switched
                        else self._blame_torch(others)
                    )
        return self.untried()

    def _try(
        self, acts_like_other: ActsLikeOther, base: int, other: int, names: Sequence[str]
    ) -> bool | None:
        point, versions = self._points[base], self._versions[other]
        build = point.build.on_python(_minor(versions[PYTHON])) if PYTHON in names else point.build
        pins = tuple(f"{name}=={versions[name]}" for name in names if name != PYTHON)
        try:
            return acts_like_other(
                replace(point, build=build, packages=(*point.packages, *pins)), base, other
            )
        except CancelledError:
            raise
        except NoAnswerError:
            return None

    def _can_swap_python(self) -> bool:
        minors = {_minor(versions.get(PYTHON, "3.0")) for versions in self._versions.values()}
        return len(minors) > 1 and all(self._points[side].build.source == "pypi" for side in self._edge)

    def _blame_torch(self, names: Sequence[str]) -> Cause:
        untested = (*map(self._version_change, names), *self._unswappable_differences())
        return Cause(self._subject if self._packages_are_known and not untested else None, untested)

    def _blame_packages(self, names: Sequence[str]) -> Cause:
        left, right = (self._points[side].label for side in self._edge)
        what = (
            self._version_change(names[0])
            if len(names) == 1
            else f"one or more of {', '.join(map(self._version_change, names))}"
        )
        whose = "The cause" if self._is_the_only_change else f"Between {left} and {right} the cause"
        sentence = f"{whose} is not {self._subject}, but {what}."
        if len(names) > 1:
            return Cause(sentence=sentence)
        old, new = self._versions.values()
        return Cause(names[0], sentence=sentence, versions=(old[names[0]], new[names[0]]))

    def _version_change(self, name: str) -> str:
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
    """Narrows `names` down to the packages that cause the change, by trying halves and then single names.

    `trying` swaps the versions of some packages, and returns whether the behaviour switched. Packages that
    only have an effect together are returned together.
    """
    if len(names) == 1:
        return names
    if PYTHON in names:
        # Another Python may force other packages, so it is blamed only once those are ruled out.
        has_switched = trying(names[1:])
        if has_switched is None:
            return names if trying(names[:1]) is not False else _narrowed_with_python(names[1:], trying)
        return _narrowed(names[1:], trying) if has_switched else names[:1]
    middle = len(names) // 2
    for half in (names[:middle], names[middle:]):
        if trying(half):
            return _narrowed(half, trying)
    return next(([name] for name in names if len(names) > 2 and trying([name])), names)


def _narrowed_with_python(
    names: Sequence[str], trying: Callable[[Sequence[str]], bool | None]
) -> Sequence[str]:
    """Like `_narrowed`, but always swaps Python too, as some packages have no wheel for the original one."""
    return _narrowed(names, lambda some: trying([PYTHON, *some]))


def _versions_in(judgement: Judgement) -> Mapping[str, str]:
    run = judgement.example
    known = {PYTHON: run.runtime.python, "numpy": run.runtime.numpy, **dict(run.packages)}
    return {name: version for name, version in known.items() if version}


def _minor(python: str) -> int:
    return int(python.split(".")[1])
