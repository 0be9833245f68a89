"""Starts and talks to a worker, the process that imports torch and runs the target.

A worker's first run is a fresh process, and its later ones are cheap forks.
"""

import importlib.util
import os
import select
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import psutil

from repro.builds.cache.location import cache_root
from repro.builds.model import Environment
from repro.errors import NoAnswerError
from repro.model.observation import Observation
from repro.running.inductor_cache import InductorCache
from repro.running.job import Job
from repro.running.reply import Exchange, observation_from, runtime_of
from repro.running.scratch import room_for_sockets, scratch_folder
from repro.running.shelf import shelve
from repro.running.variables import variables_for
from repro.running.worker.gpu_request import REQUEST_FILE
from repro.running.worker.messages import CheckRequest, Reply, Request, decode, encode
from repro.running.worker.supervisor import IMPORT_SECONDS
from repro.running.workspace.downloads import Downloads, shared_downloads
from repro.running.workspace.refusals import without_our_failures
from repro.running.workspace.view import View

WORKER = Path(__file__).parent / "worker"
MEMORY_POLL_SECONDS = 0.25


class CancelledError(NoAnswerError):
    """A run was stopped because the command is ending, so it has no result."""


class WorkerProcess:
    def __init__(
        self,
        environment: Environment,
        job: Job,
        view: View,
        stop: threading.Event,
        kernels: InductorCache | None,
        *,
        gpu: bool,
        watch: bool,
    ) -> None:
        """Starts a worker process. All of its runs get the sandbox and the environment variables of `job`.

        `gpu` makes the GPU visible in a sandbox. With `watch`, a run is stopped if it looks for a GPU.
        """
        self._environment, self._view, self._stop = environment, view, stop
        self._runs, self._kernels = 0, kernels if job.traits.compiles else None
        self.can_fork = False
        self.uncompiled: Sequence[str] = ()
        """The modules that the last run imported without cached bytecode. Runs cannot save bytecode."""
        self.refused: set[Path] = set()
        """The paths that the last run could not write."""
        self.could_not_mount = False
        """Whether bubblewrap failed to start, usually as a folder or socket vanished while mounting."""
        with ExitStack() as stack:
            self._folder = stack.enter_context(scratch_folder(room_for_sockets()))
            self._gpu_request_folder = self._folder / "gpu" if watch else None
            self._log = stack.enter_context(tempfile.TemporaryFile())
            if self._kernels and job.reuses_kernels and not job.traits.times_itself:
                self._kernels.restore(environment, job, self._folder)
            self._process = self._start(job, stack, gpu)
            self._resources = stack.pop_all()

    @property
    def wants_gpu(self) -> bool:
        """Whether the last run was stopped because it looked for a GPU. Its result then means nothing."""
        return self._gpu_request_folder is not None and (self._gpu_request_folder / REQUEST_FILE).exists()

    def run(self, job: Job) -> Observation:
        forked, self.can_fork = self.can_fork, False
        self._runs += 1
        if forked:
            self._view.prepare(job)
        exchange = self._exchange(self._request(job), job, forked)
        if exchange is None:
            return self._lost_worker()
        self.uncompiled = exchange.reply.facts.uncompiled
        if job.keep:
            self._view.keep(job, job.keep / job.keep_as)
        self.can_fork = (forked or exchange.reply.facts.successor is not None) and self._view.is_reusable
        observation = observation_from(exchange, job, self._environment)
        # Kernels are not kept from a run that was cut short, as one may be half written.
        if self._kernels and observation.outcome in ("passed", "exception"):
            self._kernels.keep(self._environment, job, self._folder)
        observation, self.refused = without_our_failures(observation, job, self._view, self._folder)
        observation = replace(
            self._view.with_real_paths(observation, job), overwrote=self._view.overwritten(job)
        )
        if job.shelf is None:
            return observation
        copies = ((name, self._folder / Path(copy).name) for name, copy in exchange.reply.facts.files)
        return replace(observation, files=tuple((name, shelve(copy, job.shelf)) for name, copy in copies))

    def close(self) -> None:
        # A worker kills its process tree when its pipe closes, even if repro was killed. Killing the tree
        # here covers a worker that cannot.
        tree = self._descendants()
        self._resources.close()
        for process in tree:
            with suppress(psutil.Error):
                process.kill()
        self._process.kill()
        self._process.wait()

    def _start(self, job: Job, stack: ExitStack, gpu: bool) -> "subprocess.Popen[bytes]":
        their_requests, self._requests = os.pipe()
        self._replies, their_replies = os.pipe()
        stack.callback(os.close, self._requests)
        stack.callback(os.close, self._replies)
        theirs = (their_requests, their_replies)
        command = [str(self._environment.interpreter), str(WORKER / "start.py"), *map(str, theirs)]
        environment, view = self._environment, self._view
        try:
            # Untrusted code must not write to download caches that later runs will trust.
            downloads = Downloads() if job.sandbox else shared_downloads(view.plan.folders)
            writable = [self._folder, *downloads.folders, *_our_own_folders(job)]
            readable = (*environment.roots, WORKER, fixes_folder())
            around = view.open(job, readable=readable, writable=writable, gpu=gpu)
            variables = variables_for(environment, job, self._folder, view.translated)
            return subprocess.Popen(
                around + command,
                cwd=self._folder,
                env=variables | dict(downloads.variables) | view.home_variables(job, self._folder),
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=theirs,
                start_new_session=True,  # Ctrl-C must reach only repro, or it looks like a failed run.
            )
        finally:
            for descriptor in theirs:
                os.close(descriptor)

    def _request(self, job: Job) -> Request:
        call, view = job.check, self._view
        return Request(
            kind=job.kind,
            source=job.source,
            file=str(view.file_of(job)),
            start=str(view.start_of(job)),
            folders=[str(view.seen(folder)) for folder in view.plan.folders],
            own_packages=job.own_packages,
            arguments=[view.translated(word) for word in job.arguments],
            only_files=job.only_files,
            done_tests=job.done_tests,
            compare=[view.translated(pattern) for pattern in job.compare],
            measures=job.measures,
            meter_file=str(self._folder / f"meter-{self._runs}"),
            hook=job.hook.module if job.hook else "",
            hook_arguments=job.hook.arguments if job.hook else (),
            test=job.test,
            check=CheckRequest(call.name, call.size, call.device, call.seed, call.timed) if call else None,
            fixed=job.fixed,
            own_fix=job.own_fix,
            added_fixes=job.added_fixes,
            fixes=str(fixes_folder()),
            seed=job.seed,
            preload=job.traits.may_fork,
            whole=not self._environment.facts.slim,
            timeout=job.limits.timeout,
            output_bytes=job.limits.output_bytes,
            by_line=job.traits.shows_output,
            libraries=[str(root) for root in self._environment.roots],
            failure_file=str(self._folder / f"failure-{self._runs}"),
            scratch=[str(folder) for folder in (self._folder, *view.own_scratch)],
            match=job.match,
            counts_gpus=any(guard.gpus for guard in job.traits.guards),
            gpu_request_folder=str(self._gpu_request_folder or ""),
        )

    def _exchange(self, request: Request, job: Job, forked: bool) -> Exchange | None:
        """Sends the request and returns the reply, or None if the worker dies, hangs or looks for a GPU."""
        with suppress(BrokenPipeError), open(self._requests, "wb", closefd=False) as channel:
            channel.write(encode(request))
        limit = job.limits.memory_bytes or psutil.virtual_memory().total // 2
        silence_limit = 3 * job.limits.timeout + 2 * IMPORT_SECONDS
        deadline, measure_at = time.monotonic() + silence_limit, time.monotonic() + MEMORY_POLL_SECONDS
        received, over_limit = bytearray(), False
        while not received.endswith(b"\n"):
            if self._stop.is_set():
                raise CancelledError("the run was stopped")
            if self.wants_gpu:
                return None
            if select.select([self._replies], [], [], MEMORY_POLL_SECONDS)[0]:
                if not (data := os.read(self._replies, 1 << 20)):
                    return None
                received += data
                deadline = time.monotonic() + silence_limit
            elif time.monotonic() > deadline:
                return None
            if time.monotonic() > measure_at:
                over_limit |= self._enforce_memory(limit)
                measure_at = time.monotonic() + MEMORY_POLL_SECONDS
        return Exchange(request, decode(received, Reply), forked, limit if over_limit else None)

    def _enforce_memory(self, limit: int) -> bool:
        """If the run's processes together use over `limit` bytes, kills the largest and returns True.

        Resident memory is polled, because a limit on address space stops CUDA from starting at all.
        """
        sizes = {}
        for process in self._descendants():
            with suppress(psutil.Error):
                sizes[process] = process.memory_info().rss
        if sum(sizes.values()) <= limit:
            return False
        # Forks share pages, which RSS counts in each of them. PSS does not, but is slower to read.
        for process in sizes:
            with suppress(psutil.Error, AttributeError):
                sizes[process] = process.memory_full_info().pss
        if sum(sizes.values()) <= limit:
            return False
        with suppress(psutil.Error):
            max(sizes, key=lambda process: sizes[process]).kill()
        return True

    def _descendants(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            return psutil.Process(self._process.pid).children(recursive=True)
        return []

    def _lost_worker(self) -> Observation:
        self._log.seek(0)
        last_words = self._log.read(100_000).decode(errors="replace").strip().rpartition("\n")[2]
        self.could_not_mount = last_words.startswith("bwrap: ")
        message = f"its Python ended without a report: {last_words or 'it said nothing'}"
        return Observation("broken", message=message, runtime=runtime_of(self._environment))


def _our_own_folders(job: Job) -> list[Path]:
    """Returns the real folders that repro writes to in a run: the hook's, and the fixes' kernel cache."""
    folders = [job.hook.folder] if job.hook and job.hook.folder else []
    if (job.fixed or job.check) and not job.sandbox:
        with suppress(OSError):
            (kernels := cache_root() / "kernels").mkdir(parents=True, exist_ok=True)
            folders.append(kernels)
    return folders


def fixes_folder() -> Path:
    """Returns the folder of `repro.fixes` without importing it, which would import torch."""
    spec = importlib.util.find_spec("repro.fixes")
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent
