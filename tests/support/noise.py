"""Simulated searches for a slowdown, under noise that was recorded on a real machine."""

import json
import random
from functools import cache
from itertools import cycle, islice

from repro.model.observation import Observation

from .simulation import CASES, RELEASES, bisect, changes


@cache
def recorded():
    return json.loads((CASES / "noise.json").read_text())


def timed(seconds, noise=None, seed=0, **options):
    """`seconds(place)` is the true time. The noise is replayed in order, so its slow spells stay whole."""
    mild = random.Random(0)
    series = recorded()[noise] if noise else [mild.lognormvariate(0, 0.03) for _ in range(200)]
    factors = islice(cycle(series), random.Random(seed).randrange(len(series)), None)

    def world(version, job, chance):
        taken = seconds(RELEASES.index(version))
        if isinstance(taken, Observation):
            return taken
        taken *= next(factors)
        limit = job.limits.timeout
        if taken > limit:
            return Observation("timeout", message="still running", measured=limit, seconds=limit)
        return Observation("passed", measured=taken, seconds=taken)

    return bisect(world, "work()", metric="time", **options)


def step_is_placed(ratio, noise, seed):
    place = random.Random(f"step {seed}").randrange(1, len(RELEASES))
    result = timed(lambda at: ratio if at >= place else 1, noise, seed)
    return changes(result) == [("introduced", RELEASES[place - 1], RELEASES[place])], result


def names_a_release(noise, seed):
    result = timed(lambda at: 1, noise, seed)
    return bool(result["changes"]), result
