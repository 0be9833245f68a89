"""A new kind of bug is a criterion, and a new thing to search is an axis. Neither touches the search."""

from dataclasses import dataclass

from support.sessions import BUILD, OneBuild, environment_with
from support.simulation import RELEASES, SimulatedSource, Simulator, history, prints

from repro.axes.axis import Axis
from repro.axes.releases import release_axis
from repro.commands.bisect.script import search_script
from repro.commands.options import BisectOptions
from repro.criteria.criterion import Criterion
from repro.model.point import Build, Point
from repro.progress import Progress
from repro.running.executor import LocalExecutor
from repro.running.runner import Runner
from repro.search.bracket import Bracket
from repro.targets.model import Script


@dataclass(frozen=True)
class PrintsOver(Criterion):
    limit: float

    kind = "toy"

    def describe(self):
        return f"prints a number over {self.limit}"

    def shows(self, run):
        return run.passed and float(run.stdout) > self.limit


def test_a_toy_criterion_is_searched_for_over_the_releases():
    world = history(("1.0.0", prints(1)), ("1.6.0", prints(2)), ("2.1.1", prints(9)), ("2.4.0", prints(3)))
    source = SimulatedSource([Build(version, version, "pypi", version) for version in RELEASES])
    with Runner(Simulator(world, source, seed=0)) as runner:
        result = search_script(
            Script("toy.py", ""), release_axis(source), runner, BisectOptions(), PrintsOver(5)
        )

    assert [(change.kind, change.after) for change in result.changes] == [
        ("introduced", "2.1.1"),
        ("fixed", "2.4.0"),
    ]
    assert result.to_json()["criterion"] == {"kind": "toy", "text": "prints a number over 5"}


def test_a_toy_axis_is_searched_in_real_processes(tmp_path):
    source = OneBuild(environment_with(tmp_path))
    points = tuple(Point(BUILD, variables=(("WIDTH", str(width)),)) for width in range(1, 17))
    axis = Axis("width", points, Bracket(len(points)), source, find=None)
    script = Script("toy.py", "import os, torch\nprint(int(os.environ['WIDTH']) ** 2)")
    with Runner(LocalExecutor(source, Progress())) as runner:
        result = search_script(script, axis, runner, BisectOptions(runs=2), PrintsOver(100))

    assert result.summary == (
        "Present in the newest width (2.0.0 with WIDTH=16): "
        "introduced between 2.0.0 with WIDTH=10 and 2.0.0 with WIDTH=11."
    )
    assert len(result.builds) <= 6
