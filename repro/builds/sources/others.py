"""The releases of a package other than torch."""

from collections.abc import Iterator
from contextlib import suppress

from pypi_simple import DistributionPackage

from repro.builds.net.client import NotFoundError
from repro.builds.net.pages import DEFAULT_INDEX, linked_files, project_files
from repro.builds.net.session import InstallSession
from repro.builds.sources.index import wheels_among
from repro.errors import UsageError


def releases_of(session: InstallSession, chosen_index: str | None, package: str, python: int) -> list[str]:
    """Returns the package's releases that have a wheel for Python 3.`python`, oldest first."""
    files = list(_files(session, chosen_index, package))
    if not files:
        raise UsageError(f"no index has a package called '{package}'; check its name")
    wheels = [wheel for wheel in wheels_among(files, package) if python in wheel.pythons]
    versions = {wheel.version for wheel in wheels if not wheel.version.is_prerelease}
    if not versions:
        raise UsageError(f"no release of {package} has a wheel for Python 3.{python}; try another --torch")
    return [str(version) for version in sorted(versions)]


def _files(session: InstallSession, chosen_index: str | None, package: str) -> Iterator[DistributionPackage]:
    settings = session.settings
    usual = () if settings.no_index else (*settings.extra_indexes, settings.index or DEFAULT_INDEX)
    for index in dict.fromkeys(filter(None, (chosen_index, *usual))):
        with suppress(NotFoundError):
            yield from project_files(session, index, package, True)
    for link in settings.find_links if settings.no_index else ():
        yield from linked_files(session, link, True)
