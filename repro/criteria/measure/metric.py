"""What is measured, and how a run's value is read."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from math import inf, isfinite, log

from repro.model.observation import Observation
from repro.model.traits import IN_TIMERS, PER_LOOP

_NO_MEMORY = re.compile(r"can't allocate memory|not enough memory|bad_alloc|Unable to allocate|out of memory")
_SPEAKS_OF_TIME = re.compile(
    r"(?i)\b(?:time|took|elapsed|speed|latency|throughput|sec\w*)\b|[\d )/][mun]?s\b"
)


@dataclass(frozen=True)
class Reading:
    value: float
    stopped: bool = False
    """The run hit a time or memory limit, so the true value is worse. Also set for a NaN or an infinity."""


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str = ""
    pattern: str | None = None
    floor: float = 0.0
    """Added to values before their ratio is taken, since smaller values are mostly warm-up overhead."""

    @classmethod
    def named(cls, text: str) -> "Metric":
        known = {
            "time": cls("time", "s", floor=0.02),
            "memory": cls("memory", "MB", floor=20),
            "gpu-memory": cls("gpu-memory", "MB", floor=1),
            PER_LOOP: cls("time", "s", PER_LOOP),
            IN_TIMERS: cls("time", "s", IN_TIMERS, floor=0.001),
        }
        words = re.match(r"[A-Za-z][\w @-]*\w(?!\w)", text)
        return known.get(text) or cls(words[0] if words else "value", pattern=text)

    @property
    def is_cost(self) -> bool:
        """Whether a larger value is worse, as with time and memory."""
        return bool(self.unit)

    @property
    def gauge(self) -> str:
        """What must be measured during a run, such as "time". Empty if the target prints the value itself."""
        return "" if self.pattern else self.name

    def is_timing(self, run: Observation) -> bool:
        lines = (
            line for line in _printed(run).splitlines() if number_pattern(self.pattern or "").search(line)
        )
        return self.is_cost or any(map(_SPEAKS_OF_TIME.search, lines))

    def read(self, run: Observation) -> Reading | None:
        if self.is_cost and self._was_stopped(run):
            return Reading(self._measured(run) or inf, stopped=True)
        if not run.passed or any(test.outcome not in ("passed", "skipped") for test in run.tests):
            return None
        value = self._found(run) if self.pattern else self._measured(run)
        return None if value is None else Reading(value, stopped=not isfinite(value))

    def _was_stopped(self, run: Observation) -> bool:
        is_refused = run.name == "MemoryError" or (
            run.outcome == "exception" and _NO_MEMORY.search(run.message)
        )
        return run.outcome == "memory" or bool(is_refused) or (run.outcome, self.name) == ("timeout", "time")

    def _measured(self, run: Observation) -> float | None:
        return None if run.measured is None else run.measured / (1e6 if self.unit == "MB" else 1)

    def _found(self, run: Observation) -> float | None:
        """Returns the last number that the pattern matches, such as the final loss in a training log.

        If the pattern matches the timings that a report's script prints, returns their sum instead.
        """
        assert self.pattern is not None
        matches = [found for found in number_pattern(self.pattern).finditer(_printed(run)) if found[1]]
        try:
            values = list(map(number_at, matches if self.is_cost else matches[-1:]))
        except ValueError:
            return None
        return sum(values) if values else None


def _printed(run: Observation) -> str:
    return "".join([run.stderr, run.stdout, *(test.stdout for test in run.tests)]) or run.logged


@dataclass(frozen=True)
class Scale:
    """Maps readings to a scale on which equal distances are equally large changes: 0.1 is about 10%."""

    floor: float = 0.0
    size: float | None = None
    """The divisor of a linear scale, for values that are not all positive and so have no logarithm."""
    worst: float = 50.0
    """The scaled value of a run that hit a limit or gave NaN or infinity. It is far above every other."""

    @classmethod
    def of(cls, metric: Metric, readings: Sequence[Reading]) -> "Scale":
        values = [one.value for one in readings if not one.stopped]
        if metric.floor or min(values, default=1) > 0:
            return cls(metric.floor, worst=max(cls.worst, 10 + log(max([1, *values]))))
        return cls(size=max(map(abs, values)) or 1)

    def place(self, reading: Reading) -> float:
        if reading.stopped:
            return self.worst
        return reading.value / self.size if self.size else log(reading.value + self.floor)


_SIGN = r"(?:(?<![\w.])[-+])?"
_UNSIGNED = r"(?:\d+(?:\.\d+)?|(?<![\w.])\.\d+)"
_EXPONENT = r"\.?[eE][-+]?\d+"
_NUMBER = re.compile(rf"{_SIGN}{_UNSIGNED}(?:{_EXPONENT})?")
_UNFORESEEN = rf"{_UNSIGNED}{_EXPONENT}|(?<![^\W_])(?i:nan|inf(?:inity)?)\b"
_THOUSANDS = re.compile(rf"{_SIGN}[1-9]\d{{0,2}}(?:,\d{{3}})+(?!,?\d)(?:\.\d+)?")
# Matches a regex's escapes, character sets and brackets. Group 1 is a bracket that captures.
_SYNTAX = re.compile(r"(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|(\((?!\?)|\(\?P<\w+>)|[()]")


@cache
def number_pattern(pattern: str) -> re.Pattern[str]:
    """Compiles the pattern so that its first group also matches a sign, an exponent, NaN or infinity.

    Otherwise lines with such values would be skipped.
    """
    start, depth = None, 0
    for token in _SYNTAX.finditer(pattern):
        if start is None and not token[1]:
            continue
        start = start or token.end()
        depth += token[0].startswith("(") - (token[0] == ")")
        if not depth:
            group = f"{_SIGN}(?:{_UNFORESEEN}|{pattern[start : token.start()]})"
            with suppress(re.error):  # A comment in the pattern may hold a bracket.
                return re.compile(pattern[:start] + group + pattern[token.start() :], re.MULTILINE)
            break
    return re.compile(pattern, re.MULTILINE)


def number_at(found: re.Match[str]) -> float:
    """Returns the complete number that the first group overlaps. Raises ValueError if there is none."""
    text, (start, end) = found.string, found.span(1)
    for number in _NUMBER.finditer(text, text.rfind("\n", 0, start) + 1):
        if number.start() >= end:
            break
        if number.end() > start:
            # If the pattern continues after the group, a comma may separate columns and not thousands.
            grouped = found.end() == end and _THOUSANDS.match(text, number.start())
            start, end = min(start, number.start()), max(end, (grouped or number).end())
    return float(text[start:end].replace(",", "").rstrip("."))
