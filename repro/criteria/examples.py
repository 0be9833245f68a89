"""Where the example of a rule came from, told so that scripts/check_examples.py can get it again."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Ran:
    """One line, run on a release. It may use `torch`, `nn`, `F`, `np` and `x`, a 2 by 2 tensor of ones."""

    release: str
    code: str


@dataclass(frozen=True)
class Quoted:
    """Wording in a file of the `torch` package, for what only some machines or builds would raise."""

    release: str
    file: str
