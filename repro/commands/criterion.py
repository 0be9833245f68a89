"""From a target and the user's options to what the criteria are given. run, bisect and shrink share it."""

import sys
from typing import TYPE_CHECKING

from repro.commands.declaring import Options
from repro.commands.explaining import Explaining
from repro.commands.options import BisectOptions, Judging, Measuring, Spreading
from repro.criteria.criterion import Criterion
from repro.criteria.failed_test import FailedTest
from repro.criteria.match import Matching
from repro.errors import UsageError
from repro.model.question import Question
from repro.targets.model import Reproducer, Script, Target
from repro.targets.traits import traits_of

if TYPE_CHECKING:
    from repro.criteria.measure.metric import Metric


def given_criterion(target: Target, options: Judging, bad: int | None = None) -> Criterion | None:
    """None leaves it to be inferred from what is seen. `bad` is the place that --bad names."""
    if options.match is None and target.kind == "suite":
        return FailedTest(bad)
    if options.match is None or isinstance(target, Reproducer):
        return None
    return Matching(options.match)


def metric_for(target: Target, options: Measuring) -> "Metric | None":
    """The user's, or else the one that a report speaks of. Raises UsageError."""
    is_told = options.match is not None or getattr(options, "ask", False)
    if options.metric and (is_told or isinstance(target, Reproducer)):
        raise UsageError(
            "--metric says what the bug is, as do --match, --ask and a reproducer's checks. Choose one."
        )
    text = options.metric or (target.metric if isinstance(target, Script) and not is_told else None)
    if text and isinstance(options, Spreading) and options.cluster:
        raise UsageError("A measured run needs a machine to itself, so leave out --cluster.")
    if text == "memory" and sys.platform != "linux":
        raise UsageError("Memory can be measured only on Linux. Print it, and give --metric a pattern.")
    if text is None:
        return None
    from repro.criteria.measure.metric import Metric

    return Metric.named(text)


def criterion_to_expect(script: Script, options: Options) -> str:
    """What will count as the bug, as far as can be said before any run. Empty where nothing is judged."""
    from repro.criteria.measure.criterion import statement_of
    from repro.criteria.reported.choosing import claimed

    if isinstance(options, Explaining):
        return ""
    if isinstance(options, BisectOptions) and options.ask:
        return "looks bad to you"
    if isinstance(options, Measuring) and (metric := metric_for(script, options)):
        return statement_of(metric).text
    given = given_criterion(script, options) if isinstance(options, Judging) else None
    criterion = given or claimed(Question((), traits_of(script), claims=script.claims), {})
    return criterion.describe() if criterion else "fails. The report does not say what else is wrong"
