"""Finds where a measurement seems to jump between builds, and whether further runs confirm each jump."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from math import ceil, log, sqrt
from statistics import median

from repro.criteria.measure.levels import PENALTY, Samples, level_of, noise_of, scatter_of, stretches
from repro.criteria.measure.metric import Metric, Reading, Scale
from repro.criteria.measure.paired import MOST_ROUNDS, SHOWN, PairedComparison
from repro.model.observation import History, Observation

Pair = tuple[int, int]
Rounds = Mapping[Pair, Sequence[tuple[Observation, Observation]]]

# The smallest changes that are followed. Builds differ by a few percent in speed for no reason worth a look.
LEAST_OF_A_COST = log(1.1)
LEAST_OF_A_NOISY_VALUE = log(1.01)
LEAST_OF_AN_EXACT_VALUE = 1e-4
LARGE = log(5)
# Beside a large jump, only changes of this share of it are followed, but a doubling always is.
SHARE_OF_A_LARGE_ONE, ALWAYS_FOLLOWED = 0.15, log(2)
RUNS_TO_KNOW_THE_NOISE = 4
NEIGHBOURS_TO_KNOW_THE_NOISE = 12
RUNS_TO_BELIEVE_A_LEVEL = 3
ROUNDS_FOR_ANY_PAIR = 6
# Enough runs are made to find a jump of this many times the smallest change that is followed.
SOUGHT = 1.8
# How large a jump must be, in standard deviations, to be suspected and to be confirmed. Each is the test's
# threshold, plus 1.65 so that such a jump passes the test 19 times in 20.
_TO_STAND_OUT = sqrt(PENALTY) + 1.65
_TO_PROVE_A_STEP = 3.5 + 1.65


@dataclass(frozen=True)
class Study:
    """The measurements of all builds so far, and the jumps ("steps") that they show between neighbours."""

    metric: Metric
    history: History
    rounds: Rounds = field(default_factory=dict)
    """For each pair of builds, the runs made in turns to compare them. A round is one run of each."""
    most_rounds: int = MOST_ROUNDS
    every_step: bool = False
    rtol: float | None = None
    atol: float | None = None

    @cached_property
    def readings(self) -> dict[int, list[Reading]]:
        read = {
            place: list(filter(None, map(self.metric.read, runs))) for place, runs in self.history.items()
        }
        return {place: read[place] for place in sorted(read) if read[place]}

    @cached_property
    def scale(self) -> Scale:
        return Scale.of(self.metric, [one for readings in self.readings.values() for one in readings])

    @cached_property
    def samples(self) -> Samples:
        return {place: list(map(self.scale.place, readings)) for place, readings in self.readings.items()}

    @cached_property
    def noise(self) -> float:
        return noise_of({place: runs for place, runs in self.samples.items() if not self.was_stopped(place)})

    @cached_property
    def span(self) -> float:
        levels = [median(runs) for runs in self.samples.values()]
        return max(levels, default=0) - min(levels, default=0)

    @cached_property
    def least(self) -> float:
        """The smallest change that is worth following, where 0.1 is about 10%."""
        if self.rtol is not None or self.atol is not None:
            return max(self._tolerance, LEAST_OF_AN_EXACT_VALUE / 100)
        if (
            any(self.metric.is_timing(self.history[place][0]) for place in self.readings)
            or self.metric.is_cost
        ):
            if self.has_large_step and not self.every_step:
                return min(SHARE_OF_A_LARGE_ONE * self.span, ALWAYS_FOLLOWED)
            return LEAST_OF_A_COST
        least = LEAST_OF_A_NOISY_VALUE if self.noise > LEAST_OF_AN_EXACT_VALUE else LEAST_OF_AN_EXACT_VALUE
        return least if self.every_step else max(least, min(self.span, 1) / 10)

    @property
    def has_large_step(self) -> bool:
        return self.span >= LARGE

    @cached_property
    def stretches(self) -> list[list[int]]:
        level = {pair for pair in self.rounds if self.comparison(pair).is_level}
        return stretches(self.samples, self._scatter, self.least, level) if self.samples else []

    @cached_property
    def suspects(self) -> list[Pair]:
        """The pairs of neighbouring builds with a suspected or confirmed jump between them.

        A jump is checked by running its two builds alternately. If that finds none, the pair is dropped.
        """
        found = [
            (before[-1], after[0])
            for before, after in pairwise(self.stretches)
            if abs(level_of(self.samples, after) - level_of(self.samples, before)) >= 0.75 * self.least
        ]
        neighbours = set(pairwise(self.samples))
        won = [pair for pair in self.rounds if pair in neighbours and self.comparison(pair).differs]
        return sorted(
            pair
            for pair in {*found, *won}
            if self.comparison(pair).differs or not self.comparison(pair).is_over
        )

    @cached_property
    def between_suspects(self) -> list[list[int]]:
        starts = {after for _, after in self.suspects}
        parts: list[list[int]] = []
        for place in self.samples:
            parts += [[]] if place in starts or not parts else []
            parts[-1].append(place)
        return parts

    @property
    def drifts(self) -> Iterator[Pair]:
        """Yields the first and last build of each range whose measurement rises or falls without a jump."""
        for part in (part for part in self.between_suspects if len(part) > 2):
            ends = max(1, len(part) // 4)
            change = level_of(self.samples, part[-ends:]) - level_of(self.samples, part[:ends])
            if abs(change) >= 1.5 * self.least:
                yield part[0], part[-1]

    @property
    def unsure(self) -> list[int]:
        """The builds to run again because their few measurements may be noise.

        A repeat is cheaper than installing more builds to locate a jump that is not there.
        """
        if self.samples and max(map(len, self.samples.values())) < RUNS_TO_KNOW_THE_NOISE:
            return sorted(self.samples, key=lambda place: median(self.samples[place]))[:1]
        return [
            place for part in self.stretches for place in self._outliers(part) if not self.was_stopped(place)
        ]

    @property
    def too_few_runs(self) -> list[int]:
        """The oldest and the newest measured build, if they need more runs.

        A jump just before the newest build shows only in that build's runs, and likewise at the oldest. A
        jump in the middle shows in many builds, so each of those needs fewer runs.
        """
        if self.has_large_step or not self.samples:
            return []
        wanted = min(self.most_rounds, ceil((_TO_STAND_OUT * self._scatter / (SOUGHT * self.least)) ** 2))
        ends = (min(self.samples), max(self.samples))
        return sorted({end for end in ends if len(self.history[end]) < wanted})

    @property
    def resolution(self) -> float:
        """The smallest lasting jump that these runs would have found, 19 times in 20."""
        fewest = min(len(self.samples[end]) for end in (min(self.samples), max(self.samples)))
        in_a_comparison = _TO_PROVE_A_STEP * self.noise * sqrt(2 / self.most_rounds)
        return max(SOUGHT * self.least, _TO_STAND_OUT * self._scatter / sqrt(fewest), in_a_comparison)

    def may_hide_a_step(self, drift: Pair) -> bool:
        """Whether the change between two distant builds could be one jump that is too small to locate."""
        comparison = self.comparison(drift)
        return abs(comparison.estimate) - comparison.margin(SHOWN) < self.resolution

    def _outliers(self, part: Sequence[int]) -> Sequence[int]:
        if sum(len(self.samples[place]) for place in part) < RUNS_TO_BELIEVE_A_LEVEL:
            return part[:1]
        level, far = level_of(self.samples, part), max(1.5 * self.least, 2.5 * self._scatter)
        thin = (place for place in part if len(self.samples[place]) < RUNS_TO_BELIEVE_A_LEVEL)
        return [place for place in thin if abs(median(self.samples[place]) - level) > far]

    @cached_property
    def _scatter(self) -> float:
        """The standard deviation of one run, estimated from neighbouring builds once there are enough.

        A few repeats can agree by luck. But a number that never varies between repeats has no noise at all.
        """
        if not self.noise or len(self.samples) < NEIGHBOURS_TO_KNOW_THE_NOISE:
            return self.noise
        return scatter_of(self.samples)

    def comparison(self, pair: Pair) -> PairedComparison:
        rounds = self.rounds.get(pair, ())
        # Each round with a stopped run may take the whole time limit, so such pairs get only two.
        return self.comparison_of(rounds, 2 if any(map(self.was_stopped, pair)) else self._rounds_for(pair))

    def _rounds_for(self, pair: Pair) -> int:
        """Returns the most rounds that this pair of builds may get. A round is one run of each.

        Nearly all releases differ a little, so all pairs share one budget of rounds, with a minimum for each.
        """
        left = max(0, self.most_rounds - sum(map(len, self.rounds.values())))
        had = len(self.rounds.get(pair, ()))
        return min(self.most_rounds, max(had + left, ROUNDS_FOR_ANY_PAIR))

    def guessed_size(self, pair: Pair) -> float:
        return abs(median(self.samples[pair[1]]) - median(self.samples[pair[0]]))

    def comparison_of(
        self, rounds: Sequence[tuple[Observation, Observation]], most: int | None = None
    ) -> PairedComparison:
        read = ((self.metric.read(a), self.metric.read(b)) for a, b in rounds)
        differences = [self.scale.place(b) - self.scale.place(a) for a, b in read if a and b]
        failed = len(rounds) - len(differences)
        return PairedComparison(differences, self.noise, self.least, (most or self.most_rounds) - failed)

    def was_stopped(self, place: int) -> bool:
        return all(one.stopped for one in self.readings[place])

    @property
    def _tolerance(self) -> float:
        values = [
            abs(one.value) for readings in self.readings.values() for one in readings if not one.stopped
        ]
        typical = self.scale.size or median(values or [1])
        return log(1 + (self.rtol or 0) + (self.atol or 0) / (typical or 1))
