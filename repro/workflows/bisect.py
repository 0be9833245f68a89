"""`repro bisect`: ask the search what to run, run it, and stop when it has no more questions."""

import ast
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial

from repro.bisection.answer import changes_in, confidence_in, status_of, timeline_of
from repro.bisection.explain import Explanation, detail_of
from repro.bisection.question import Evidence, Question, number_series
from repro.bisection.repeats import Probe
from repro.bisection.search import Step, next_step
from repro.bisection.verdicts import Assessment, assess, judge
from repro.builds.model import Build
from repro.errors import NoAnswerError, UsageError
from repro.execution.job import Job
from repro.execution.neighbours import local_sources
from repro.execution.session import CancelledError
from repro.observation import Observation
from repro.results import SCHEMA, BisectResult, Problem, TestedBuild
from repro.targets.model import Reproducer, Target
from repro.workflows.documents import build_fields, error_text, problem
from repro.workflows.journal import Journal, fingerprint
from repro.workflows.lab import Lab
from repro.workflows.probing import carry_out
from repro.workflows.trials import ReproducerTrial

# After this many failed installs in a row the network is taken to be down, and only cached builds are used.
INSTALL_FAILURES_IN_A_ROW = 3


@dataclass(frozen=True)
class BisectPlan:
    good: Build | None = None
    bad: Build | None = None
    reported: Build | None = None
    suspects: tuple[Build, ...] = ()
    match: str | None = None
    runs: int | None = None
    exhaustive: bool = False
    confirm_full: bool = False
    limited: bool = False
    """The range stops short of the newest build."""


def bisect_target(
    target: Target, builds: Sequence[Build], lab: Lab, plan: BisectPlan, journal: Journal | None = None
) -> BisectResult:
    """`builds` are oldest first."""
    bisection = _Bisection(target, builds, lab, plan, journal or Journal())
    with lab.progress.task("Searching"):
        seen = bisection.search()
        disagreeing = bisection.disagreeing_whole_wheels(seen) if plan.confirm_full else None
    result = bisection.result(seen)
    if disagreeing is not None and result["changes"]:
        _add_confirmation(result, disagreeing)
    return result


def question_for(target: Target, builds: Sequence[Build], plan: BisectPlan) -> Question:
    def place(build: Build | None, flag: str) -> int | None:
        if build and build not in builds:
            searched = f"{builds[0].label} to {builds[-1].label}"
            raise UsageError(
                f"{flag} {build.label} is outside the range searched, {searched}. Widen --from or --to."
            )
        return builds.index(build) if build else None

    if plan.good and plan.good == plan.bad:
        raise UsageError(
            f"--good and --bad are both {plan.good.label}. Name two different builds, or just one."
        )
    if plan.match is not None and isinstance(target, Reproducer):
        raise UsageError(
            "--match is for scripts, as a reproducer's checks say what the bug is. Leave it out."
        )
    releases = builds[0].source not in ("installed", "commit")
    return Question(
        series=number_series([build.version if releases else "" for build in builds]),
        good=place(plan.good, "--good"),
        bad=place(plan.bad, "--bad"),
        reported=builds.index(plan.reported) if plan.reported in builds and plan.reported else None,
        match=plan.match,
        runs=plan.runs,
        exhaustive=plan.exhaustive,
        asserts=isinstance(target, Reproducer) or bool(target.test) or _asserts(target.source),
        counts_errors=isinstance(target, Reproducer),
        commits=builds[0].source == "commit",
        suspects=tuple(builds.index(suspect) for suspect in plan.suspects if suspect in builds),
    )


class _Bisection:
    def __init__(
        self, target: Target, builds: Sequence[Build], lab: Lab, plan: BisectPlan, journal: Journal
    ) -> None:
        self.target, self.builds, self.lab, self.plan, self.journal = target, builds, lab, plan, journal
        self.question = question_for(target, builds, plan)
        self.job = lab.job_for(target)
        self.key = fingerprint(
            asdict(self.job), local_sources(self.job), getattr(target, "default_size", None)
        )
        self.width = 1 if self.question.commits else lab.width_for([target])
        self.history = {index: journal.past(build, self.key) for index, build in enumerate(builds)}
        self.unavailable: set[int] = set()
        self.problems: list[Problem] = []
        self.prefetched: set[int] = set()
        self.failures_in_a_row = 0
        self.new_runs: list[Observation] = []
        self.started, self.spent_before = time.monotonic(), lab.executor.spent()

    def search(self) -> Assessment:
        announced = None
        while True:
            evidence = Evidence(
                {index: runs for index, runs in self.history.items() if runs}, self.unavailable
            )
            seen = assess(self.question, evidence)
            costs = [self.lab.executor.install_cost(build) for build in self.builds]
            expected = [0 if index in self.prefetched else cost for index, cost in enumerate(costs)]
            step = next_step(seen, evidence, expected.__getitem__, self.width)
            if not step:
                return seen
            if not announced and (announced := self._newest_so_far(seen)):
                self.lab.progress.notice(announced)
            self._prefetch(step, costs)
            self.lab.in_parallel((partial(self._probe, probe, costs) for probe in step.probes), self.width)

    def disagreeing_whole_wheels(self, seen: Assessment) -> list[str]:
        """Repeat each side of each boundary that ran slim."""
        disagreeing = []
        for index in sorted({side for edge in seen.edges() for side in edge}):
            slim, build = seen.judgements[index], self.builds[index]
            if slim.example.runtime.slim:
                runs = 5 * len(slim.runs) if slim.verdict == "bad" else len(slim.runs)
                probe = Probe(
                    index, runs if seen.flaky else 1, bug=seen.bug, enough=1, seed=slim.example.seed
                )
                found = list(self._perform(probe, full=True))
                self.new_runs += found
                whole = judge(found, seen.bug, seen.outputs, build=index)
                if (whole.verdict, whole.output) != (slim.verdict, slim.output):
                    disagreeing.append(build.label)
        return disagreeing

    def result(self, seen: Assessment) -> BisectResult:
        explanation = self._explanation(seen)
        installs, downloaded = self.lab.executor.spent()
        result: BisectResult = {
            "schema": SCHEMA,
            "command": "bisect",
            "target": self.target.name,
            "status": status_of(seen),
            "exhaustive": len(seen.judgements) == len(self.builds),
            "summary": explanation.summary(),
            "changes": list(changes_in(seen, self.builds)),
            "builds": [self._tested(seen, index) for index in seen.judgements],
            "timeline": timeline_of(seen, self.builds),
            "notes": explanation.notes(),
            "problems": self.problems,
            "cost": {
                "installs": installs - self.spent_before[0],
                "runs": len(self.new_runs),
                "downloaded_bytes": downloaded - self.spent_before[1],
                "seconds": round(time.monotonic() - self.started, 1),
            },
            "machine": self.lab.executor.machine(),
        }
        if seen.flaky:
            result["flaky"] = {
                "rate": round(seen.rate.estimate, 4),
                "confidence": round(confidence_in(seen), 4),
            }
        if self.problems and result["status"] in ("never", "always"):
            # The builds that could not be had are just where the search wanted to look.
            result["status"] = "inconclusive"
            result["summary"] = (
                f"No answer, as some builds could not be installed. So far: {result['summary']}"
            )
        return result

    def _probe(self, probe: Probe, costs: Sequence[float]) -> None:
        index, build = probe.build, self.builds[probe.build]
        if index in self.unavailable:
            return
        try:
            with self.lab.progress.task(f"Running on {build.label}"):
                for run in self._perform(probe):
                    self.journal.record(build, self.key, run)
                    self.history[index].append(run)
                    self.new_runs.append(run)
        except CancelledError:
            raise
        except NoAnswerError as error:
            self.journal.complete = False
            self.problems.append(problem(error, build=build))
            self.unavailable.add(index)
            self.failures_in_a_row += 1
            if self.failures_in_a_row >= INSTALL_FAILURES_IN_A_ROW:
                self.unavailable.update(
                    other for other, cost in enumerate(costs) if cost and not self.history[other]
                )
        else:
            self.failures_in_a_row *= not costs[index]

    def _perform(self, probe: Probe, *, full: bool = False) -> Iterator[Observation]:
        job, target = replace(self.job, full=full), self.target
        subject: Job | ReproducerTrial = job
        if isinstance(target, Reproducer):
            size, devices = target.default_size, (job.device or "cpu",)
            subject = ReproducerTrial(
                job, target.size_name, size, (size,), devices, implementations=("stock",)
            )
        return self.lab.executor.perform(self.builds[probe.build], partial(carry_out, probe, subject), [job])

    def _prefetch(self, step: Step, costs: Sequence[float]) -> None:
        """Fetch likely next builds while these run, but never gamble on a dearer one."""
        usual = min(filter(None, costs), default=0)
        for index in set(step.likely_next) - self.prefetched:
            if self.width > 1 and 0 < costs[index] <= 2 * usual:
                self.prefetched.add(index)
                self.lab.prefetch(self.builds[index], self.job)

    def _newest_so_far(self, seen: Assessment) -> str | None:
        judgement = seen.judgements.get(self.question.newest)
        if judgement is None:
            return None
        return f"On the newest, {self.builds[-1].label}: {detail_of(judgement)}"

    def _explanation(self, seen: Assessment) -> Explanation:
        nouns = {"installed": "environment", "commit": "commit"}
        nightly = any(".dev" in build.version for build in self.builds)
        noun = nouns.get(self.builds[0].source, "build" if nightly else "release")
        return Explanation(seen, self.builds, noun, self.plan.limited)

    def _tested(self, seen: Assessment, index: int) -> TestedBuild:
        judgement = seen.judgements[index]
        tested: TestedBuild = {  # type: ignore[typeddict-item]
            **build_fields(self.builds[index], judgement.runs),
            "verdict": judgement.verdict,
            "runs": len(judgement.runs),
            "bad_runs": judgement.bad_runs,
            "detail": detail_of(judgement),
        }
        if judgement.example.stdout or judgement.output is not None:
            tested["output"] = judgement.example.stdout.rstrip("\n")
        if not judgement.example.passed:
            tested["error"] = error_text(judgement.example)
        return tested


def _add_confirmation(result: BisectResult, disagreeing: Sequence[str]) -> None:
    result["confirmed_full"] = not disagreeing
    if disagreeing:
        result["notes"].append(f"On slim builds: {result['summary']}")
        result["status"], result["changes"] = "inconclusive", []
        result["summary"] = (
            f"No answer: the whole wheel of {', '.join(disagreeing)} behaves unlike the slim one. "
            "Search again with --full."
        )
    else:
        result["notes"].append("Whole wheels gave the same result on both sides of each change.")


def _asserts(source: str) -> bool:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return False
    called = [ast.unparse(node.func).rpartition(".")[2] for node in nodes if isinstance(node, ast.Call)]
    checks = any(name.startswith("assert") or name in ("exit", "gradcheck") for name in called)
    return checks or any(isinstance(node, ast.Assert | ast.Raise) for node in nodes)
