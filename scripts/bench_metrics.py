"""How often a simulated search places a 1.2x step, and how often a steady script names a release.

Usage: bench_metrics.py [SEARCHES [NOISE...]]
"""

import sys
from collections import Counter
from pathlib import Path
from statistics import fmean

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.noise import names_a_release, recorded, step_is_placed


def main(searches: str = "200", *noises: str) -> None:
    for noise in noises or recorded():
        steps = [step_is_placed(1.2, noise, seed) for seed in range(int(searches))]
        steady = [names_a_release(noise, seed) for seed in range(int(searches))]
        for what, outcomes in (("step placed", steps), ("steady names a release", steady)):
            others = Counter(result["status"] for hit, result in outcomes if not hit)
            runs = fmean(result["cost"]["runs"] for _, result in outcomes)
            share = fmean(hit for hit, _ in outcomes)
            print(f"{noise}: {what} in {share:.1%}, {runs:.0f} runs; else {dict(others)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
