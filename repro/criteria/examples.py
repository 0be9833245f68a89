"""Where each example message in this package came from, so that scripts/check_examples.py can check it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Ran:
    """Code that prints or raises an example message on the given torch release.

    It may use `torch`, `nn`, `F`, `np` and `x`, a 2 by 2 tensor of ones.
    """

    release: str
    code: str


@dataclass(frozen=True)
class Quoted:
    """A file of a torch release that has an example message, for errors that only some machines raise."""

    release: str
    file: str
