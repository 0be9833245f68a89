"""What a target declares about itself, so that nothing else has to read its source."""

from dataclasses import dataclass
from typing import Literal

PER_LOOP = r"timeit: (\S+) s per loop"
"""The metric of a report that used `%timeit`."""
IN_TIMERS = r"in its timers: (\S+) s"
"""The metric of a report whose script times a part of itself."""

Kind = Literal["script", "module", "program", "pytest", "suite", "list", "check"]
"""How a target is run. `pytest` gives one outcome, and `suite` one for each test. `list` names a reproducer's
checks, and `check` calls one."""


@dataclass(frozen=True)
class Guard:
    """A statement at which a script gives up because it lacks GPUs or command-line arguments."""

    first_line: int
    last_line: int
    gpus: int | None
    """The number of GPUs that the script needs. None means that it needs command-line arguments."""
    certain: bool = False
    """True if no run gets past this statement without the GPUs or the arguments."""


@dataclass(frozen=True)
class Traits:
    may_fork: bool = False
    """torch may be imported before the target starts, so repeats can be cheap forks."""
    mentions_gpu: bool = False
    compiles: bool = False
    draws_unseeded: bool = False
    """The target draws from an unseeded generator other than torch's. The worker watches torch's itself."""
    times_itself: bool = False
    is_measured: bool = False
    """A metric is taken of the target, so each run is fresh, runs alone, and is never reused."""
    asserts: bool = False
    """The target has checks of its own, so what it prints is probably not the point."""
    counts_errors: bool = False
    """The target is a reproducer: it seeds itself, and any failure of its checks is the bug."""
    shows_output: bool = False
    """The author says what some lines print, so runs must record which line printed what."""
    guards: tuple[Guard, ...] = ()
    last_input: tuple[int, ...] = ()
    """The lines of an `input()` that only keeps a window open, and of the calls that lead to it."""
