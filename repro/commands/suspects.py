"""`repro suspects` without a range: find the two releases between which to look."""

from dataclasses import dataclass

from repro.builds.provider import Provider
from repro.commands.bisect import BisectPlan, bisect_target
from repro.commands.lab import Lab
from repro.commands.ranges import release_range
from repro.errors import NoAnswerError
from repro.render.spans import sides_of
from repro.targets.model import Target


@dataclass(frozen=True)
class Boundary:
    start: str
    end: str
    error: str = ""


def find_boundary(target: Target, provider: Provider, lab: Lab) -> Boundary:
    """Where the bug last came in, or failing that, where behaviour last changed."""
    searched = release_range(target, provider, None, None)
    result = bisect_target(target, searched.builds, lab, BisectPlan(reported=searched.reported))
    changes = result.changes
    if not changes:
        raise NoAnswerError(f"{result.summary} With no change to explain, give --from and --to yourself.")
    chosen = max(reversed(changes), key=lambda change: change.kind == "introduced")
    lab.progress.notice(result.summary)
    for other in changes:
        if other is not chosen:
            lab.progress.notice(
                f"For the commit that {other.kind} it in {other.after}, "
                f"add --from {other.before} --to {other.after}"
            )
    before, after = sides_of(result, chosen)
    return Boundary(chosen.before, chosen.after, after.error or before.error or "")
