"""What a target declares about itself, so that nothing else has to read its source."""

from dataclasses import dataclass
from typing import Literal

PER_LOOP = r"timeit: (\S+) s per loop"
"""The metric of a report that used `%timeit`."""
IN_TIMERS = r"in its timers: (\S+) s"
"""The metric of a report whose script times a part of itself."""

Kind = Literal["script", "module", "program", "pytest", "suite", "list", "check"]
"""How it is run. `pytest` gives one outcome, and `suite` one for each test. `list` names a reproducer's
checks, and `check` calls one."""


@dataclass(frozen=True)
class Guard:
    """A statement at which a script gives up for want of something."""

    first_line: int
    last_line: int
    gpus: int | None
    """How many it wants. None means that it wants command-line arguments."""
    certain: bool = False
    """No run gets past it without them."""


@dataclass(frozen=True)
class Traits:
    may_fork: bool = False
    """torch may be imported ahead of it, which is what makes cheap repeats possible."""
    mentions_gpu: bool = False
    compiles: bool = False
    draws_unseeded: bool = False
    """From a generator other than torch's, which the worker watches for itself."""
    times_itself: bool = False
    is_measured: bool = False
    """A metric is taken of it. So each run is fresh, has the machine to itself, and is never reused."""
    asserts: bool = False
    """It checks something itself, so what it prints is probably not the point."""
    counts_errors: bool = False
    """A reproducer: it seeds itself, and any failure of its checks is the bug."""
    shows_output: bool = False
    """Its author says what some of its lines print, so runs must tell which line printed what."""
    guards: tuple[Guard, ...] = ()
    last_input: tuple[int, ...] = ()
    """The lines of an `input()` that only keeps a window open, and of the calls that lead to it."""
