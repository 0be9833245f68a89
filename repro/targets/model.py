"""The kinds of target: a script or command that passes or fails, and a reproducer that counts errors."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal

from repro.model.claims import Claims
from repro.model.traits import Kind
from repro.targets.tests import is_test_file


@dataclass(frozen=True)
class Script:
    """A user's file, one pytest test in it, or the code taken from a bug report."""

    name: str
    source: str
    """The code exactly as it runs: decoded, with plain newlines."""
    path: Path | None = None
    """The absolute path of the Python file. Code from a report has none."""
    test: str | None = None
    """What follows the first `::` of a pytest id."""
    requirements: tuple[str, ...] = ()
    """The dependencies in the script's PEP 723 block, without torch."""
    untrusted: bool = False
    """A stranger wrote the script, so it runs only with consent, and in the sandbox."""
    version_hint: str | None = None
    """The release that its reporter used."""
    edits: tuple[str, ...] = ()
    """One line for each change that was made to the author's text."""
    packages: tuple[str, ...] = ()
    """What a report imports besides torch, NumPy and the standard library. Named, never installed."""
    reported_error: str = ""
    """The traceback or error message that its reporter pasted."""
    claims: Claims | None = None
    """What its report or its case says goes wrong. An ordinary script has none."""
    alternatives: "tuple[Script, ...]" = ()
    """The other scripts found in the report's thread."""
    python: str = ""
    """The `requires-python` of its PEP 723 block."""

    @property
    def kind(self) -> Kind:
        is_tests = self.test or is_test_file(self.source, self.path.name if self.path else "")
        return "pytest" if is_tests else "script"


@dataclass(frozen=True, kw_only=True)
class Command(Script):
    """A command line, or a suite of tests. It has a source only if it starts in a file of the user's."""

    words: tuple[str, ...]
    """What a person would type in the build."""
    runs_as: Kind
    arguments: tuple[str, ...]
    """The arguments of the script or of pytest. For a module or a program, its name comes first."""
    tests_folder: Path | None = None

    @property
    def kind(self) -> Kind:
        return self.runs_as


@dataclass(frozen=True)
class Covered:
    """Which of an audit's findings are an entry's bug."""

    operators: tuple[str, ...]
    """The operators' names without their module or underscores, such as `norm` and `mod`."""
    dtypes: tuple[str, ...] = ()
    """The dtypes that are covered. Empty means all."""
    gives_nan: bool | None = None
    """Whether the finding's result must be NaN, or must not. None allows both."""

    def includes(self, operator: str, dtype: str, *, gives_nan: bool) -> bool:
        return (
            operator.rpartition(".")[2].strip("_") in self.operators
            and dtype in (self.dtypes or [dtype])
            and self.gives_nan in (None, gives_nan)
        )


@dataclass(frozen=True)
class Reproducer:
    """A module with `CHECKS`: a catalogue entry, or a user's file written like one."""

    name: str
    source: str
    path: Path
    title: str
    size_name: str
    default_size: int
    sizes: tuple[int, ...]
    upstream: tuple[str, ...] = ()
    expected: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """The releases in which the bug shows, by check and then device. A device left out has no expectation."""
    requirements: tuple[str, ...] = ()
    fix: Path | None = None
    """The path of the entry's fix.py, if it has one."""
    covers: Covered | None = None

    kind: ClassVar[Literal["list"]] = "list"
    test: ClassVar[None] = None
    untrusted: ClassVar[bool] = False
    version_hint: ClassVar[None] = None
    claims: ClassVar[None] = None
    python: ClassVar[str] = ""


Target = Script | Reproducer
