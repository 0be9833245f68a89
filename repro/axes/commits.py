"""Lists the commits that a bisection searches."""

from collections.abc import Sequence

from repro.axes.axis import Axis
from repro.history.commits import CommitSource
from repro.model.point import Point
from repro.search.bracket import Bracket


def commit_axis(source: CommitSource, suspects: Sequence[str] = ()) -> Axis:
    """Returns the source's commits, ready to bisect. `suspects` are commit hashes, the likeliest first."""
    builds = source.builds()
    places = {build.version: place for place, build in enumerate(builds)}
    return Axis(
        "commit",
        tuple(map(Point, builds)),
        Bracket(len(builds), tuple(places[sha] for sha in suspects if sha in places)),
        source,
        find=lambda ref: Point(source.find(ref)),
        limited=True,
        one_at_a_time=True,
    )
