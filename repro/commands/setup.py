"""Sets up what commands need from their shared options: a `Provider` to install torch, and a `Runner`."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from repro.builds.cache.location import cache_root
from repro.builds.model import BuildOptions, Source
from repro.builds.provider import Provider
from repro.commands.criterion import criterion_to_expect
from repro.commands.options import (
    Budgeting,
    ClusterOptions,
    Fixing,
    Installing,
    Judging,
    LongRunning,
    Running,
)
from repro.commands.packages import Packages, added_packages
from repro.errors import NoAnswerError, UsageError
from repro.model.point import Build
from repro.progress import Progress
from repro.running.budget import Budget
from repro.running.executor import LocalExecutor
from repro.running.job import DEFAULT_OUTPUT_BYTES, DEFAULT_TIMEOUT, Limits
from repro.running.runner import Runner, Settings
from repro.running.sandbox import sandbox_problem
from repro.running.store import Store
from repro.running.workspace.folders import ROOT
from repro.running.workspace.guards import choose_guard, guard_remedy
from repro.targets.catalogue.entries import own_fixes
from repro.targets.model import Script, Target

if TYPE_CHECKING:
    from repro.running.cluster import ClusterExecutor

Consent = Callable[[Mapping[Script, str], str | None], None]
"""Asks whether untrusted scripts may run, and raises to refuse.

It gets each script with what will count as its bug, and the reason why there is no sandbox, or None.
"""


def _existing(path: Path, flag: str) -> Path:
    if not os.path.exists(path):
        raise UsageError(f"{flag} {path} does not exist. Check the path.")
    return path.resolve()


def build_options(options: Installing) -> BuildOptions:
    return added_packages(options, Progress()).build_options


class Setup:
    """Gives a command a `Provider`, which installs builds of torch, and a `Runner` to run targets on them.

    Entering the context connects to the cluster, if there is one, and gets consent for untrusted code.
    """

    def __init__(
        self, options: Running, targets: Sequence[Target], progress: Progress, consent: Consent | None = None
    ) -> None:
        options = replace(options, sandbox=True) if options.require_sandbox else options
        self._options, self._targets, self._consent, self.progress = options, targets, consent, progress
        reports = (target for target in targets if isinstance(target, Script) and target.untrusted)
        self._untrusted_scripts = [script for report in reports for script in (report, *report.alternatives)]
        self._files = tuple(_existing(path, "--file") for path in options.file)
        self._writable = tuple(_existing(path, "--writable") for path in options.writable)
        self._cluster: ClusterExecutor | None = None
        self.budget = Budget(options.budget, progress) if isinstance(options, Budgeting) else Budget()
        self._stack = ExitStack()

    def __enter__(self) -> "Setup":
        with ExitStack() as stack:
            if isinstance(self._options, ClusterOptions) and self._options.cluster is not None:
                self._cluster = self._connect(self._options.cluster)
                stack.callback(self._cluster.close)
            self._agree_to_run()
            stack.enter_context(self.budget)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._stack.__exit__(*exception)

    @property
    def build_options(self) -> BuildOptions:
        return self.packages.build_options

    @cached_property
    def packages(self) -> Packages:
        return added_packages(self._options, self.progress, self._options.device)

    @cached_property
    def provider(self) -> Provider:
        if self._cluster is None:
            return Provider(self.build_options, self.progress, self._options.env)
        from repro.running.cluster import ClusterProvider

        return ClusterProvider(self._cluster, self.progress)

    @property
    def identity(self) -> tuple[object, ...]:
        """Returns the install settings, such as `--with`, that stored runs must match to be reused."""
        return (self._options.full, self.build_options.requirements, self._cluster and self._cluster.kind)

    def one_build(self, command: str, torch: str | None) -> Build:
        builds = self.provider.select(torch)
        if len(builds) != 1:
            raise UsageError(
                f"{command} takes one build, and there are {len(builds)}. Choose one with --torch or --env. "
                "`repro diff` compares two."
            )
        return builds[0]

    def runner(self, source: Source | None = None, *, built_by: str | None = None) -> Runner:
        options = self._options
        resume = isinstance(options, LongRunning) and options.resume
        executor = self._cluster or LocalExecutor(source or self.provider, self.progress)
        limits = Limits(
            options.timeout or DEFAULT_TIMEOUT, options.max_memory, options.max_output or DEFAULT_OUTPUT_BYTES
        )
        surroundings = (*self.identity, executor.machine(), built_by)
        match = options.match if isinstance(options, Judging) else None
        fixed = isinstance(options, Fixing) and options.fixed
        settings = Settings(
            limits,
            options.jobs,
            options.device,
            options.sandbox,
            resume,
            self.build_options.requirements,
            surroundings,
            match,
            self._files,
            self.packages.own,
            threads=options.threads,
            writable=self._writable,
            can_resume="resume" in (field.name for field in fields(options)),
            fixed=fixed,
            added_fixes=own_fixes(options.catalogue) if fixed else (),
        )
        store = Store(cache_root(), self.progress, resume=resume)
        return Runner(executor, settings, self.progress, store, self.budget)

    def _agree_to_run(self) -> None:
        options, wants_sandbox = self._options, self._options.sandbox or bool(self._untrusted_scripts)
        is_guarded = self._cluster is None and ROOT not in self._writable
        if is_guarded or (wants_sandbox and self._cluster is None):
            choose_guard(self.progress)
        problem = self._sandbox_problem() if wants_sandbox else None
        if problem and options.require_sandbox is not False:
            raise NoAnswerError(
                f"Nothing was run, as there is no sandbox: {problem}. "
                "To let the code read your files and reach the network, pass --no-require-sandbox."
            )
        if is_guarded:
            choose_guard().required()
        if self._untrusted_scripts and self._consent:
            self._consent(
                {one: criterion_to_expect(one, options) for one in self._untrusted_scripts}, problem
            )
        elif self._untrusted_scripts and not (isinstance(options, LongRunning) and options.yes):
            raise UsageError(
                f"{self._untrusted_scripts[0].name} is a stranger's code. To run it, pass yes=True."
            )
        elif problem:
            self.progress.notice(
                f"No sandbox: {problem}. The code can read your files and reach the network."
            )

    def _sandbox_problem(self) -> str | None:
        if self._cluster is None:
            return sandbox_problem() and f"{sandbox_problem()}; {guard_remedy()}"
        return self._cluster.sandbox_problem and f"on the workers, {self._cluster.sandbox_problem}"

    def _connect(self, address: str) -> "ClusterExecutor":
        from repro.running.cluster import ClusterExecutor, WorkerNeeds
        from repro.targets.traits import traits_of

        options = self._options
        wants = WorkerNeeds.of(
            map(traits_of, self._targets),
            options.device,
            sandbox=options.sandbox or bool(self._untrusted_scripts),
        )
        return ClusterExecutor(address, self.build_options, self.progress, options.env, wants)
