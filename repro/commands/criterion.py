"""From a target and the user's options to what the criteria are given. run, bisect and shrink share it."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from repro.commands.declaring import Options
from repro.commands.explaining import Explaining
from repro.commands.options import BisectOptions, Judging, Measuring, Spreading
from repro.criteria.criterion import Criterion
from repro.criteria.failed_test import FailedTest
from repro.criteria.match import Matching
from repro.errors import UsageError
from repro.model.claims import Claim
from repro.model.results import ClaimOutcome
from repro.targets.model import Reproducer, Script, Target

if TYPE_CHECKING:
    from repro.criteria.measure.metric import Metric


def given_criterion(target: Target, options: Judging, bad: int | None = None) -> Criterion | None:
    """None leaves it to be inferred from what is seen. `bad` is the place that --bad names."""
    if options.match is None and target.kind == "suite":
        return FailedTest(bad)
    if options.match is None or isinstance(target, Reproducer):
        return None
    return Matching(options.match)


def metric_for(target: Target, options: Measuring, *, as_last_resort: bool = False) -> "Metric | None":
    """The user's, or else the one that a report speaks of. Raises UsageError.

    Measuring is slow, so a report's other claims come first, and its metric only `as_last_resort`.
    """
    is_told = options.match is not None or getattr(options, "ask", False)
    if options.metric and (is_told or isinstance(target, Reproducer)):
        raise UsageError(
            "--metric says what the bug is, as do --match, --ask and a reproducer's checks. Choose one."
        )
    claim = None if is_told else measured_claim(target, as_last_resort=as_last_resort)
    text = options.metric or (claim and (claim.metric or claim.kind))
    if text and isinstance(options, Spreading) and options.cluster:
        raise UsageError("A measured run needs a machine to itself, so leave out --cluster.")
    if text == "memory" and sys.platform != "linux":
        raise UsageError("Memory can be measured only on Linux. Print it, and give --metric a pattern.")
    if not text:
        return None
    from repro.criteria.measure.metric import Metric

    return Metric.named(text)


def measured_claim(target: Target, *, as_last_resort: bool) -> Claim | None:
    claims = target.claims
    if claims is None:
        return None
    measured = [one for one in claims.of("time", "memory") if claims.stands(one) or not one.in_passing]
    if not measured or as_last_resort:
        return next(iter(measured), None)
    others = [one for one in claims.in_play if not one.is_measured]
    is_worth_a_search = any(not one.in_passing or one.kind != "output" for one in others)
    return None if is_worth_a_search else measured[0]


def with_measured_claim(
    target: Target, earlier: Sequence[ClaimOutcome] | None, *, is_seen: bool
) -> tuple[ClaimOutcome, ...] | None:
    """What became of each claim, once the target has been measured. `earlier` is from before that."""
    measured = measured_claim(target, as_last_resort=True)
    if target.claims is None or measured is None:
        return None
    states = {one.number: one.state for one in earlier or ()}
    states[measured.number] = "confirmed" if is_seen else "not seen"
    return tuple(ClaimOutcome.of(one, states.get(one.number, "not checked")) for one in target.claims.offered)


def criterion_to_expect(script: Script, options: Options) -> str:
    """What will count as the bug, as far as can be said before any run. Empty where that is open."""
    from repro.criteria.measure.criterion import statement_of

    if isinstance(options, Explaining):
        return ""
    if isinstance(options, BisectOptions) and options.ask:
        return "looks bad to you"
    if isinstance(options, Measuring) and (metric := metric_for(script, options)):
        return statement_of(metric).text
    given = given_criterion(script, options) if isinstance(options, Judging) else None
    if given or (script.claims and script.claims.offered):
        return given.describe() if given else ""
    return "fails. The report does not say what else is wrong"
