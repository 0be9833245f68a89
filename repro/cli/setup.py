"""From the options that commands share to the objects that workflows take."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from repro.builds.model import BuildOptions, Source
from repro.builds.provider import Provider
from repro.cli.consent import confirm
from repro.cli.options import DeviceName, SourceName
from repro.commands.lab import Lab
from repro.render.terminal.console import ConsoleProgress
from repro.running.executor import LocalExecutor
from repro.running.job import DEFAULT_OUTPUT_BYTES, DEFAULT_TIMEOUT, Job, Limits
from repro.running.sandbox import sandbox_problem
from repro.targets.model import Script, Target

if TYPE_CHECKING:
    from repro.running.cluster import ClusterExecutor


@dataclass
class Setup:
    """Each field is the option of that name. A command leaves out those that it does not have."""

    envs: Sequence[str] | None = None
    source: SourceName = SourceName.PYPI
    index_url: str | None = None
    full: bool = False
    with_: Sequence[str] | None = None
    requirements: Sequence[Path] | None = None
    device: DeviceName | None = None
    timeout: float | None = None
    max_memory: int | None = None
    max_output: int | None = None
    jobs: int | None = None
    sandbox: bool = False
    cluster: str | None = None
    progress: ConsoleProgress = field(default_factory=ConsoleProgress)
    _targets: Sequence[Target] = field(default=(), init=False)

    @property
    def device_name(self) -> str | None:
        return self.device.value if self.device else None

    @cached_property
    def build_options(self) -> BuildOptions:
        packages = list(self.with_ or ())
        for file in self.requirements or ():
            from repro.builds.pythons.requirements import read_requirements

            packages += read_requirements(file)
        return BuildOptions(self.source.value, self.index_url, self.full, self.device_name, tuple(packages))

    @cached_property
    def provider(self) -> Provider:
        if self._remote is None:
            return Provider(self.build_options, self.progress, self.envs or ())
        from repro.running.cluster import ClusterProvider

        return ClusterProvider(self._remote, self.progress)

    @property
    def identity(self) -> tuple[object, ...]:
        """What a saved run depends on besides its job and its build."""
        return (self.full, self.build_options.requirements, self._remote and self._remote.kind)

    def agree_to_run(self, targets: Sequence[Target], *, yes: bool) -> None:
        """Show a stranger's code and ask, and say if a sandbox that is wanted cannot be had.

        It comes before any use of builds, as the targets decide which of a cluster's workers are used.
        """
        self._targets = targets
        if self._has_untrusted_code:
            confirm(targets, yes=yes, sandbox_problem=self._sandbox_problem())
        elif self.sandbox and (problem := self._sandbox_problem()):
            self.progress.notice(f"No sandbox: {problem}. The script can reach your files and the network.")

    def open_lab(self, source: Source | None = None) -> Lab:
        limits = Limits(
            self.timeout or DEFAULT_TIMEOUT, self.max_memory, self.max_output or DEFAULT_OUTPUT_BYTES
        )
        executor = self._remote or LocalExecutor(source or self.provider, self.progress)
        return Lab(executor, self.progress, limits, self.jobs, self.device_name, self.sandbox)

    @property
    def _has_untrusted_code(self) -> bool:
        return any(isinstance(target, Script) and target.untrusted for target in self._targets)

    def _sandbox_problem(self) -> str | None:
        if self._remote is None:
            return sandbox_problem()
        return self._remote.sandbox_problem and f"on the workers, {self._remote.sandbox_problem}"

    @cached_property
    def _remote(self) -> "ClusterExecutor | None":
        if self.cluster is None:
            return None
        from repro.running.cluster import ClusterExecutor, Wants

        scripts = [target for target in self._targets if isinstance(target, Script)]
        jobs = [Job("script", script.source, script.path) for script in scripts]
        wants = Wants.of(jobs, self.device_name, sandbox=self.sandbox or self._has_untrusted_code)
        return ClusterExecutor(self.cluster, self.build_options, self.progress, self.envs or (), wants)
