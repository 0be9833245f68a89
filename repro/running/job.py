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
    """The limit on the whole process tree's resident memory. None means half of the machine's memory."""
    output_bytes: int = DEFAULT_OUTPUT_BYTES


@dataclass(frozen=True)
class CheckCall:
    """One call of a check in a documented bug's script, with its size, device and random seed."""

    name: str
    size: int
    device: str
    seed: int
    timed: bool = False
    """Whether to time the operators that have a fix, instead of counting wrong results."""


@dataclass(frozen=True)
class StartupHook:
    """A module in `running/worker/` whose `start(run)` is called just before the target, in its process."""

    module: str
    arguments: tuple[str, ...] = ()
    folder: Path | None = None
    """A folder that the hook may read and write, even in the sandbox."""


@dataclass(frozen=True)
class Job:
    """The description of one run. It is plain data, so that it can be sent to another machine."""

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
    """The command-line arguments. For a module or a program, the first is its name."""
    folder: Path | None = None
    """The run's working folder. None means the folder of `path`."""
    files: tuple[Path, ...] = ()
    """Additional files and folders that the user named for the run."""
    writable: tuple[Path, ...] = ()
    """The paths that the run may really change. Elsewhere its writes go to a private copy."""
    own_packages: tuple[str, ...] = ()
    """Installed packages that count as the user's own code."""
    only_files: tuple[str, ...] = ()
    done_tests: tuple[str, ...] = ()
    """A suite runs only the files in `only_files`, if any are given, and skips `done_tests`."""
    compare: tuple[str, ...] = ()
    shelf: Path | None = None
    """The folder in which written files that match `compare` are stored, named by their contents' hash."""
    measures: str = ""
    """The metric to measure: `time`, `memory`, `gpu-memory`, or empty for none."""
    hook: StartupHook | None = None
    own_fix: str = ""
    """For a documented bug's script: the name of the file next to it that holds its fix."""
    added_fixes: tuple[tuple[str, str], ...] = ()
    """The (name, source of the fix) of each bug that the user documented. `fixed` applies these too."""
    python: str = ""
    """The versions of Python that the target asks for."""
    keep: Path | None = None
    keep_as: str = ""
    """The files that the run writes are saved in `keep/<build>/<keep_as>`."""
    patch: Patch | None = None
    reuses_kernels: bool = False
    """Whether the run gets the kernels that torch.compile built for the target earlier in this command."""

    @property
    def script(self) -> Path | None:
        """`path`, with the symlinks in its parent folders resolved."""
        return self.path and self.path.parent.resolve() / self.path.name

    @property
    def start(self) -> Path | None:
        """The run's working folder, before it is mapped to a private copy. May be None without a `path`."""
        return self.folder or (self.path and self.path.parent.resolve())

    @property
    def needs_folder(self) -> bool:
        """Whether the job may read any file of its folder rather than only those that its source names."""
        return self.kind in ("module", "program", "suite") or bool(self.arguments)

    @property
    def is_lone_file(self) -> bool:
        """Whether the target is a single file, whose folder (such as Downloads) may be unrelated to it."""
        return self.path is not None and self.kind != "module"

    @property
    def imports(self) -> str:
        """The source code to scan for imports: `source`, plus an `import` line for `own_fix` if set."""
        return f"{self.source}\nimport {Path(self.own_fix).stem}" if self.own_fix else self.source

    def at(self, point: Point) -> "Job":
        """Returns the job with `point`'s packages, variables, patch and choice of full or CPU-only wheel."""
        return replace(
            self,
            full=point.whole,
            requirements=(*self.requirements, *point.requirements),
            variables=point.variables,
            patch=point.patch,
            keep=self.keep and self.keep / point.folder_name,
        )
