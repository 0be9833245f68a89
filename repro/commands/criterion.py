"""Decides from the target and the options what counts as the bug, or what to measure."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from repro.commands.declaring import Options
from repro.commands.explaining import ExplainOptions
from repro.commands.options import BisectOptions, ClusterOptions, Judging, Measuring
from repro.criteria.criterion import Criterion
from repro.criteria.failed_test import FailedTest
from repro.criteria.match import Matching
from repro.errors import UsageError
from repro.model.claims import Claim, Claims
from repro.model.results import ClaimOutcome
from repro.targets.model import Reproducer, Script, Target

if TYPE_CHECKING:
    from repro.criteria.measure.metric import Metric


def given_criterion(target: Target, options: Judging, bad: int | None = None) -> Criterion | None:
    """Returns what counts as the bug if known in advance: output that fits `--match`, or a failed test.

    None means that it is to be inferred from the runs. `bad` is the index of the build that `--bad` names.
    """
    if options.match is None and target.kind == "suite":
        return FailedTest(bad)
    if options.match is None or isinstance(target, Reproducer):
        return None
    return Matching(options.match)


def metric_for(target: Target, options: Measuring) -> "Metric | None":
    """Returns what to measure, such as time or memory, or None if runs are simply judged good or bad.

    `--metric` decides if it is given. Otherwise a bug report's complaint about time or memory does, unless
    the report has another symptom to try first. Raises UsageError if the options conflict.
    """
    is_stated = options.match is not None or getattr(options, "ask", False) or getattr(options, "compare", ())
    if options.metric and (is_stated or isinstance(target, Reproducer)):
        raise UsageError(
            "--metric says what the bug is, as do --match, --ask, --compare and a reproducer's checks. "
            "Choose one."
        )
    if options.metric:
        return _metric(options.metric, options)
    claim = None if is_stated else MeasuredClaim.of(target)
    return claim.metric(options) if claim and claim.comes_first else None


@dataclass(frozen=True)
class MeasuredClaim:
    """A bug report's complaint about time or memory. Measuring is slow, so other symptoms are tried first."""

    claim: Claim
    among: Claims
    earlier: Sequence[ClaimOutcome] = ()
    """What runs showed of the report's other symptoms, which were tried first."""

    @classmethod
    def of(cls, target: Target) -> "MeasuredClaim | None":
        if (claims := target.claims) is None:
            return None
        measured = (
            one for one in claims.of("time", "memory") if claims.is_from_user(one) or not one.in_passing
        )
        return next((cls(claim, claims) for claim in measured), None)

    @classmethod
    def after(
        cls, outcomes: Sequence[ClaimOutcome] | None, target: Target, options: ClusterOptions
    ) -> "MeasuredClaim | None":
        """Returns the report's complaint about time or memory, if runs showed none of its other symptoms."""
        if not outcomes or options.cluster or any(one.state in ("confirmed", "seen") for one in outcomes):
            return None
        claim = cls.of(target)
        return claim and replace(claim, earlier=outcomes)

    @property
    def comes_first(self) -> bool:
        others = (one for one in self.among.to_check if not one.is_measured)
        return all(one.in_passing and one.kind == "output" for one in others)

    def metric(self, options: Measuring) -> "Metric":
        is_moved = self.claim.metric == "gpu-memory" and getattr(options, "device", None) == "cpu"
        return _metric(self.claim.kind if is_moved else self.claim.metric or self.claim.kind, options)

    def outcomes(self, *, is_seen: bool) -> tuple[ClaimOutcome, ...]:
        states = {one.number: one.state for one in self.earlier}
        states[self.claim.number] = "confirmed" if is_seen else "not seen"
        return tuple(
            ClaimOutcome.of(one, states.get(one.number, "not checked")) for one in self.among.offered
        )


def _metric(text: str, options: Measuring) -> "Metric":
    from repro.criteria.measure.metric import Metric

    if isinstance(options, ClusterOptions) and options.cluster:
        raise UsageError("A measured run needs a machine to itself, so leave out --cluster.")
    if text == "memory" and sys.platform != "linux":
        raise UsageError("Memory can be measured only on Linux. Print it, and give --metric a pattern.")
    return Metric.named(text)


def criterion_to_expect(script: Script, options: Options) -> str:
    """Describes what will count as the bug, before any run. The text is empty if that is not yet known."""
    from repro.criteria.measure.criterion import statement_of

    if isinstance(options, ExplainOptions):
        return ""
    if isinstance(options, BisectOptions) and options.ask:
        return "looks bad to you"
    if isinstance(options, Measuring) and (metric := metric_for(script, options)):
        return statement_of(metric).text
    given = given_criterion(script, options) if isinstance(options, Judging) else None
    if given or (script.claims and script.claims.offered):
        return given.describe() if given else ""
    return "fails. The report does not say what else is wrong"
