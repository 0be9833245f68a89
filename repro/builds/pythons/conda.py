"""Lists conda-forge's torch packages and creates conda environments, by running conda_helper.py."""

import json
import os
import sys
from dataclasses import replace
from datetime import date
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

from repro.builds.cache.entries import Cache, NewEntry
from repro.builds.net.condarc import conda_forge_channel, conda_settings, entry, texts
from repro.builds.net.session import InstallSession, last_line
from repro.builds.pythons.places import conda_roots
from repro.credentials import redact
from repro.errors import InstallError, UnusableBuildError
from repro.network.connection import Connection, proxy_url

DOWNLOAD_SECONDS = 1800
BRIEF_SECONDS = 5
_HELPER = Path(__file__).with_name("conda_helper.py")


def channel() -> str:
    return conda_forge_channel(conda_settings(conda_roots()))


def list_torch_packages(cache: Cache, seconds: int) -> list[dict[str, Any]]:
    command, variables = _helper(cache, {}, seconds)
    return list(_answer(cache.session, cache.session.run(command, variables=variables)))


def create_prefix(
    new_entry: NewEntry,
    label: str,
    specs: list[str],
    before: date | None = None,
    seconds: int = DOWNLOAD_SECONDS,
) -> None:
    request = {"create": {"prefix": str(new_entry.folder), "specs": specs, "before": before and str(before)}}
    with new_entry.session.progress.task(f"Installing {label}"):
        done = new_entry.run_installer(*_helper(new_entry.cache, request, seconds))
    if last_line(done.stderr).startswith("SolverError"):
        raise UnusableBuildError(f"conda-forge cannot provide {label} here: {last_line(done.stderr)[:300]}")
    new_entry.session.count(downloaded=_answer(new_entry.session, done))


def _helper(cache: Cache, request: dict[str, Any], seconds: int) -> tuple[list[str], dict[str, str]]:
    """Returns the command and environment variables that start conda_helper.py.

    The channel's URL may hold a password, so it goes in a variable and not on the command line.
    """
    connection = _connection(conda_settings(conda_roots()), cache.session.connection)
    url = channel()
    settings = {
        "cache": str(cache.store.conda_cache),
        "timeout": seconds,
        "retries": 3 if seconds == DOWNLOAD_SECONDS and not cache.session.seems_offline else 0,
        "verify": not connection.skips_verifying(url),
    }
    command = [sys.executable, str(_HELPER), json.dumps(request | {"settings": settings})]
    return command, {**os.environ, **connection.variables(), "REPRO_CONDA_CHANNEL": url}


def _connection(settings: dict[str, Any], usual: Connection) -> Connection:
    """Returns a copy of `usual` in which conda's proxy and certificate settings take precedence."""
    proxies = {
        scheme: proxy_url(proxy)
        for scheme in ("http", "https")
        for proxy in texts(entry(settings, "proxy_servers", scheme))
    }
    certificate = next(filter(os.path.exists, texts(settings["ssl_verify"])), None)
    unverified = str(settings["ssl_verify"]).lower() in ("false", "no", "off", "0")
    return replace(
        usual,
        proxies={**usual.proxies, **proxies},
        certificate=os.path.abspath(certificate) if certificate else usual.certificate,
        trusted_hosts=("*",) if unverified else usual.trusted_hosts,
    )


def _answer(session: InstallSession, done: CompletedProcess[str]) -> Any:
    if done.returncode:
        session.seems_offline = True
        reason = last_line(done.stderr).partition(": ")[2][:300] or f"exit status {done.returncode}"
        advice = "check the network, or name a mirror of conda-forge in REPRO_CONDA_CHANNEL or ~/.condarc"
        if "unsupported scheme socks" in done.stderr:
            reason = "conda's packages cannot come through a SOCKS proxy"
            advice = (
                "name an HTTP one under `proxy_servers` in ~/.condarc, or a mirror in REPRO_CONDA_CHANNEL"
            )
        raise InstallError(f"cannot download from {redact(channel())} ({reason}); {advice}")
    return json.loads(last_line(done.stdout))
