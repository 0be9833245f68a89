"""From a target and the user's options to what the criteria are given. run, bisect and shrink share it."""

from repro.commands.declaring import Options
from repro.commands.metrics import metric_for
from repro.commands.options import BisectOptions, Judging, Measuring
from repro.criteria.criterion import Criterion
from repro.criteria.failed_test import FailedTest
from repro.criteria.match import Matching
from repro.criteria.measure.criterion import statement_of
from repro.model.question import Question
from repro.targets.model import Reproducer, Script, Target
from repro.targets.traits import traits_of


def given_criterion(target: Target, options: Judging, bad: int | None = None) -> Criterion | None:
    """None leaves it to be inferred from what is seen. `bad` is the place that --bad names."""
    if options.match is None and target.kind == "suite":
        return FailedTest(bad)
    if options.match is None or isinstance(target, Reproducer):
        return None
    return Matching(options.match)


def criterion_to_expect(script: Script, options: Options) -> str:
    """What will count as the bug, as far as that can be said before anything has run."""
    from repro.criteria.reported.choosing import claimed

    if isinstance(options, BisectOptions) and options.ask:
        return "looks bad to you"
    if isinstance(options, Measuring) and (metric := metric_for(script, options)):
        return statement_of(metric).text
    given = given_criterion(script, options) if isinstance(options, Judging) else None
    criterion = given or claimed(Question((), traits_of(script), claims=script.claims), {})
    return criterion.describe() if criterion else "fails. The report does not say what else is wrong"
