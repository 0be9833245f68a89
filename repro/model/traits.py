"""Facts read once from a target's source, so that nothing else has to parse it."""

from dataclasses import dataclass
from typing import Literal

PER_LOOP = r"timeit: (\S+) s per loop"
"""The `--metric` pattern for a report that used `%timeit`. It matches the time that the script prints."""
IN_TIMERS = r"in its timers: (\S+) s"
"""The `--metric` pattern for a report whose script times a part of itself."""

Kind = Literal["script", "module", "program", "pytest", "suite", "list", "check"]
"""How a target is run. `program` is any command. `pytest` gives one outcome, and `suite` one for each test.

For a documented bug's script, `list` returns the names of its checks, and `check` calls one.
"""


@dataclass(frozen=True)
class EarlyExit:
    """A statement at which a script gives up because it lacks GPUs or command-line arguments."""

    first_line: int
    last_line: int
    gpus: int | None
    """The number of GPUs that the script needs. None means that it needs command-line arguments."""
    certain: bool = False
    """True if no run gets past this statement without the GPUs or the arguments."""


@dataclass(frozen=True)
class Traits:
    """Facts about a target that decide how it is run and judged, such as whether it uses `torch.compile`."""

    may_fork: bool = False
    """It is safe to import torch before the target starts, so repeats can be forked after that import."""
    mentions_gpu: bool = False
    compiles: bool = False
    draws_unseeded: bool = False
    """The target uses an unseeded random generator, such as NumPy's. torch's own is checked at run time."""
    times_itself: bool = False
    is_measured: bool = False
    """The target's time or memory is measured, so each run is a fresh process, alone, and never reused."""
    asserts: bool = False
    """The target has assertions or other checks of its own, so what it prints probably matters less."""
    counts_errors: bool = False
    """The target is a documented bug's script. It sets its random seed, and any failed check is the bug."""
    shows_output: bool = False
    """The report says what certain lines print, so runs must record which line printed what."""
    guards: tuple[EarlyExit, ...] = ()
    last_input: tuple[int, ...] = ()
    """The lines of a final `input()`, which only keeps a window open, and of the calls leading to it."""
