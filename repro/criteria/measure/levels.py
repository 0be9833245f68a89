"""Where a series of noisy samples seems to step. It is a guess, and names nothing by itself."""

from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate, combinations, pairwise
from statistics import median

Samples = Mapping[int, Sequence[float]]

# In variances of one run. A step is drawn where it explains more than this.
PENALTY = 7.0
# Two normal draws differ by this many deviations, half of the time.
_MEDIAN_DIFFERENCE = 0.954


def noise_of(samples: Samples) -> float:
    """The deviation of one run, by medians, so that a stray slow run does not count."""
    differences = [abs(a - b) for runs in samples.values() for a, b in combinations(runs[:6], 2)]
    return median(differences) / _MEDIAN_DIFFERENCE if differences else 0.0


def scatter_of(samples: Samples) -> float:
    """The same from the first runs of neighbours, of which there are far more. Most have no step between."""
    differences = [abs(a[0] - b[0]) for a, b in pairwise(samples.values())]
    return median(differences) / _MEDIAN_DIFFERENCE if differences else 0.0


def stretches(
    samples: Samples, noise: float, least: float, joined: Collection[tuple[int, int]]
) -> list[list[int]]:
    """The places, cut into level runs of them by least squares.

    `least` is the smallest step that matters, and no cut falls between the pairs in `joined`.
    """
    places = sorted(samples)
    levels = [median(samples[place]) for place in places]
    # Points differ a little for real, so no number of runs makes one of them count without limit.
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
