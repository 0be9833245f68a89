"""Records how a steady script's time varies from one fresh run to the next, for the simulated searches.

Usage: record_noise.py NAME [RUNS]. Name the state that the machine is in, such as idle or busy.
"""

import json
import sys
from pathlib import Path
from statistics import median

from repro.commands.metrics import measured_run
from repro.commands.options import RunOptions
from repro.commands.setup import Setup
from repro.criteria.measure.metric import Metric
from repro.model.point import Point
from repro.progress import Progress
from repro.targets.model import Script

NOISE = Path(__file__).parents[1] / "tests/cases/noise.json"
STEADY = """
import torch
torch.set_num_threads(1)
x = torch.rand(256, 256)
for _ in range(200):
    (x @ x).tanh()
"""


def main(name: str, runs: str = "200") -> None:
    with Setup(RunOptions(), [], Progress()) as setup, setup.runner() as runner:
        point = Point(setup.provider.find("1.8.1"))
        trial = measured_run(runner.job_for(Script("steady", STEADY)), Metric.named("time"))
        seconds = [run.measured or 0 for _ in range(int(runs)) for run in runner.observe(point, trial)]
    recorded = json.loads(NOISE.read_text()) if NOISE.exists() else {}
    recorded[name] = [round(one / median(seconds), 3) for one in seconds]
    NOISE.write_text(json.dumps(recorded) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
