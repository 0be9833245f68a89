"""`repro envs doctor`: checks this machine's indexes, sandbox, disk and so on, and suggests remedies.

Each function in CHECKS yields the table rows for one topic.
"""

import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from repro.builds import gpu
from repro.builds.bubblewrap import forget_failure
from repro.builds.cache import eviction
from repro.builds.cache.entries import Cache
from repro.builds.cache.location import cache_root
from repro.builds.net.client import NotFoundError
from repro.builds.net.pages import DEFAULT_INDEX, linked_files, project_files
from repro.builds.net.session import InstallSession
from repro.builds.net.settings import expand_index
from repro.builds.pythons import conda
from repro.builds.slim.standins import find_compiler
from repro.builds.sources.index import Index
from repro.credentials import redact
from repro.errors import ReproError
from repro.model.envs_results import DoctorCheck, DoctorResult
from repro.network.transport import tls_context
from repro.progress import Progress
from repro.running.job import Job
from repro.running.sandbox import sandbox_problem
from repro.running.workspace.guards import choose_guard, guard_remedy
from repro.running.workspace.plan import plan_for
from repro.sizes import format_size

_CONDA_SECONDS = 20
# The disk space that a bisection over slim builds needs at one time.
_ENOUGH_BYTES = 5 * 10**9


@dataclass(frozen=True)
class Topic:
    """What each check is given: the cache, and the package index to test."""

    cache: Cache
    index: str | None
    """The index that `--index-url` names, if any."""

    @property
    def session(self) -> InstallSession:
        return self.cache.session


def diagnose(index_url: str | None, progress: Progress) -> DoctorResult:
    subject = Topic(
        Cache(InstallSession(Progress()), cache_root()), expand_index(index_url) if index_url else None
    )

    def rows(topic: str) -> list[DoctorCheck]:
        try:
            return list(CHECKS[topic](subject))
        except ReproError as error:
            return [_failure(DoctorCheck(topic=topic, found=""), error)]

    with progress.task("Checking this machine"), ThreadPoolExecutor(len(CHECKS)) as pool:
        try:
            checks = [check for found in pool.map(rows, CHECKS) for check in found]
        finally:
            subject.session.cancel()
    return DoctorResult(checks=tuple(replace(check, found=redact(check.found)) for check in checks))


def _failure(check: DoctorCheck, error: ReproError, *, fatal: bool = True) -> DoctorCheck:
    """Returns the check marked as failed. The error's message is read as "cause; remedy"."""
    cause, _, remedy = redact(str(error)).rpartition("; ")
    found = ": ".join(filter(None, [check.found, cause]))
    return replace(check, state="problem" if fatal else "warning", found=found, remedy=remedy)


def _tried(check: DoctorCheck, attempt: Callable[[], str], *, fatal: bool = True) -> DoctorCheck:
    try:
        return replace(check, found=f"{check.found} {attempt()}")
    except ReproError as error:
        return _failure(check, error, fatal=fatal)


def _indexes(subject: Topic) -> Iterator[DoctorCheck]:
    session, settings = subject.session, subject.session.settings
    usual = settings.index or DEFAULT_INDEX

    def releases() -> str:
        index = Index(session, subject.index or usual, forbidden=settings.no_index and not subject.index)
        if not (count := len(index.listing(patient=True).sizes)):
            raise ReproError("it has no torch for this platform; try --index-url or --source conda-forge")
        return f"has {count} of torch's builds for this platform"

    def answers(index: str) -> str:
        with suppress(NotFoundError):
            project_files(session, index, "numpy", patient=True)
        return "answers"

    def files(link: str) -> str:
        return f"has {len(linked_files(session, link, patient=True))} file(s)"

    source = subject.index or ("find-links, as no-index is set," if settings.no_index else usual)
    yield _tried(DoctorCheck(topic="index", found=source), releases)
    if subject.index and not settings.no_index:
        yield _tried(DoctorCheck(topic="usual index", found=usual), lambda: answers(usual))
    for index in () if settings.no_index else settings.extra_indexes:
        yield _tried(DoctorCheck(topic="extra index", found=index), partial(answers, index), fatal=False)
    for link in settings.find_links:
        yield _tried(DoctorCheck(topic="find-links", found=link), partial(files, link), fatal=False)


def _conda_forge(subject: Topic) -> Iterator[DoctorCheck]:
    """Checks the conda channel, which is needed only for a missing Python and for `--source conda-forge`."""

    def packages() -> str:
        with tempfile.TemporaryDirectory() as scratch:
            found = conda.list_torch_packages(Cache(subject.session, Path(scratch)), _CONDA_SECONDS)
        return f"has {len(found)} of torch's builds for this platform"

    yield _tried(DoctorCheck(topic="conda channel", found=conda.channel()), packages, fatal=False)


def _proxy(subject: Topic) -> Iterator[DoctorCheck]:
    connection = subject.session.connection
    found = ", ".join(f"{proxy} for {scheme}" for scheme, proxy in connection.proxies.items())
    exceptions = f", but not for {', '.join(connection.no_proxy)}" if connection.no_proxy else ""
    yield DoctorCheck(topic="proxy", found=found + exceptions if found else "none is set")


def _certificates(subject: Topic) -> Iterator[DoctorCheck]:
    connection = subject.session.connection
    tls_context(connection)
    named = dict.fromkeys(filter(None, [connection.certificate, *connection.certificate_folders]))
    yield DoctorCheck(topic="certificates", found=", ".join([*named, "the system's"]))
    if connection.client_certificate:
        yield DoctorCheck(topic="client certificate", found=connection.client_certificate)
    if connection.trusted_hosts:
        yield DoctorCheck(
            topic="certificates",
            state="warning",
            found=f"those of {', '.join(connection.trusted_hosts)} are not checked",
            remedy="name their authority in pip's `cert`, and drop `trusted-host` or `allow-insecure-host`",
        )


def _isolation(subject: Topic) -> Iterator[DoctorCheck]:
    forget_failure(subject.cache.store.root)
    choice = choose_guard()
    if problem := sandbox_problem():
        yield DoctorCheck(topic="sandbox", state="warning", found=problem, remedy=guard_remedy())
    else:
        yield DoctorCheck(topic="sandbox", found="bubblewrap works")
    if choice.guard is None:
        remedy = f"{guard_remedy()}, or pass `--writable /` for real writes"
        yield DoctorCheck(
            topic="isolation", state="problem", found=", and ".join(choice.problems), remedy=remedy
        )
    elif plan_for(Job("program", "", folder=Path.cwd())).in_place:
        yield DoctorCheck(topic="isolation", found="runs write to private layers")
    else:
        found = f"runs get a copy of this folder, and {choice.guard.name} refuses writes elsewhere"
        remedy = guard_remedy() if choice.problems or problem else "use a local disk, also for TMPDIR"
        yield DoctorCheck(topic="isolation", state="warning", found=found, remedy=remedy)


def _compiler(subject: Topic) -> Iterator[DoctorCheck]:
    """Checks for the C compiler needed to install only torch's CPU part. Only Linux wheels carry CUDA."""
    if sys.platform != "linux":
        return
    if compiler := find_compiler():
        yield DoctorCheck(topic="compiler", found=shlex.join(compiler))
    else:
        found = "there is none, so whole wheels are fetched in place of slim builds"
        yield DoctorCheck(topic="compiler", state="warning", found=found, remedy="install gcc, or set CC")


def _disk(subject: Topic) -> Iterator[DoctorCheck]:
    store = subject.cache.store
    existing = next(folder for folder in (store.root, *store.root.parents) if os.path.exists(folder))
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise ReproError(
            f"{store.root} cannot be written ({error.strerror}); set REPRO_CACHE_DIR to a writable folder"
        ) from None
    free, limit = shutil.disk_usage(existing).free, eviction.cache_limit()
    check = DoctorCheck(
        topic="disk", found=f"{store.root} has {format_size(free)} free, and a limit of {format_size(limit)}"
    )
    remedy = f"give it {format_size(_ENOUGH_BYTES)}, with REPRO_CACHE_DIR or REPRO_CACHE_LIMIT"
    yield check if min(free, limit) >= _ENOUGH_BYTES else replace(check, state="warning", remedy=remedy)
    if bare := [
        entry.key for entry in store.entries() if entry.record.facts and not entry.record.facts.numpy
    ]:
        yield DoctorCheck(
            topic="cache",
            state="warning",
            found=f"there is no NumPy in {', '.join(bare)}",
            remedy=f"once the index has it, run `repro envs remove {' '.join(bare)}`",
        )


def _gpu(subject: Topic) -> Iterator[DoctorCheck]:
    driver = gpu.driver()
    if driver is None or not driver.gpus:
        yield DoctorCheck(topic="GPU", found="no NVIDIA GPU was found, so runs on CUDA are untestable")
        return
    check = DoctorCheck(
        topic="GPU", found="{}, with a driver for CUDA {}.{}".format(driver.gpus, *driver.cuda)
    )
    yield (
        check
        if gpu.has_gpu()
        else replace(check, state="warning", remedy="unset CUDA_VISIBLE_DEVICES, which hides them")
    )


CHECKS: dict[str, Callable[[Topic], Iterator[DoctorCheck]]] = {
    "index": _indexes,
    "conda channel": _conda_forge,
    "proxy": _proxy,
    "certificates": _certificates,
    "isolation": _isolation,
    "compiler": _compiler,
    "disk": _disk,
    "GPU": _gpu,
}
