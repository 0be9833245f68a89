"""Reports what a search has found so far, and how much work is left."""

import time
from collections.abc import Sequence
from math import ceil, log2

from repro.axes.axis import Axis
from repro.commands.bisect.summary import kind_of
from repro.model.findings import Findings
from repro.progress import Progress
from repro.render.text import counted, duration
from repro.search.prior import Known

SLOW_RUN_SECONDS = 30
MOST_CHANGES_SHOWN = 3
ROUNDS_PER_LINE = 10


class SearchProgress:
    def __init__(
        self, axis: Axis, progress: Progress, *, exhaustive: bool, is_guessing: bool = False
    ) -> None:
        self._axis, self._progress, self._exhaustive, self._is_guessing = (
            axis,
            progress,
            exhaustive,
            is_guessing,
        )
        self._reported: set[int] = set()
        self._started = time.monotonic()
        self._so_far = ""
        self._has_warned = False

    def __enter__(self) -> "SearchProgress":
        return self

    def __exit__(self, *_: object) -> None:
        self._progress.status("")

    def update(self, searches: Sequence[Known], one_run: float = 0) -> None:
        """Reports the builds that were judged since the last call, and estimates the time left.

        For a test suite, `searches` has an entry for each group of tests, and `one_run` is the duration of
        one run of the suite, in seconds.
        """
        judgements = searches[0].findings.judgements
        if not (new := [place for place in judgements if place not in self._reported]):
            return
        self._reported.update(new)
        self._so_far = self._what_is_known([known.findings for known in searches])
        left = min(len(self._axis.points) - len(self._reported), max(map(self._points_left, searches)))
        seconds = left * (time.monotonic() - self._started) / len(self._reported)
        ahead = (
            f" About {counted(left, 'more ' + self._axis.noun)} to try, in {duration(seconds)}."
            if left
            else ""
        )
        status = f"So far: {self._so_far}.{ahead}"
        self._progress.status(status)
        for place in new:
            verdict = judgements[place].verdict if len(searches) == 1 and not self._is_guessing else "done"
            self._progress.milestone(
                f"{self._axis.points[place].label}: {verdict}. {status * (place == new[-1])}".rstrip()
            )
        self._warn_if_slow(one_run or judgements[new[0]].example.seconds, seconds)

    def comparison(self, pair: tuple[int, int], number: int, most: int) -> None:
        sides = " against ".join(self._axis.points[side].label for side in pair)
        line = f"Measuring {sides} in turns: round {number} of at most {most}."
        self._progress.status(f"So far: {self._so_far}. {line}")
        if number % ROUNDS_PER_LINE == 1:
            self._progress.milestone(line)

    def _what_is_known(self, searches: Sequence[Findings]) -> str:
        edges = {
            (left, right, kind_of(one.judgements[left], one.judgements[right]))
            for one in searches
            for left, right in one.edges
        }
        labels = [point.label for point in self._axis.points]
        changes = [
            ("may have changed" if self._is_guessing else kind)
            + (
                f" at {labels[right]}"
                if right == left + 1
                else f" somewhere in {labels[left + 1]} to {labels[right]}"
            )
            for left, right, kind in sorted(edges)
        ]
        if changes:
            return "; ".join(changes[:MOST_CHANGES_SHOWN]) + (
                "; and more" if len(changes) > MOST_CHANGES_SHOWN else ""
            )
        return f"no change in {counted(len(self._reported), self._axis.noun)}"

    def _points_left(self, known: Known) -> int:
        if self._exhaustive:
            return len(self._axis.points)
        narrowing = sum(ceil(log2(right - left)) for left, right in known.findings.edges)
        return narrowing + len(list(self._axis.prior.where_to_look(known)))

    def _warn_if_slow(self, one_run: float, seconds_left: float) -> None:
        if one_run >= SLOW_RUN_SECONDS and seconds_left and not self._has_warned:
            self._has_warned = True
            self._progress.notice(
                f"One run takes {duration(one_run)}, so this search may take {duration(seconds_left)} more. "
                "--from and --to cut it most, then --good and --bad. Ctrl-C or --budget gives what is known."
            )
