"""The rows of `repro run --metric`."""

import pytest
from support.sessions import BUILD

from repro.commands.options import RunOptions
from repro.commands.run.measuring import Study, _paired, _row
from repro.criteria.measure.metric import Metric
from repro.model.observation import Observation
from repro.model.point import Point
from repro.targets.model import Script


@pytest.mark.parametrize(
    ("seconds", "verdict"),
    [((1.01, 1, 1.01, 1), "good"), ((3, 3.01, 3, 3.01), "bad"), ((0.9, 4, 0.8, 5), "untestable")],
)
def test_a_build_is_good_only_if_noise_hides_no_slowdown(seconds, verdict):
    history = {
        place: [Observation("passed", measured=one) for one in times]
        for place, times in enumerate([(1, 1.01, 1, 1), seconds])
    }
    study = _paired(Study(Metric.named("time"), history, {}, 4, True, None, None))
    assert _row(Script("slow.py", ""), study, [Point(BUILD)] * 2, 1, RunOptions()).verdict == verdict
