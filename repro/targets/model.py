"""The things that repro runs: scripts and commands pass or fail, and reproducers count wrong results."""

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
    """The third-party packages that a report imports, such as `scipy`. They are listed, but not installed."""
    reported_error: str = ""
    """The traceback or error message that its reporter pasted."""
    claims: Claims | None = None
    """What the bug is said to be, by the report or by the script's `[tool.repro]` header. Otherwise None."""
    alternatives: "tuple[Script, ...]" = ()
    """The other scripts found in the same report, such as in the comments on a GitHub issue."""
    python: str = ""
    """The `requires-python` of its PEP 723 block."""

    @property
    def kind(self) -> Kind:
        is_tests = self.test or is_test_file(self.source, self.path.name if self.path else "")
        return "pytest" if is_tests else "script"


@dataclass(frozen=True, kw_only=True)
class Command(Script):
    """A command line, or a suite of tests. `source` is empty unless it runs one Python file of the user's."""

    words: tuple[str, ...]
    """The whole command as a person would type it, such as `("python", "train.py")`."""
    runs_as: Kind
    arguments: tuple[str, ...]
    """The arguments for the script or for pytest. For `python -m` or an executable, its name comes first."""
    tests_folder: Path | None = None

    @property
    def kind(self) -> Kind:
        return self.runs_as


@dataclass(frozen=True)
class Covered:
    """The operators and dtypes that a documented bug affects. `repro audit` matches its findings to these."""

    operators: tuple[str, ...]
    """The operators' names without their module or underscores, such as `norm` and `mod`."""
    dtypes: tuple[str, ...] = ()
    """The dtypes that are covered. Empty means all."""
    gives_nan: bool | None = None
    """True covers only wrong results that are NaN, False only the others, and None both."""

    def includes(self, operator: str, dtype: str, *, gives_nan: bool) -> bool:
        return (
            operator.rpartition(".")[2].strip("_") in self.operators
            and dtype in (self.dtypes or [dtype])
            and self.gives_nan in (None, gives_nan)
        )


@dataclass(frozen=True)
class Reproducer:
    """A Python file whose `CHECKS` dict holds functions that count an operator's wrong results.

    Each documented bug has one, and users may write their own.
    """

    name: str
    source: str
    path: Path
    title: str
    size_name: str
    default_size: int
    sizes: tuple[int, ...]
    upstream: tuple[str, ...] = ()
    expected: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """The bad releases, by check and device: {"exact": {"cpu": ">=1.3"}}. A device left out is unknown."""
    requirements: tuple[str, ...] = ()
    fix: Path | None = None
    """The path of the fix.py beside the reproducer, if there is one."""
    covers: Covered | None = None

    kind: ClassVar[Literal["list"]] = "list"
    test: ClassVar[None] = None
    untrusted: ClassVar[bool] = False
    version_hint: ClassVar[None] = None
    claims: ClassVar[None] = None
    python: ClassVar[str] = ""


Target = Script | Reproducer
