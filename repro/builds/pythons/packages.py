"""Installs what goes beside torch with uv, from the user's indexes and as of a date."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from packaging.version import Version
from uv import find_uv_bin

from repro.builds.cache.workshop import Workshop
from repro.builds.net.settings import Settings
from repro.builds.pythons.smoke import isolated
from repro.builds.versions import python_date
from repro.errors import InstallError

_AFTER_TORCH = timedelta(days=30)
_AFTER_PYTHON = timedelta(days=90)
_KEPT_UV_VARIABLES = ("UV_HTTP_", "UV_CONCURRENT_", "UV_KEYRING_", "UV_OFFLINE")
_DOWNLOAD = re.compile(r"^Downloading \S+ \(([\d.]+)([KMG])iB\)", re.MULTILINE)


class UnresolvableError(Exception):
    """No set of packages meets the requirements."""

    @property
    def unknown_package(self) -> str | None:
        unknown = re.search(r"(\S+) was not found in the (package registry|provided)", str(self))
        return unknown[1] if unknown else None


@dataclass(frozen=True)
class Request:
    interpreter: Path
    python_minor: int
    torch: str
    released: date | None
    index: str | None
    """The index that torch came from, if it is not the user's usual one. It is asked first."""
    target: Path | None = None
    constraints: tuple[str, ...] = ()


def install_packages(workshop: Workshop, request: Request, requirements: Sequence[str]) -> bool:
    """Says whether they are all of the release's own time. Raises UnresolvableError."""
    settings = workshop.session.settings
    failure = UnresolvableError()
    with tempfile.TemporaryDirectory(dir=workshop.folder) as scratch:
        # In a file, because a requirement's URL may hold a password, and arguments are public.
        Path(scratch, "requirements.txt").write_text("\n".join(requirements), encoding="utf-8")
        for cutoff, everywhere in _attempts(request, settings):
            limits = [
                *request.constraints,
                *([] if cutoff or request.target else _known_limits(request.torch)),
            ]
            Path(scratch, "constraints.txt").write_text("\n".join(limits))
            command = [find_uv_bin(), "pip", "install", "--no-config", "--directory", scratch]
            command += [
                "--python",
                str(request.interpreter),
                "-r",
                "requirements.txt",
                "-c",
                "constraints.txt",
            ]
            command += ["--target", str(request.target)] if request.target else []
            command += ["--exclude-newer", f"{cutoff}T00:00:00Z"] if cutoff else []
            command += ["--prerelease", "allow"] if request.target and Version(request.torch).dev else []
            done = workshop.run_installer(command, _variables(workshop, request.index, everywhere))
            for size, unit in _DOWNLOAD.findall(done.stderr):
                workshop.session.count(downloaded=int(float(size) * 1024 ** ("KMG".index(unit) + 1)))
            if not done.returncode:
                return cutoff is not None
            reason = _reason(done.stderr)
            if not re.search(r"No solution found|Failed to build|can't be installed", done.stderr):
                workshop.session.seems_offline = True
                raise InstallError(f"cannot install the packages beside torch ({reason}); check the network")
            failure = UnresolvableError(reason)
    raise failure


def _attempts(request: Request, settings: Settings) -> Iterator[tuple[date | None, bool]]:
    """A date, if any, and whether to add the user's extra indexes, which seldom tell upload times."""
    if request.released:
        yield max(request.released + _AFTER_TORCH, python_date(request.python_minor) + _AFTER_PYTHON), False
    yield None, False
    if settings.extra_indexes or settings.find_links:
        yield None, True


def _known_limits(torch: str) -> list[str]:
    """What stands in for a date: older builds cannot use NumPy 2, and import parts of pkg_resources."""
    return ["numpy<2", "setuptools<70"] if Version(torch).release < (2, 3) else []


def _variables(workshop: Workshop, index: str | None, everywhere: bool) -> dict[str, str]:
    settings = workshop.session.settings
    indexes = [*([index] if index else []), *(settings.extra_indexes if everywhere else ())]
    links = [os.path.abspath(link) if os.path.exists(link) else link for link in settings.find_links]
    ours = {
        "UV_CACHE_DIR": str(workshop.cache.store.uv_cache),
        "UV_DEFAULT_INDEX": settings.index,
        "UV_INDEX": " ".join(url.replace(" ", "%20") for url in indexes),
        "UV_FIND_LINKS": everywhere
        and ",".join(link for link in links if "://" in link or os.path.exists(link)),
        "UV_INDEX_STRATEGY": everywhere and "unsafe-first-match",
        "UV_INSECURE_HOST": " ".join(settings.trusted_hosts),
        "UV_HTTP_TIMEOUT": os.environ.get("UV_HTTP_TIMEOUT")
        or str(max(1, round(2 * workshop.session.client.timeout))),
        "UV_HTTP_RETRIES": workshop.session.seems_offline and "0",
        "UV_LINK_MODE": "hardlink",
        "UV_SYSTEM_CERTS": "1",
        "UV_PYTHON_DOWNLOADS": "never",
        "NO_COLOR": "1",
    }
    inherited = {
        name: value
        for name, value in isolated(settings.network_variables()).items()
        if not name.startswith("UV_") or name.startswith(_KEPT_UV_VARIABLES)
    }
    return inherited | {name: value for name, value in ours.items() if value}


def _reason(errors: str) -> str:
    """uv's account of a failure, in one line and without its hints."""
    account = re.split(r"^\s*(?:error:|\u00d7)", errors, maxsplit=1, flags=re.MULTILINE)[-1]
    account = re.split(r"hint:|help:|\[stdout\]|\[stderr\]", account)[0]
    text = " ".join(
        re.sub(
            r"[\u2500-\u25ff]|No solution found when resolving dependencies:?|cause:", " ", account
        ).split()
    )
    return (text if len(text) < 400 else f"{text[:250]} ... {text[-150:]}").rstrip(".")
