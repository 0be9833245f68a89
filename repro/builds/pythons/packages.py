"""Installs packages into a torch environment with uv, preferring versions from that release's time."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path

from packaging.version import Version
from uv import find_uv_bin

from repro.builds.cache.entries import NewEntry
from repro.builds.net.client import ForbiddenError, NotFoundError
from repro.builds.net.pages import DEFAULT_INDEX, project_files
from repro.builds.net.session import InstallSession
from repro.builds.net.settings import IndexSettings
from repro.builds.pythons.smoke import isolated
from repro.builds.versions import python_date
from repro.credentials import redact
from repro.errors import InstallError

_CUTOFF_AFTER_TORCH = timedelta(days=30)
_CUTOFF_AFTER_PYTHON = timedelta(days=90)
_KEPT_UV_VARIABLES = ("UV_HTTP_", "UV_CONCURRENT_", "UV_KEYRING_", "UV_CREDENTIALS_", "UV_OFFLINE")
_OLD_SETUPTOOLS = "setuptools<70"
_TOO_LATE = re.compile(r"`([\w.-]+)`\s+was\s+filtered\s+by\s+`exclude-newer`")
_DOWNLOAD = re.compile(r"^Downloading \S+ \(([\d.]+)([KMG])iB\)", re.MULTILINE)


class UnresolvableError(Exception):
    """No set of packages meets the requirements."""

    too_late: frozenset[str] = frozenset()
    """The packages whose required version was published after the date cutoff (uv's `--exclude-newer`)."""

    @property
    def unknown_package(self) -> str | None:
        unknown = re.search(r"(\S+) was not found in the (package registry|provided)", str(self))
        return unknown[1] if unknown else None

    @property
    def lacking_package(self) -> str | None:
        """The name of the package that has no usable version on the index, or None.

        This covers an unknown package, and setuptools when the index has only versions too new for an old
        torch, as PyTorch's indexes do.
        """
        return self.unknown_package or ("setuptools" if _OLD_SETUPTOOLS in str(self) else None)


@dataclass(frozen=True)
class PackageRequest:
    interpreter: Path
    python_minor: int
    torch: str
    released: date | None
    index: str | None
    """The index that torch came from, if it is not the user's usual one. It is asked first."""
    target: Path | None = None
    constraints: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Attempt:
    """The settings for one try of `uv pip install`: where to look, and the latest upload date to accept."""

    indexes: tuple[str, ...]
    cutoff: date | None = None
    links: tuple[str, ...] = ()
    looks_further: bool = False
    """Whether to try the next index when one has only unsuitable versions of a package."""
    late: frozenset[str] = frozenset()
    """The packages that may be newer than the `cutoff` date."""


def install_packages(
    new_entry: NewEntry, request: PackageRequest, requirements: Sequence[str]
) -> frozenset[str] | None:
    """Installs the requirements, if possible in the versions that were current when this torch came out.

    Returns the names of the packages that were exempted from that date limit, or None if the install used no
    date limit. Raises UnresolvableError.
    """
    session = new_entry.session
    failure: Exception = UnresolvableError()
    for attempt in _attempts(request, session.settings):
        tried = None
        # Retry if a failure changed the settings. For example, `_refusal` may find a login that uv lacked.
        while tried != (attempt, variables := _variables(new_entry, attempt)):
            tried = attempt, variables
            try:
                _run_uv(new_entry, request, requirements, attempt, variables)
            except UnresolvableError as error:
                failure = _refusal(session, attempt, error.unknown_package) or error
                if request.target:
                    attempt = replace(attempt, late=attempt.late | error.too_late)
            else:
                return attempt.late if attempt.cutoff else None
    raise failure


def build_wheel(new_entry: NewEntry, source: Path, python: Path, around: Sequence[str]) -> None:
    """Builds a wheel of the project in `source`, into the new cache entry's folder.

    `around` is a prefix for uv's command line, such as a sandbox command. Raises UnresolvableError on
    failure.
    """
    settings = new_entry.session.settings
    indexes = () if settings.no_index else (*settings.extra_indexes, settings.index or DEFAULT_INDEX)
    command = [*around, find_uv_bin(), "build", "--wheel", "--no-config", "--no-sources", str(source)]
    command += ["--python", str(python), "--out-dir", str(new_entry.folder)]
    command += ["--index-strategy", "unsafe-first-match"] if indexes else ["--no-index"]
    done = new_entry.run_installer(
        command, _variables(new_entry, _Attempt(indexes, None, settings.find_links))
    )
    if done.returncode:
        raised = re.findall(r"^\s*(\w+Error: .+)", done.stderr, re.MULTILINE)
        raise UnresolvableError(raised[-1] if raised else _reason(done.stderr))


def _attempts(request: PackageRequest, settings: IndexSettings) -> Iterator[_Attempt]:
    """Yields the settings to try an install with, in order: with a date limit first, and then without.

    The user's extra indexes come after the others, as they seldom report upload dates.
    """
    chosen = (request.index,) if request.index else ()
    if settings.no_index:
        yield _Attempt(chosen, links=settings.find_links)
        return
    usual = settings.index or DEFAULT_INDEX
    undated = [_Attempt((*chosen, usual))]
    if chosen:
        # PyTorch's indexes have only a few recent versions of setuptools, NumPy and others.
        undated.append(_Attempt((*chosen, usual), looks_further=True))
    if settings.extra_indexes or settings.find_links:
        undated.append(_Attempt((*chosen, *settings.extra_indexes, usual), None, settings.find_links, True))
    if request.released:
        cutoff = max(
            request.released + _CUTOFF_AFTER_TORCH, python_date(request.python_minor) + _CUTOFF_AFTER_PYTHON
        )
        # For torch's own dependencies, `_known_limits` replaces the cutoff if the first attempt fails.
        yield from (replace(one, cutoff=cutoff) for one in (undated if request.target else undated[:1]))
    yield from undated


def _run_uv(
    new_entry: NewEntry,
    request: PackageRequest,
    requirements: Sequence[str],
    attempt: _Attempt,
    variables: dict[str, str],
) -> None:
    limits = [
        *request.constraints,
        *([] if attempt.cutoff or request.target else _known_limits(request.torch)),
    ]
    with tempfile.TemporaryDirectory(dir=new_entry.folder) as scratch:
        # In a file, because a requirement's URL may hold a password, and other users can see arguments.
        Path(scratch, "requirements.txt").write_text("\n".join(requirements), encoding="utf-8")
        Path(scratch, "constraints.txt").write_text("\n".join(limits))
        command = [find_uv_bin(), "pip", "install", "--no-config", "--directory", scratch]
        command += ["--python", str(request.interpreter), "-r", "requirements.txt", "-c", "constraints.txt"]
        command += ["--target", str(request.target)] if request.target else []
        command += ["--exclude-newer", f"{attempt.cutoff}T00:00:00Z"] if attempt.cutoff else []
        command += [f"--exclude-newer-package={name}=false" for name in sorted(attempt.late)]
        command += ["--index-strategy", "unsafe-first-match"] if attempt.looks_further else []
        command += [] if attempt.indexes else ["--no-index"]
        done = new_entry.run_installer(command, variables)
    for size, unit in _DOWNLOAD.findall(done.stderr):
        new_entry.session.count(downloaded=int(float(size) * 1024 ** ("KMG".index(unit) + 1)))
    if re.search(r"No solution found|Failed to build|can't be installed", done.stderr) and done.returncode:
        error = UnresolvableError(_reason(done.stderr))
        error.too_late = frozenset(_TOO_LATE.findall(done.stderr))
        raise error
    if done.returncode:
        new_entry.session.seems_offline = True
        raise InstallError(
            f"cannot install the packages beside torch ({_reason(done.stderr)}); check the network"
        )


def _refusal(session: InstallSession, attempt: _Attempt, package: str | None) -> InstallError | None:
    """Returns an error if uv could not find the package because an index denied access, or else None.

    uv says "not found" for both a missing and a denied package, so this asks each index directly. If one
    answers 401, the error is raised instead of returned.
    """
    if package is None:
        return None
    refusal = None
    for index in attempt.indexes:
        try:
            if project_files(session, index, package, True):
                refusal = InstallError(
                    f"{redact(index)} has {package}, but refused it to uv; check its login"
                )
        except NotFoundError:
            continue
        except ForbiddenError as error:
            if index == attempt.indexes[-1] or not _has_torch(session, index):
                refusal = InstallError(f"cannot get {package}: {error}")
    return refusal


def _has_torch(session: InstallSession, index: str) -> bool:
    """Returns whether the index lists torch. If so, its 403 for another package means just "not found"."""
    try:
        return bool(project_files(session, index, "torch", True))
    except (NotFoundError, ForbiddenError):
        return False


def _known_limits(torch: str) -> list[str]:
    """Returns the version limits that keep an old torch working when its dependencies have no date limit.

    Before 2.3, torch cannot use NumPy 2, and imports parts of pkg_resources that setuptools 70 removed.
    """
    return ["numpy<2", _OLD_SETUPTOOLS] if Version(torch).release < (2, 3) else []


def _variables(new_entry: NewEntry, attempt: _Attempt) -> dict[str, str]:
    """Returns the environment variables that uv is run with.

    uv's own configuration files are not read, as they could change what is installed.
    """
    connection, logins = new_entry.session.connection, new_entry.session.client.logins
    indexes = [logins.into(url).replace(" ", "%20") for url in attempt.indexes]
    ours = {
        "UV_CACHE_DIR": str(new_entry.cache.store.uv_cache),
        "UV_DEFAULT_INDEX": "".join(indexes[-1:]),
        "UV_INDEX": " ".join(indexes[:-1]),
        "UV_FIND_LINKS": ",".join(logins.into(url).replace(",", "%2C") for url in attempt.links),
        "UV_INSECURE_HOST": " ".join(connection.trusted_hosts),
        "UV_HTTP_TIMEOUT": os.environ.get("UV_HTTP_TIMEOUT")
        or str(max(1, round(2 * new_entry.session.client.timeout))),
        "UV_HTTP_RETRIES": new_entry.session.seems_offline and "0",
        "UV_LINK_MODE": "hardlink",
        "UV_SYSTEM_CERTS": "1",
        "UV_PYTHON_DOWNLOADS": "never",
        "UV_NO_WRAP": "1",  # Its errors are matched by phrases, which a line break would split.
        "NO_COLOR": "1",
    }
    inherited = {
        name: value
        for name, value in isolated(connection.variables()).items()
        if not name.startswith("UV_") or name.startswith(_KEPT_UV_VARIABLES)
    }
    return inherited | {name: value for name, value in ours.items() if value}


def _reason(errors: str) -> str:
    """Returns uv's error message as one line, without its hints."""
    account = re.split(r"^\s*(?:error:|\u00d7)", errors, maxsplit=1, flags=re.MULTILINE)[-1]
    account = re.split(r"hint:|help:|\[stdout\]|\[stderr\]", account)[0]
    text = " ".join(
        re.sub(
            r"[\u2500-\u25ff]|No solution found when resolving dependencies:?|cause:", " ", account
        ).split()
    )
    return (text if len(text) < 400 else f"{text[:250]} ... {text[-150:]}").rstrip(".")
