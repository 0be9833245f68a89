"""Lists the releases of another package, such as NumPy, to bisect them on one build of torch."""

from packaging.version import Version

from repro.axes.axis import Axis
from repro.axes.releases import number_series
from repro.builds.provider import Provider
from repro.builds.versions import parse_version
from repro.errors import UsageError
from repro.model.point import Build, Point
from repro.search.release_prior import ReleasePrior


def package_axis(provider: Provider, package: str, build: Build, start: str | None, end: str | None) -> Axis:
    versions = provider.releases_of(package, build)

    def matching(text: str) -> list[str]:
        """Returns the versions that `text` names. For example, "1.26" names 1.26.0, 1.26.1 and so on."""
        found = (
            versions[-1:] if text == "latest" else [one for one in versions if _is_named(Version(one), text)]
        )
        if not found:
            raise UsageError(
                f"{package} has no release '{text}' with a wheel for the Python of torch {build.label}; "
                f"there are {versions[0]} to {versions[-1]}"
            )
        return found

    first = versions.index(matching(start)[0]) if start else 0
    last = versions.index(matching(end or "latest")[-1])
    if first > last:
        raise UsageError(f"--from {start} is later than --to {end}; swap them")
    searched = versions[first : last + 1]
    return Axis(
        "release",
        tuple(Point(build, release=(package, version)) for version in searched),
        ReleasePrior(number_series(searched)),
        provider,
        find=lambda text: Point(build, release=(package, matching(text)[-1])),
        limited=searched[-1] != versions[-1],
    )


def _is_named(version: Version, text: str) -> bool:
    named = parse_version(text)
    if named is None or len(named.release) > 2:
        return version == named
    return version.release[: len(named.release)] == named.release
