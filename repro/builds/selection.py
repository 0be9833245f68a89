"""Finds the builds that match what users type, such as `2.5.1`, `2.5`, `>=2.4` or `2.5.1+cpu`."""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from repro.builds.gpu import cuda_of, suitability
from repro.builds.gpu_wheels import why_unfit
from repro.builds.versions import parse_version, release_number
from repro.errors import UsageError
from repro.model.point import Build


def by_version(builds: Iterable[Build]) -> list[Build]:
    """Returns the builds oldest first, without repeats. Builds of one version keep their order."""
    return sorted({build.id: build for build in builds}.values(), key=lambda build: Version(build.version))


def one_variant(builds: Sequence[Build], *, cuda: bool) -> list[Build]:
    """Keeps one build of each version, choosing among variants such as `+cpu` and `+cu126`.

    Otherwise a search could take a difference between variants for a change between releases.
    """

    def preference(build: Build) -> tuple[object, ...]:
        if cuda and cuda_of(build.local):
            return True, not why_unfit(build), suitability(build.local)
        return False, not cuda and build.local == "cpu", not build.local, cuda_of(build.local) or (0, 0)

    variants = defaultdict(list)
    for build in builds:
        variants[build.version].append(build)
    return [max(group, key=preference) for group in variants.values()]


def latest(builds: Sequence[Build]) -> Build:
    """Returns the newest release, or the newest nightly if there is no release."""
    return ([build for build in builds if not Version(build.version).is_prerelease] or builds)[-1]


def split_spec(spec: str) -> tuple[list[str], str]:
    """Splits a `--torch` value into names and a range: `latest,>=2,<3` gives `(["latest"], ">=2,<3")`."""
    parts = [part.strip() for part in spec.split(",") if part.strip()]
    if not parts:
        raise UsageError("--torch is empty; give a version such as 2.5.1, or latest")
    bounds = [part for part in parts if part[0] in "<>=!~"]
    return [part for part in parts if part not in bounds], ",".join(bounds)


def in_range(builds: Sequence[Build], text: str) -> list[Build]:
    try:
        specifiers = SpecifierSet(text)
    except InvalidSpecifier:
        raise UsageError(f"'{text}' is not a range of versions; write one like '>=2.4,<2.6'") from None
    return [build for build in builds if specifiers.contains(build.version, prereleases=True)]


def matching(builds: Sequence[Build], text: str) -> list[Build]:
    """Returns every build of the version `text`. A short version such as `2.5` matches every 2.5.x."""
    wanted = parse_version(text.removesuffix(".*").removesuffix(".x"))
    if wanted is None:
        return []
    if len(wanted.release) < 3 and not wanted.is_prerelease:
        found = [
            build
            for build in builds
            if Version(build.version).release[: len(wanted.release)] == wanted.release
        ]
    else:
        number = Version(release_number(wanted))
        found = [build for build in builds if Version(build.version) == number]
    if wanted.local:
        # Users paste `torch.__version__`, whose tag (`+cu124`) is not in the names of PyPI's wheels.
        return [build for build in found if build.local == wanted.local] or [b for b in found if not b.local]
    return found


def newest_matching(builds: Sequence[Build], text: str) -> list[Build]:
    found = matching(builds, text)
    return [build for build in found if build.version == latest(found).version]


def nearest(builds: Sequence[Build], text: str) -> str:
    """Returns advice that names the nearest versions, for a version that matches nothing."""
    wanted = parse_version(text)
    if wanted is None:
        return f"give a version such as {latest(builds).version}"
    versions = [Version(build.version) for build in builds]
    number = Version(release_number(wanted))
    same = [build.label for build, version in zip(builds, versions, strict=True) if version == number]
    position = bisect.bisect(versions, number)
    labels = same or [build.label for build in builds[max(0, position - 1) : position + 1]]
    return f"the nearest {'is' if len(labels) == 1 else 'are'} {' and '.join(labels)}"
