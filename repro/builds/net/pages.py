"""Lists the files that a package index or a `--find-links` location offers."""

import html
from pathlib import Path
from urllib.parse import urlsplit

import pypi_simple
from pypi_simple import DistributionPackage, ProjectPage

from repro.builds.net.client import NotFoundError
from repro.builds.net.files import local_path
from repro.builds.net.session import InstallSession
from repro.credentials import redact
from repro.errors import InstallError

DEFAULT_INDEX = pypi_simple.PYPI_SIMPLE_ENDPOINT


def project_files(
    session: InstallSession, index: str, project: str, patient: bool
) -> list[DistributionPackage]:
    """Returns the files that an index offers for a project. Raises NotFoundError if it has no such page.

    With `patient`, temporary failures are retried. Without it, there is one brief attempt.
    """
    parts = urlsplit(index)
    url = parts._replace(path=f"{parts.path.rstrip('/')}/{project}/").geturl()
    if folder := local_path(url):
        return _read(folder / "index.html", url)
    return _fetch(session, url, patient)


def linked_files(session: InstallSession, url: str, patient: bool) -> list[DistributionPackage]:
    """Returns the files at a find-links location, which is a page, a folder or a single wheel."""
    path = local_path(url)
    if path is None:
        return _fetch(session, url, patient)
    if path.suffix in (".html", ".htm"):
        return _read(path, url)
    wheels = [path] if path.suffix == ".whl" else sorted(path.glob("*.whl"))
    page = "".join(f'<a href="{wheel.as_uri()}">{html.escape(wheel.name)}</a>' for wheel in wheels)
    return ProjectPage.from_html("", page).packages


def _read(path: Path, url: str) -> list[DistributionPackage]:
    try:
        return ProjectPage.from_html("", path.read_bytes(), url).packages
    except (FileNotFoundError, NotADirectoryError):
        raise NotFoundError(f"there is no {path}; check that setting") from None
    except OSError as error:
        raise InstallError(f"cannot read {path} ({error.strerror}); check that setting") from None


def _fetch(session: InstallSession, url: str, patient: bool) -> list[DistributionPackage]:
    client = session.client

    def fetch(timeout: float) -> list[DistributionPackage]:
        with client.get(url, {"Accept": pypi_simple.ACCEPT_JSON_PREFERRED}, timeout) as response:
            session.count(downloaded=len(response.content))
            try:
                return ProjectPage.from_response(response, "").packages
            except (ValueError, pypi_simple.UnsupportedRepoVersionError):
                raise InstallError(f"{redact(url)} is not a package index's page; check the URL") from None

    return client.retrying(url, fetch) if patient else client.try_once(url, fetch)
