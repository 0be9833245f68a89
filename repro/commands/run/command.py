"""Runs `repro run`: loads the targets, gets a verdict for each on every build, and saves the result."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from repro.commands import saving
from repro.commands.cases import case_files, choose_script, save_case, with_claim
from repro.commands.comparing import refuse_to_compare
from repro.commands.criterion import MeasuredClaim, metric_for
from repro.commands.documents import problem, without_secrets
from repro.commands.journals import convert_run_journal
from repro.commands.options import RunOptions
from repro.commands.run.keeping import folder_names, keeping
from repro.commands.run.matrix import run_matrix
from repro.commands.run.rows import is_called
from repro.commands.run.timing import with_timings
from repro.commands.setup import Consent, Setup
from repro.errors import ReproError, UsageError
from repro.model.point import Point
from repro.model.results import Problem, RunResult
from repro.progress import Progress
from repro.running.runner import Runner
from repro.targets.catalogue.entries import entry_names
from repro.targets.command import load_command
from repro.targets.load import expand, load_target_or_suite, split_command
from repro.targets.model import Reproducer, Target
from repro.targets.traits import traits_of

METRIC_PICTURE = "metric.png"


def run(
    words: Sequence[str], options: RunOptions, progress: Progress, consent: Consent | None = None
) -> RunResult:
    """Runs each target on each selected build. `words` are targets, or `--` and a command."""
    references, command = split_command(words, options.catalogue)
    targets, unreadable = ([load_command(command)], []) if command else _load(references, options)
    _refuse_early(targets, options)
    targets = [with_claim(target, options.claim) for target in targets]
    saving.refuse_to_replace_target(options.out, expand(references, options.catalogue))
    may_measure = options.metric or any(map(MeasuredClaim.of, targets))
    files = [*case_files(targets, options.out), *([METRIC_PICTURE] if may_measure else [])]
    saving.prepare(options.out, [saving.RESULT_FILE, saving.REPORT_FILE, *files])
    _prepare_junit(options.junit)

    with Setup(options, targets, progress, consent) as setup:
        points = [Point(build) for build in setup.provider.select(options.torch)]
        if options.exit_code and (len(points) > 1 or len(targets) + len(unreadable) > 1):
            raise UsageError(
                "--exit-code needs one target and one build. Choose the build with --env or --torch."
            )
        if options.bad and not any(is_called(point, options.bad) for point in points):
            raise UsageError(f"--bad {options.bad} is not among the builds to run. Add it to --torch.")
        with keeping(options, points, progress) as staged, setup.runner() as runner:
            convert_run_journal(references, targets, points, runner, options, setup.identity)
            targets = [choose_script(target, points, runner) for target in targets]
            result = _run_all(targets, points, runner, staged)

    result = replace(result, problems=(*result.problems, *unreadable))
    result = without_secrets(result, words, options)
    if options.out:
        _save(result, options.out, targets, words, options)
    if options.junit:
        from repro.render.junit import junit_xml

        with saving.writing(options.junit.parent):
            options.junit.write_bytes(junit_xml(result))
    return result


def _run_all(
    targets: Sequence[Target], points: Sequence[Point], runner: Runner, options: RunOptions
) -> RunResult:
    """Runs all targets on all builds.

    Targets with a metric, such as time, run last and one at a time, so that no other run disturbs them.
    """
    metrics = [metric_for(target, options) for target in targets]
    keep_as = folder_names([target.name for target in targets])
    result = RunResult(results=(), machine=runner.executor.machine())
    if plain := [target for target, metric in zip(targets, metrics, strict=True) if not metric]:
        result = run_matrix(plain, points, runner, options, keep_as)
    # Time a fix only if it comes with the catalogue entry. The built-in fixes have benchmarks.
    if len(targets) == 1 and isinstance(targets[0], Reproducer) and targets[0].fix:
        result = with_timings(result, targets[0], points, runner)
    rows, problems = list(result.results), list(result.problems)
    for target, metric in zip(targets, metrics, strict=True):
        outcomes = next((row.claims for row in rows if row.target == target.name), None)
        claim = MeasuredClaim.of(target) if metric else MeasuredClaim.after(outcomes, target, options)
        if metric := metric or (claim.metric(options) if claim else None):
            from repro.commands.run.measuring import measure

            claim = None if options.metric else claim
            measured, more = measure(target, metric, claim, points, runner, options, keep_as[target.name])
            rows = [*(row for row in rows if row.target != target.name), *measured]
            problems += more
    return RunResult(
        results=tuple(rows),
        problems=tuple(problems),
        machine=result.machine,
        complete=not runner.budget.stopped,
    )


def _save(
    result: RunResult, folder: Path, targets: Sequence[Target], words: Sequence[str], options: RunOptions
) -> None:
    from repro.commands.sharing import Sharing
    from repro.render.markdown.reports import run_report

    sharing = Sharing("run", words, options)
    shared, recipe = sharing.without_paths(result), sharing.recipe(targets[0] if len(targets) == 1 else None)
    picture = METRIC_PICTURE if any(row.metric for row in result.results) else None
    saving.save(result, folder, run_report(shared, recipe))
    if len(targets) == 1 and result.results:
        save_case(targets[0], result.results[0].claims, folder)
    if picture:
        from repro.render.pictures.metric import draw_metric

        with saving.writing(folder, [picture]):
            draw_metric(shared, folder / picture)


def _prepare_junit(file: Path | None) -> None:
    """Raises UsageError unless the `--junit` file is missing, empty or already JUnit XML.

    A CI job writes to the same name each time, so earlier test results may be replaced.
    """
    if file is None:
        return
    saving.prepare(file.parent, flag="--junit")
    try:
        with file.open("rb") as stream:
            start = stream.read(1000)
    except FileNotFoundError:
        return
    except OSError as error:
        raise UsageError(f"Cannot write {file}: {error.strerror}. Choose another --junit.") from error
    if start and b"<testsuite" not in start:
        raise UsageError(f"{file} would be replaced, and it is not JUnit XML. Choose another --junit.")


def _load(references: Sequence[str], options: RunOptions) -> tuple[list[Target], list[Problem]]:
    """Returns the targets that loaded, and a `Problem` for each file that did not, so that the rest can run.

    A failure raises UsageError instead if `--check` is given, if no target loads, or if the user typed a name
    that is not a file.
    """
    if not references and not options.check:
        raise UsageError(
            "Name a script, tests or a catalogue entry to run, or a command after `--`. "
            "`repro list` shows the entries."
        )
    references = references or entry_names(options.catalogue)
    targets, unreadable = [], []
    for reference in dict.fromkeys(expand(references, options.catalogue)):
        try:
            targets.append(_read(reference, options))
        except UsageError as error:
            if options.check or (
                reference in references and not (references[1:] and os.path.isfile(reference))
            ):
                raise
            unreadable.append(problem(error, target=reference))
    if not targets:
        raise UsageError(f"No target could be read. {unreadable[0].message}")
    return targets, unreadable


def _read(reference: str, options: RunOptions) -> Target:
    """Loads one target. An unexpected exception becomes a UsageError, so that other targets can still run."""
    try:
        target = load_target_or_suite(reference, catalogues=options.catalogue, device=options.device)
        traits_of(target)
    except ReproError:
        raise
    except Exception as error:
        raise UsageError(f"repro could not read {reference} ({type(error).__name__}: {error}).") from error
    return target


def _refuse_early(targets: Sequence[Target], options: RunOptions) -> None:
    if options.claim and len(targets) > 1:
        raise UsageError("--claim is for one report or case. Name only that one.")
    reproducers = sum(isinstance(target, Reproducer) for target in targets)
    if (options.sizes or options.trials) and not reproducers:
        raise UsageError(
            "--sizes and --trials need a reproducer, a file with CHECKS. To repeat a script, use --runs."
        )
    if (options.match or options.runs) and reproducers == len(targets):
        raise UsageError(
            "--match and --runs are for scripts. To repeat a reproducer with more seeds, use --trials."
        )
    for target in targets:
        metric_for(target, options)
    refuse_to_compare(targets, options)
    if options.keep and options.cluster:
        raise UsageError("--keep takes the files from this machine, so leave out --cluster.")
    if options.check and (options.sizes or reproducers < len(targets)):
        raise UsageError(
            "--check compares catalogue entries at their default size. Leave out scripts and --sizes."
        )
