"""Runs `repro vary`: repeats a target under each setting, and reports the settings that matter."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import groupby

from repro.commands.cases import choose_script
from repro.commands.comparing import comparing
from repro.commands.documents import build_fields, without_secrets
from repro.commands.explaining import FACTORS, VaryOptions, one_target
from repro.commands.setup import Consent, Setup
from repro.commands.vary.factors import (
    BASELINE,
    HASH_SEED,
    LADDER,
    Sample,
    Setting,
    run_until,
    settings_besides,
)
from repro.commands.vary.trying import BASELINE_RUNS, try_backends, try_factor
from repro.criteria.behaviour import behaviour_of
from repro.criteria.diffs import short_diff
from repro.criteria.influence import Equality
from repro.criteria.obstacles import obstacle_in
from repro.criteria.steadiness import SEED
from repro.errors import NoAnswerError, UsageError
from repro.model.explanations import Factor, VaryResult
from repro.model.observation import Observation
from repro.model.point import Point
from repro.model.results import BuildFields
from repro.progress import Progress
from repro.running.runner import Runner
from repro.running.scratch import scratch_folder
from repro.running.worker.settings import COMPILES, OTHER_BACKEND


def vary(
    words: Sequence[str], options: VaryOptions, progress: Progress, consent: Consent | None = None
) -> VaryResult:
    """Finds the settings that change a target's result. `words` are one target, or `--` and a command."""
    target = one_target("vary", words, options)
    if unknown := set(options.factor) - set(FACTORS):
        raise UsageError(f"There is no factor {min(unknown)!r}. Give --factor one of {', '.join(FACTORS)}.")
    with ExitStack() as stack:
        setup = stack.enter_context(Setup(options, [target], progress, consent))
        runner, folder = stack.enter_context(setup.runner()), stack.enter_context(scratch_folder())
        point = Point(setup.one_build("vary", options.torch))
        chosen = runner.job_for(choose_script(target, [point], runner))
        job, closeness = stack.enter_context(comparing(chosen, options))
        equality = Equality(closeness)

        def sample(setting: Setting) -> Sample:
            return Sample(setting, point, replace(job, seed=SEED), runner, folder)

        with progress.task("Repeating the baseline"):
            baseline, as_given = sample(BASELINE), Sample(BASELINE, point, job, runner, folder)
            run_until([as_given, baseline], 1)
            (unseeded,) = as_given.runs
            # Carry on if the target uses torch.compile, as trying each backend may show which one fails.
            if obstacle_in(unseeded) and not baseline.has_marker(COMPILES):
                raise NoAnswerError(f"The target cannot run on torch {point.label}: {unseeded.headline}.")
            if options.compare and unseeded.passed and not unseeded.files:
                raise NoAnswerError(
                    f"The target wrote no file that matches {' or '.join(options.compare)}. Check the path."
                )
        factors = tuple(_factors(baseline, sample, equality, options.factor, runner))
        runner.budget.attempt(partial(baseline.run_at_least, BASELINE_RUNS))
        first, *others = map(behaviour_of, baseline.runs)
        unlike = next((other for other in others if not equality.all_agree([first, other])), None)
        steady = unlike is None
        result = VaryResult(
            target=target.name,
            complete=not runner.budget.stopped,
            summary=_summary(factors, steady, len(baseline.runs), runner.budget.stopped),
            build=BuildFields(**build_fields(point, baseline.runs)),
            steady=steady,
            diff=None if unlike is None else short_diff(first, unlike, closeness),
            factors=factors,
            notes=tuple(_notes(unseeded, baseline.runs, steady)),
            machine=runner.executor.machine(),
        )
    return without_secrets(result, words, options)


def _factors(
    baseline: Sample,
    sample: Callable[[Setting], Sample],
    equality: Equality,
    chosen: Sequence[str],
    runner: Runner,
) -> list[Factor]:
    """Varies each chosen factor, such as the number of threads, and returns whether each changes the result.

    The `torch.compile` backend comes first, as the likeliest cause in a target that compiles.
    """
    settings = [*settings_besides(baseline.runs[0].runtime, baseline.threads), HASH_SEED]
    samples, factors = [sample(setting) for setting in settings], []
    # Each factor's first setting needs at least one run, so those runs are made in parallel.
    by_factor = groupby(samples[:-1], lambda one: one.setting.factor)
    certain = [next(alike) for name, alike in by_factor if name in (chosen or FACTORS)]

    def try_one(name: str) -> None:
        if name == "backend":
            ladder = [sample(setting) for setting in LADDER]
            if not baseline.has_marker(OTHER_BACKEND):
                ladder[-1].runs = baseline.runs  # The baseline already uses the last backend.
            factors.append(try_backends(ladder, equality))
        elif (
            name != HASH_SEED.factor or chosen or not equality.all_agree(baseline.run_at_least(BASELINE_RUNS))
        ):
            baseline.run_at_least(BASELINE_RUNS)
            run_until(certain, 1)
            own = (one for one in samples if one.setting.factor == name)
            factors.append(try_factor(name, baseline, own, equality))

    for name in (name for name in FACTORS if name in (chosen or FACTORS)):
        if name == "backend" and not baseline.has_marker(COMPILES):
            factors += (
                [Factor(name=name, matters=None, detail="the target compiles nothing")] if chosen else []
            )
            continue
        with runner.progress.task(f"Varying {name}"):
            if not runner.budget.attempt(partial(try_one, name)):
                factors.append(
                    Factor(name=name, matters=None, detail=f"not settled, as {runner.budget.stopped}")
                )
    return factors


def _summary(factors: Sequence[Factor], steady: bool, runs: int, stopped: str) -> str:
    names = [factor.name for factor in factors if factor.matters]
    repeats = f"{runs} seeded runs " + ("agree" if steady else "differ from each other")
    if runs == 1:
        repeats = "the target was not repeated"
    if names:
        found = "the result depends on " + " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
    else:
        found = f"no setting that was tried {'changes the result' if steady else 'explains it'}"
    return f"{repeats}, and {found}." + (f" That is incomplete, as {stopped}." if stopped else "")


def _notes(unseeded: Observation, baseline: Sequence[Observation], steady: bool) -> Iterator[str]:
    if failed := [run for run in baseline if not run.passed]:
        yield f"As it is, the target fails in {len(failed)} of {len(baseline)} runs: {failed[0].headline}"
    if unseeded.random and steady:
        yield "The target sets no seed, which alone makes its runs differ. These runs were given one."
    elif unseeded.random:
        yield "The target sets no seed. These runs were given one, so that is not why they differ."
    if not behaviour_of(unseeded):
        yield "The target prints nothing, so only a failure could show a change. Print its result."
