"""`repro suspects`: the commits most likely to have changed a target's behaviour."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from repro.axes.releases import ends_axis, release_axis
from repro.builds.versions import parse_version
from repro.commands import saving
from repro.commands.bisect.proving import any_is_python, prover_for, without_runs
from repro.commands.bisect.script import script_search
from repro.commands.bisect.search import Search
from repro.commands.cases import choose_script, with_claim
from repro.commands.documents import without_secrets
from repro.commands.options import BisectOptions, SuspectsOptions
from repro.commands.setup import Consent, Setup
from repro.errors import NoAnswerError, ReproError, UsageError
from repro.history.repository import Repository
from repro.history.suspects import rank_suspects
from repro.model.results import BisectResult, Change, SuspectsResult
from repro.progress import Progress
from repro.render.spans import sides_of
from repro.targets.load import load_target
from repro.targets.model import Target


def suspects(
    reference: str, options: SuspectsOptions, progress: Progress, consent: Consent | None = None
) -> SuspectsResult:
    repo, start, end = options.repo, options.from_, options.to
    if repo is None:
        raise UsageError("Suspects come from PyTorch's history. Give --repo the path of a git clone.")
    if bool(start) != bool(end):
        raise UsageError("--from and --to go together. Give both, or neither to find them by bisecting.")
    target = load_target(reference, catalogues=options.catalogue, device=options.device)
    target = with_claim(target, options.claim)
    Repository(repo)  # A wrong path is refused before the search, not after it.
    saving.refuse_to_replace_target(options.out, [target.name])
    saving.prepare(options.out, [saving.RESULT_FILE, saving.REPORT_FILE])

    finder = _SuspectFinder(target, repo, options, progress, consent)
    result = finder.between(start, end) if start and end else finder.by_bisecting()
    result = without_secrets(replace(result, complete=not finder.was_stopped), [reference], options)
    if options.out:
        from repro.commands.sharing import Sharing
        from repro.render.markdown.reports import suspects_report

        sharing = Sharing("suspects", [reference], options)
        recipe = sharing.recipe(finder.target, also=("repo",))
        saving.save(result, options.out, suspects_report(sharing.without_paths(result), recipe))
        saving.save_files(finder.patches, options.out)
    return result


class _SuspectFinder:
    def __init__(
        self,
        target: Target,
        repo: Path,
        options: SuspectsOptions,
        progress: Progress,
        consent: Consent | None,
    ) -> None:
        self.target, self._repo, self._options, self._progress = target, repo, options, progress
        self._setup = Setup(options, [target], progress, consent)
        self._judging = BisectOptions(match=options.match, runs=options.runs)
        self.patches: Mapping[str, bytes] = {}

    @property
    def was_stopped(self) -> bool:
        return bool(self._setup.budget.stopped)

    def by_bisecting(self) -> SuspectsResult:
        with self._setup as setup:
            axis = release_axis(setup.provider, reported=self.target.version_hint)
            with setup.runner() as runner:
                self.target = choose_script(self.target, axis.points, runner)
                with script_search(self.target, axis, runner, self._judging) as search:
                    found = search.result()
                    change = self._chosen_change(found)
                    before, after = sides_of(found, change)
                    result = self._ranked(change.before, change.after, after.error or before.error or "")
                    return self._proved(result, search, change) if self._options.prove else result

    def between(self, start: str, end: str) -> SuspectsResult:
        """Ranks the commits between two git refs, and runs the target to prove which one made the change.

        Ranking needs no run, so if the target cannot be run, the list is returned without a proof.
        """
        result = self._ranked(start, end)
        if not self._options.prove:
            return result
        if not all(map(parse_version, (start, end))):
            return self._untried(result, "--from and --to are not both releases")
        if not any_is_python(result.commits, self._repo):
            return self._untried(result, "")
        try:
            with self._setup as setup, setup.runner() as runner:
                axis = ends_axis(setup.provider, start, end, self.target.version_hint)
                self.target = choose_script(self.target, axis.points, runner)
                with script_search(self.target, axis, runner, self._judging) as search:
                    found = search.result()
                    self._progress.notice(found.summary)
                    if not found.complete:
                        return self._untried(result, setup.budget.stopped)
                    if found.changes:
                        return self._proved(result, search, found.changes[0])
            why = f"no change was seen between {start} and {end}. --match can say what the bug is"
        except ReproError as error:
            self._progress.notice(f"No suspect is tried: {error}")
            why = "the target was not run"
        return self._untried(result, why)

    def _chosen_change(self, found: BisectResult) -> Change:
        """Returns the change to explain: the last that introduced the bug, or else the last of any kind.

        A change in rounding alone is chosen only if there is no other.
        """
        if not found.changes:
            raise NoAnswerError(f"{found.summary} With no change to explain, give --from and --to yourself.")
        chosen = max(reversed(found.changes), key=lambda one: (not one.rounding, one.kind == "introduced"))
        self._progress.notice(found.summary)
        for other in found.changes:
            if other is not chosen:
                self._progress.notice(
                    f"For the commit that {other.kind} it in {other.after}, "
                    f"add --from {other.before} --to {other.after}"
                )
        return chosen

    def _ranked(self, start: str, end: str, error: str = "") -> SuspectsResult:
        limit, progress = self._options.limit, self._progress
        with progress.task("Ranking commits"):
            ranked = rank_suspects(
                self._repo, start, end, self.target, error=error, limit=limit, progress=progress
            )
        return SuspectsResult(target=self.target.name, start=start, end=end, commits=tuple(ranked))

    def _proved(self, result: SuspectsResult, search: Search, change: Change) -> SuspectsResult:
        prover = prover_for(self._repo, self._options, self._setup)
        self.patches = prover.patches
        return replace(result, commits=prover.prove(search, change, result.commits))

    def _untried(self, result: SuspectsResult, why: str) -> SuspectsResult:
        return replace(result, commits=without_runs(result.commits, self._repo, why))
