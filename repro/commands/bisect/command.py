"""Runs `repro bisect`: loads the target, searches the releases or commits, and saves the result."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from repro.axes.axis import Axis
from repro.axes.releases import release_axis
from repro.commands import saving
from repro.commands.bisect.handover import with_commands
from repro.commands.bisect.script import script_search
from repro.commands.bisect.search import Search
from repro.commands.bisect.suite_answer import with_declared
from repro.commands.cases import case_files, choose_script, save_case, with_claim
from repro.commands.comparing import refuse_to_compare
from repro.commands.criterion import MeasuredClaim, metric_for
from repro.commands.documents import without_secrets
from repro.commands.journals import convert_bisect_journal
from repro.commands.options import BisectOptions
from repro.commands.setup import Consent, Setup
from repro.errors import UsageError
from repro.model.results import BisectResult
from repro.progress import Progress
from repro.running.runner import Runner
from repro.targets.command import load_command
from repro.targets.load import load_target, load_target_or_suite, split_command
from repro.targets.model import Target

SUSPECTS_TRIED_FIRST = 3
TIMELINE_FILE = "timeline.png"


def bisect(
    words: Sequence[str], options: BisectOptions, progress: Progress, consent: Consent | None = None
) -> BisectResult:
    """Finds where a target's behaviour changed. `words` are one target, or `--` and a command."""
    target = with_claim(_load(words, options), options.claim)
    _refuse_early(target, options)

    patches: dict[str, bytes] = {}

    def add_suspects(search: Search, result: BisectResult) -> BisectResult:
        if options.build or not options.repo:
            return result
        from repro.commands.bisect.proving import prover_for, with_suspects

        prover = prover_for(options.repo, options, setup) if options.prove else None
        result = with_suspects(search, result, options.repo, prover)
        patches.update(prover.patches if prover else {})
        return result

    with (
        Setup(options, [target], progress, consent) as setup,
        _axis(target, options, setup) as axis,
        setup.runner(axis.source, built_by=options.build) as runner,
    ):
        convert_bisect_journal(target, axis.points, runner, options, setup.identity)
        target = choose_script(target, axis.points, runner)
        result = search_for(target, axis, runner, options, add_suspects)
        if not options.package and result.complete:
            result = with_declared(result, setup.packages.declared)

    result = with_commands(result, target, options, axis.points[0].build)
    result = without_secrets(result, words, options)
    if options.out and result.builds:
        _save(result, options.out, target, words, options)
        saving.save_files(patches, options.out)
    return result


def search_for(
    target: Target,
    axis: Axis,
    runner: Runner,
    options: BisectOptions,
    then: Callable[[Search, BisectResult], BisectResult] = lambda search, result: result,
) -> BisectResult:
    """Runs the search that suits the target: by a metric, for each test of a suite, or by good and bad runs.

    `then` is called with the finished search and its result, and may make more runs to add to that result.
    """
    search: Search
    metric, claim = metric_for(target, options), None if options.metric else MeasuredClaim.of(target)
    if not metric and target.kind == "suite":
        from repro.commands.bisect.suite import SuiteSearch

        search = SuiteSearch(target, axis, runner, options)
        return then(search, search.result(on_whole_wheels=options.confirm_full))
    if not metric:
        with script_search(target, axis, runner, options) as search:
            result = search.result(on_whole_wheels=options.confirm_full)
            if not (result.complete and (claim := MeasuredClaim.after(result.claims, target, options))):
                return then(search, result)
        metric = claim.metric(options)
    from repro.commands.bisect.metric import MetricSearch

    search = MetricSearch(target, metric, claim, axis, runner, options)
    return then(search, search.result(on_whole_wheels=options.confirm_full))


def _load(words: Sequence[str], options: BisectOptions) -> Target:
    references, command = split_command(words, options.catalogue)
    if command:
        return load_command(command)
    if len(references) != 1:
        raise UsageError("bisect takes one target. Write a command after `--`: -- python FILE ARGS")
    # The user judges whole runs, so to them a file of tests is one script.
    is_whole = options.ask and not os.path.isdir(references[0])
    return (load_target if is_whole else load_target_or_suite)(
        references[0], catalogues=options.catalogue, device=options.device
    )


def _refuse_early(target: Target, options: BisectOptions) -> None:
    if target.kind == "suite" and options.ask:
        raise UsageError("--ask is for one script or test. Name one by its pytest id.")
    if options.ask and (options.match is not None or options.compare):
        raise UsageError("--ask, --match and --compare each say what the bug is. Choose one.")
    metric_for(target, options)
    refuse_to_compare([target], options)
    if options.ask is True:
        raise UsageError('ask takes a function that is given a run and returns "good", "bad" or "skip".')
    if options.build and not (options.repo and options.from_ and options.to):
        raise UsageError(
            "--build searches commits, so it needs --repo, --from and --to. Add what is missing."
        )
    if options.build and (
        options.cluster or options.env or options.with_ or options.requirements or options.index_url
    ):
        raise UsageError(
            "--build makes its own environments. Leave out --cluster, --env, --index-url and --with."
        )
    if options.torch and not options.package:
        raise UsageError("--torch is for --package. To limit a search of torch, pass --from and --to.")
    if options.package and options.repo:
        raise UsageError("--repo lists torch's commits, and --package keeps torch the same. Leave one out.")
    if options.repo:
        from repro.history.repository import Repository

        Repository(options.repo)
    saving.refuse_to_replace_target(options.out, [target.name])
    saving.prepare(
        options.out,
        [saving.RESULT_FILE, saving.REPORT_FILE, TIMELINE_FILE, *case_files([target], options.out)],
    )


@contextmanager
def _axis(target: Target, options: BisectOptions, setup: Setup) -> Iterator[Axis]:
    repo, start, end = options.repo, options.from_, options.to
    if options.package:
        from repro.commands.bisect.package import axis_of_package

        yield axis_of_package(options.package, options, setup)
        return
    if not (options.build and repo and start and end):
        yield release_axis(
            setup.provider,
            start,
            end,
            target.version_hint,
            target.claims.worked_on if target.claims else None,
        )
        return
    from repro.axes.commits import commit_axis
    from repro.history.commits import CommitSource
    from repro.history.suspects import rank_suspects

    with CommitSource(repo, start, end, options.build, setup.progress) as source:
        suspects = rank_suspects(repo, start, end, target, limit=SUSPECTS_TRIED_FIRST)
        yield commit_axis(source, [suspect.sha for suspect in suspects])


def _save(
    result: BisectResult, folder: Path, target: Target, words: Sequence[str], options: BisectOptions
) -> None:
    from repro.commands.sharing import Sharing
    from repro.render.markdown.reports import bisect_report
    from repro.render.pictures.timeline import draw_timeline

    sharing = Sharing("bisect", words, options)
    shared = sharing.without_paths(result)
    has_proof = any(one.proved for suspects in (result.suspects or {}).values() for one in suspects)
    recipe = sharing.recipe(target, also=("repo",) if options.build or has_proof else ())
    saving.save(result, folder, bisect_report(shared, recipe))
    save_case(target, result.claims, folder)
    with saving.writing(folder, [TIMELINE_FILE]):
        draw_timeline(shared, folder / TIMELINE_FILE)
