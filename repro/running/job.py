"""What to run, and within which limits."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from repro.model.point import Patch, Point
from repro.model.traits import Kind, Traits

DEFAULT_TIMEOUT = 120.0
DEFAULT_OUTPUT_BYTES = 256_000


@dataclass(frozen=True)
class Limits:
    timeout: float = DEFAULT_TIMEOUT
    memory_bytes: int | None = None
    """Resident memory of the whole process tree. None is half of the machine that runs it."""
    output_bytes: int = DEFAULT_OUTPUT_BYTES


@dataclass(frozen=True)
class CheckCall:
    name: str
    size: int
    device: str
    seed: int
    timed: bool = False
    """Time its operators, in stock and with the fixes, in place of counting errors."""


@dataclass(frozen=True)
class StartupHook:
    """A module of the worker's, whose `start(run)` is called just before the target."""

    module: str
    arguments: tuple[str, ...] = ()
    folder: Path | None = None
    """It may read and write here, in the sandbox too."""


@dataclass(frozen=True)
class Job:
    """One run. Plain data, so that it can be sent to another machine."""

    kind: Kind
    source: str
    path: Path | None = None
    """The file that the source came from."""
    test: str | None = None
    check: CheckCall | None = None
    device: str | None = None
    fixed: bool = False
    seed: int | None = None
    sandbox: bool = False
    full: bool = False
    requirements: tuple[str, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()
    threads: int | None = None
    limits: Limits = Limits()
    traits: Traits = field(default_factory=Traits)
    match: str | None = None
    """A pattern to look for in output that is too long to keep."""
    arguments: tuple[str, ...] = ()
    """A script's or pytest's. A module's begin with its name, and a program's with the program."""
    folder: Path | None = None
    """Where it starts, if not beside its file."""
    files: tuple[Path, ...] = ()
    """More of the user's files and folders, which they named."""
    writable: tuple[Path, ...] = ()
    """Writes there are real."""
    own_packages: tuple[str, ...] = ()
    """Installed, but the user's own code."""
    only_files: tuple[str, ...] = ()
    done_tests: tuple[str, ...] = ()
    """These two narrow a suite."""
    compare: tuple[str, ...] = ()
    shelf: Path | None = None
    """The files that it writes and that match the first are put in the second, under their keys."""
    measures: str = ""
    """`time`, `memory` or `gpu-memory`, if one is wanted."""
    hook: StartupHook | None = None
    own_fix: str = ""
    """The name of the file beside a reproducer that holds its fix."""
    added_fixes: tuple[tuple[str, str], ...] = ()
    """The name of each of the user's entries and the text of its fix, which `fixed` patches in too."""
    python: str = ""
    """The versions of Python that the target asks for."""
    keep: Path | None = None
    keep_as: str = ""
    """What it writes is saved in `keep/<build>/<keep_as>`."""
    patch: Patch | None = None
    reuses_kernels: bool = False
    """It starts with the kernels that torch.compile built in this command's earlier runs of the target."""

    @property
    def script(self) -> Path | None:
        """Its file, with the links on the way to its folder followed."""
        return self.path and self.path.parent.resolve() / self.path.name

    @property
    def start(self) -> Path | None:
        """The real folder that it starts in. Code without a file may have none."""
        return self.folder or (self.path and self.path.parent.resolve())

    @property
    def needs_folder(self) -> bool:
        """It runs a project, any part of which may matter."""
        return self.kind in ("module", "program", "suite") or bool(self.arguments)

    @property
    def is_lone_file(self) -> bool:
        """It may lie anywhere, such as among downloads."""
        return self.path is not None and self.kind != "module"

    @property
    def imports(self) -> str:
        """Source that imports whatever the run does."""
        return f"{self.source}\nimport {Path(self.own_fix).stem}" if self.own_fix else self.source

    def at(self, point: Point) -> "Job":
        """With what the point adds to its build."""
        return replace(
            self,
            full=point.whole,
            requirements=(*self.requirements, *point.requirements),
            variables=point.variables,
            patch=point.patch,
            keep=self.keep and self.keep / point.folder_name,
        )
