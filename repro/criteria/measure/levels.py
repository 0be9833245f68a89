"""Guesses between which builds a noisy measurement jumps. No jump is reported on this guess alone."""

from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate, combinations, pairwise
from statistics import median

Samples = Mapping[int, Sequence[float]]

# A jump is assumed only where it lowers the squared error by more than this many variances of one run.
PENALTY = 7.0
# The median difference between two normal draws, in standard deviations.
_MEDIAN_DIFFERENCE = 0.954


def noise_of(samples: Samples) -> float:
    """Estimates one run's standard deviation from repeats. Medians keep a stray slow run from counting."""
    differences = [abs(a - b) for runs in samples.values() for a, b in combinations(runs[:6], 2)]
    return median(differences) / _MEDIAN_DIFFERENCE if differences else 0.0


def scatter_of(samples: Samples) -> float:
    """Estimates the run-to-run standard deviation from the differences between adjacent builds' first runs.

    Few builds are run twice. Most adjacent builds have the same true value, so they differ only by noise.
    """
    differences = [abs(a[0] - b[0]) for a, b in pairwise(samples.values())]
    return median(differences) / _MEDIAN_DIFFERENCE if differences else 0.0


def stretches(
    samples: Samples, noise: float, least: float, joined: Collection[tuple[int, int]]
) -> list[list[int]]:
    """Splits the builds into consecutive groups with about the same measurement, by least squares.

    `least` is the smallest jump that matters. The pairs of neighbours in `joined` are never separated.
    """
    places = sorted(samples)
    levels = [median(samples[place]) for place in places]
    # All builds really differ a little, so a build's weight is bounded however many runs it has.
    weights = [1 / (noise**2 / len(samples[place]) + (least / 4) ** 2) for place in places]
    weight, total, square = (
        [0.0, *accumulate(w * (level - levels[0]) ** power for w, level in zip(weights, levels, strict=True))]
        for power in range(3)
    )

    def misfit(start: int, end: int) -> float:
        mean = (total[end] - total[start]) / (weight[end] - weight[start])
        return square[end] - square[start] - mean * (total[end] - total[start])

    starts = [0, *(n for n, pair in enumerate(pairwise(places), 1) if pair not in joined)]
    best: list[tuple[float, tuple[int, ...]]] = [(0.0, (0,))]
    for end in range(1, len(places) + 1):
        cost, start = min(
            (best[start][0] + misfit(start, end) + PENALTY, start) for start in starts if start < end
        )
        best.append((cost, (*best[start][1], end)))
    return [places[start:end] for start, end in pairwise(best[-1][1])]


def level_of(samples: Samples, places: Sequence[int]) -> float:
    return median(median(samples[place]) for place in places)
