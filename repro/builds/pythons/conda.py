"""Asking conda-forge for packages and prefixes, through a helper process."""

import json
import os
import sys
from datetime import date
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

from repro.builds.cache.workshop import Cache, Workshop
from repro.builds.net.session import Session, last_line
from repro.errors import InstallError, UnusableBuildError

_DOWNLOAD_SECONDS = 1800
_BRIEF_SECONDS = 5


def list_torch_packages(cache: Cache, patient: bool) -> list[dict[str, Any]]:
    done = cache.session.run(_command(cache, {}, patient), variables=_variables(cache))
    return list(_answer(cache.session, done))


def create_prefix(workshop: Workshop, label: str, specs: list[str], before: date | None = None) -> None:
    request = {"create": {"prefix": str(workshop.folder), "specs": specs, "before": before and str(before)}}
    with workshop.session.progress.task(f"Installing {label}"):
        done = workshop.run_installer(_command(workshop.cache, request, True), _variables(workshop.cache))
    if last_line(done.stderr).startswith("SolverError"):
        raise UnusableBuildError(f"conda-forge cannot provide {label} here: {last_line(done.stderr)[:300]}")
    workshop.session.count(downloaded=_answer(workshop.session, done))


def _command(cache: Cache, request: dict[str, Any], patient: bool) -> list[str | Path]:
    settings = {
        "cache": str(cache.store.conda_cache),
        "timeout": _DOWNLOAD_SECONDS if patient else _BRIEF_SECONDS,
        "retries": 3 if patient and not cache.session.seems_offline else 0,
    }
    return [
        sys.executable,
        Path(__file__).with_name("conda_helper.py"),
        json.dumps(request | {"settings": settings}),
    ]


def _variables(cache: Cache) -> dict[str, str]:
    return {**os.environ, **cache.session.settings.network_variables()}


def _answer(session: Session, done: CompletedProcess[str]) -> Any:
    if done.returncode:
        session.seems_offline = True
        reason = last_line(done.stderr).partition(": ")[2][:300] or f"exit status {done.returncode}"
        raise InstallError(f"cannot download from conda-forge ({reason}); check the network and try again")
    return json.loads(last_line(done.stdout))
