"""The origins of the rules' examples, recorded so that scripts/check_examples.py can reproduce them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Ran:
    """Code that gives the example on a release.

    It may use `torch`, `nn`, `F`, `np` and `x`, a 2 by 2 tensor of ones.
    """

    release: str
    code: str


@dataclass(frozen=True)
class Quoted:
    """A file of the `torch` package that holds the example, for errors that only some machines raise."""

    release: str
    file: str
