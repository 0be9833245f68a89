"""Lists the torch releases that a bisection searches, or else nightlies or the user's own environments."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from repro.axes.axis import Axis
from repro.builds.provider import Provider
from repro.builds.versions import is_never_slim
from repro.errors import UsageError
from repro.model.point import Build, Point
from repro.search.release_prior import ReleasePrior


def release_axis(
    provider: Provider,
    start: str | None = None,
    end: str | None = None,
    reported: str | None = None,
    worked: str | None = None,
) -> Axis:
    return _axis_of(provider.between(start, end), provider, reported, worked)


def ends_axis(provider: Provider, one: str, other: str, reported: str | None = None) -> Axis:
    """Returns just the two named builds to search, oldest first, in whichever order they were given."""
    ends = provider.find(one), provider.find(other)
    return _axis_of([build for build in provider.builds() if build in ends], provider, reported, None)


def _axis_of(builds: Sequence[Build], provider: Provider, reported: str | None, worked: str | None) -> Axis:
    expensive = frozenset(
        place for place, build in enumerate(builds) if build.source == "pypi" and is_never_slim(build.version)
    )
    return Axis(
        _noun(builds),
        tuple(map(Point, builds)),
        ReleasePrior(
            number_series("" if build.source == "installed" else build.version for build in builds), expensive
        ),
        provider,
        find=lambda text: Point(provider.find(text)),
        limited=builds[-1] != provider.builds()[-1],
        reported=_if_published(provider, reported),
        worked=_if_published(provider, worked),
    )


def _if_published(provider: Provider, version: str | None) -> Point | None:
    """Looks up a version's build. Returns None if it cannot be found, as for an unpublished build."""
    with suppress(UsageError):
        return Point(provider.find(version)) if version else None
    return None


def _noun(builds: Sequence[Build]) -> str:
    if builds[0].source == "installed":
        return "environment"
    return "build" if any(".dev" in build.version for build in builds) else "release"


def number_series(versions: Iterable[str]) -> tuple[int, ...]:
    """Numbers the versions so that the patches of a minor release share a number.

    A version that is not a release, such as a nightly, gets a number of its own.
    """
    numbers: list[int] = []
    previous = None
    for version in versions:
        release = re.fullmatch(r"(\d+\.\d+)(\.\d+)*(\.post\d+)?", version)
        minor = release and release[1]
        numbers.append(numbers[-1] + (minor is None or minor != previous) if numbers else 0)
        previous = minor
    return tuple(numbers)
