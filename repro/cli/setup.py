"""From the options that commands share to the objects that workflows take."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from repro.builds.model import BuildOptions, Source
from repro.builds.provider import Provider
from repro.cli.consent import confirm
from repro.cli.options import DeviceName, SourceName
from repro.execution.executor import Executor, LocalExecutor
from repro.execution.job import DEFAULT_OUTPUT_BYTES, DEFAULT_TIMEOUT, Limits
from repro.execution.sandbox import sandbox_problem
from repro.render.console import ConsoleProgress
from repro.targets.model import Script, Target
from repro.workflows.lab import Lab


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

    @property
    def device_name(self) -> str | None:
        return self.device.value if self.device else None

    @cached_property
    def build_options(self) -> BuildOptions:
        packages = list(self.with_ or ())
        for file in self.requirements or ():
            from repro.builds.requirements import read_requirements

            packages += read_requirements(file)
        return BuildOptions(self.source.value, self.index_url, self.full, self.device_name, tuple(packages))

    @cached_property
    def provider(self) -> Provider:
        return Provider(self.build_options, self.progress, self.envs or ())

    @property
    def identity(self) -> tuple[object, ...]:
        """What a saved run depends on besides its job and its build."""
        return (self.full, self.build_options.requirements, self.cluster)

    def agree_to_run(self, targets: Sequence[Target], *, yes: bool) -> None:
        """Show a stranger's code and ask, and say if a sandbox that is wanted cannot be had."""
        if any(isinstance(target, Script) and target.untrusted for target in targets):
            confirm(targets, yes=yes, sandbox_problem=sandbox_problem())
        elif self.sandbox and (problem := sandbox_problem()):
            self.progress.notice(f"No sandbox: {problem}. The script can reach your files and the network.")

    def open_lab(self, source: Source | None = None) -> Lab:
        limits = Limits(
            self.timeout or DEFAULT_TIMEOUT, self.max_memory, self.max_output or DEFAULT_OUTPUT_BYTES
        )
        return Lab(self._executor(source), self.progress, limits, self.jobs, self.device_name, self.sandbox)

    def _executor(self, source: Source | None) -> Executor:
        if self.cluster is None:
            return LocalExecutor(source or self.provider, self.progress)
        from repro.execution.cluster import ClusterExecutor

        return ClusterExecutor(self.cluster, self.build_options, self.progress)
