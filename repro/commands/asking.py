"""From a target and the user's options to what the criteria are given. run, bisect and shrink share it."""

from repro.commands.options import Judging
from repro.criteria.criterion import Criterion
from repro.criteria.match import Matching
from repro.targets.model import Reproducer, Target


def given_criterion(target: Target, options: Judging) -> Criterion | None:
    """None leaves it to be inferred from what is seen."""
    if options.match is None or isinstance(target, Reproducer):
        return None
    return Matching(options.match)
