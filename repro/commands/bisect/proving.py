"""`--repo`: ranks the commits behind each change, and proves one by applying or reverting it on a release."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from repro.builds.sources.contents import torch_folder
from repro.commands.bisect.answer import Answer
from repro.commands.bisect.search import Search
from repro.commands.options import Saving
from repro.commands.setup import Setup
from repro.errors import NoAnswerError, ReproError
from repro.history.patches import CannotPatchError, Files, PythonChange, as_diff, merged, python_change
from repro.history.repository import Repository
from repro.history.suspects import rank_suspects
from repro.model.point import Patch, Point
from repro.model.results import BisectResult, Change, Suspect
from repro.render.spans import sides_of
from repro.running.budget import Budget
from repro.running.executor import LocalExecutor
from repro.running.worker_process import CancelledError

MOST_SUSPECTS_RUN = 5

_HEADER = """\
For torch {label}: {what} commit {sha}.
Apply it with: patch -p1 -d FOLDER < {name}
FOLDER is the one that holds torch, which `pip show torch` gives as its Location.

"""


@dataclass(frozen=True)
class _Edit:
    """A commit, applied to one build's Python files or reverted on them."""

    sha: str
    reverts: bool
    point: Point
    own: Files
    files: Files
    """The files that the commit touches: `own` as the build has them, and `files` after the edit."""

    @property
    def variant(self) -> Point:
        name = f"{self.sha[:10]} {'reverted' if self.reverts else 'applied'}"
        return replace(self.point, patch=Patch(name, tuple(self.files.items())))

    @property
    def control(self) -> Point:
        return replace(self.point, patch=Patch(f"the control of {self.sha[:10]}", tuple(self.own.items())))


def without_runs(suspects: Sequence[Suspect], repo: Path, why: str) -> tuple[Suspect, ...]:
    """Returns the suspect commits marked as not tried, each with a reason.

    The reason is `why`, unless the commit could not be applied anyway, as when it changes C++.
    """
    repository = Repository(repo)
    return tuple(_not_tried(one, _obstacle(repository, one) or why) for one in suspects)


def any_is_python(suspects: Sequence[Suspect], repo: Path) -> bool:
    repository = Repository(repo)
    return not all(_obstacle(repository, one) for one in suspects)


def _obstacle(repository: Repository, suspect: Suspect) -> str | None:
    try:
        python_change(repository, suspect.sha)
    except NoAnswerError as error:
        return str(error)
    return None


def _not_tried(suspect: Suspect, why: str) -> Suspect:
    return replace(suspect, proof=f"Not tried: {why.rstrip('.')}.")


def prover_for(repo: Path, options: Saving, setup: Setup) -> "Prover":
    return Prover(repo, [build.version for build in setup.provider.installed] if options.out else None)


class Prover:
    """Tests suspect commits for one command, and collects the patches that `--out` is to save."""

    def __init__(self, repo: Path, own_versions: Sequence[str] | None = None) -> None:
        """`own_versions` are the user's installed torch versions. Pass None to collect no patches."""
        self._repo, self._own_versions = repo, own_versions
        self.patches: dict[str, bytes] = {}

    def prove(self, search: Search, change: Change, suspects: Sequence[Suspect]) -> tuple[Suspect, ...]:
        """Applies or reverts each suspect commit and runs the target, to find the one that made the change.

        Returns each suspect with its outcome. A proved one comes first.
        """
        ids = [point.id for point in search.points]
        edge = ids.index(change.before_id), ids.index(change.after_id)
        answer = next((one for one in search.answers if edge in one.findings.edges), None)
        if answer is None:
            return without_runs(suspects, self._repo, "no one step made this change")
        if not isinstance(search.runner.executor, LocalExecutor):
            return without_runs(suspects, self._repo, "patches are not sent to a cluster")
        if not search.can_test_causes(answer):
            return without_runs(suspects, self._repo, "that takes too many runs with --ask or a flaky test")
        tester = _PatchTester(search, answer, edge, Repository(self._repo))
        outcomes: list[Suspect] = []
        for suspect in suspects:
            if outcomes and outcomes[0].proved:
                outcomes.append(_not_tried(suspect, "another commit was proved"))
            elif len(tester.commits_run) == MOST_SUSPECTS_RUN:
                outcomes.append(_not_tried(suspect, f"only {MOST_SUSPECTS_RUN} suspects are run"))
            else:
                suspect = self._tried(suspect, tester, search.runner.budget)
                outcomes.insert(0 if suspect.proved else len(outcomes), suspect)
        return tuple(outcomes)

    def _tried(self, suspect: Suspect, tester: "_PatchTester", budget: Budget) -> Suspect:
        """Tries one suspect commit, and returns it with its outcome.

        If `--budget` or Ctrl-C stops the work, any outcome or patch that was already found is kept.
        """
        outcome: list[Suspect] = []
        patches: dict[str, bytes] = {}

        def work() -> None:
            with tester.progress.task(f"Trying {suspect.sha[:10]}"):
                outcome.append(tester.tried(suspect))
            if outcome[0].proved and self._own_versions is not None:
                patches.update(tester.fixing_patches(self._own_versions))

        try:
            budget.attempt(work)
        except CancelledError:
            raise
        except (NoAnswerError, OSError) as error:
            return _not_tried(suspect, str(error))
        if not outcome:
            return _not_tried(suspect, budget.stopped)
        self.patches |= patches
        return replace(outcome[0], patches=tuple(patches) or None)


class _PatchTester:
    """Runs the target with suspect commits applied or reverted, on the two builds around a change."""

    def __init__(self, search: Search, answer: Answer, edge: tuple[int, int], repository: Repository) -> None:
        self._search, self._answer, self._edge, self._repository = search, answer, edge, repository
        self.progress = search.runner.progress
        self.commits_run: set[str] = set()
        self._passed_control: set[int] = set()
        self._fix: tuple[int, PythonChange, _Edit] | None = None
        """Once a commit has cured the bug: the bad build's index, the commit's diff, and the edit made."""

    def tried(self, suspect: Suspect) -> Suspect:
        change = python_change(self._repository, suspect.sha)
        having = self._edge[0 if suspect.only_in_older else 1]
        # The bad build goes first: a patch that breaks something can look like the bug, but not like its fix.
        bases = sorted(self._edge, key=lambda side: self._verdict(side) != "bad")
        edits: dict[int, _Edit] = {}
        misfits = []
        for base in bases:
            point, reverts = self._search.points[base], base == having
            try:
                edits[base] = edit = self._edit(suspect.sha, change, point, reverts)
            except CannotPatchError as error:
                misfits.append(f"cannot be {_verb(reverts)} {point.label}, as {error}")
                continue
            if edit.files == edit.own:
                raise CannotPatchError(f"{point.label} {'does not have it' if reverts else 'has it already'}")
        if not edits:
            raise CannotPatchError(f"it {'; it '.join(misfits)}")

        self.commits_run.add(suspect.sha)
        whom = self._answer.tests[0] if self._answer.tests else "the target"
        seen, unmoved = [], 0
        for base, edit in edits.items():
            side, other = self._side(edit.variant, base), self._other(base)
            done = f"{_verb(edit.reverts)} {edit.point.label}, it"
            flips = f"{done} makes {whom} {self._search.acts_like} {self._search.points[other].label}"
            # If the commit made no difference on the other build, it is at most a part of the change.
            is_weak = bool(unmoved) or self._would_be_weak_proof(base)
            if side == other and not is_weak and self._flips_every_time(edit, base):
                if (self._verdict(base), self._verdict(other)) == ("bad", "good"):
                    self._fix = base, change, edit
                return replace(suspect, proved=True, proof=f"Proved: {flips}.")
            self._check_control(edit, base)
            if side == other:
                seen.append(f"{flips}{', as other faults could too' if is_weak else ' only sometimes'}")
            elif side == base:
                seen.append(f"{done} changes nothing for {whom}")
                unmoved += 1
            else:
                seen.append(f"{done} makes {whom} act like neither side")
        proof = "; ".join([*seen, *(f"it {misfit}" for misfit in misfits)])
        if unmoved == len(edits):
            return replace(suspect, proved=False, proof=f"Ruled out: {proof}.")
        return replace(suspect, proof=f"Not settled: {proof}.")

    def fixing_patches(self, own_versions: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        """Yields the name and contents of each patch file that fixes the bug.

        The first is for the bad build next to the change. A release that the user has installed or named, or
        that the reporter ran, gets a patch too if it has the bug and runs show that the patch fixes it.
        """
        if self._fix is None:
            return
        base, change, proved = self._fix
        yield self._patch(proved)
        question, timeline = self._answer.question, self._answer.timeline
        for place, point in enumerate(self._search.points):
            is_own = place in (question.bad, question.reported) or point.version in own_versions
            stretch = timeline[min(place, base) : max(place, base) + 1]
            if not is_own or place == base or any(entry.verdict != "bad" for entry in stretch):
                continue
            try:
                with self.progress.task(f"Trying {proved.sha[:10]} on {point.label}"):
                    edit = self._edit(proved.sha, change, point, proved.reverts)
                    if self._side(edit.variant, base) != self._other(base) or not self._flips_every_time(
                        edit, base
                    ):
                        raise CannotPatchError("it does not mend that")
                yield self._patch(edit)
            except CancelledError:
                raise
            except (NoAnswerError, OSError) as error:
                self.progress.notice(f"{proved.sha[:10]} gives no patch for {point.label}: {error}.")

    def _edit(self, sha: str, change: PythonChange, point: Point, reverts: bool) -> _Edit:
        executor = self._search.runner.executor
        assert isinstance(executor, LocalExecutor)
        own: dict[str, bytes | None] = dict.fromkeys(change.before)
        with executor.session(point.build) as session:
            torch = torch_folder(session.environment(self._search.one_run.job.at(point)))
            for path in own:
                with suppress(FileNotFoundError):
                    own[path] = (torch / path.removeprefix("torch/")).read_bytes()
        files = merged(self._repository, change.reverted if reverts else change, own)
        return _Edit(sha, reverts, point, own, files)

    def _would_be_weak_proof(self, base: int) -> bool:
        """Returns whether a patch that makes the good build `base` bad would be too weak a proof.

        That is so if the bug is a failed assertion, a crash, a hang or a slowdown. A patch that broke
        something else would look the same.
        """
        if (self._verdict(base), self._verdict(self._other(base))) != ("good", "bad"):
            return False
        run = self._answer.findings.judgements[self._other(base)].example
        if run.passed:
            return self._search.one_run.job.traits.is_measured
        return run.outcome != "exception" or run.deliberate

    def _flips_every_time(self, edit: _Edit, base: int) -> bool:
        """Returns whether a patch that flipped the verdict once does so every time, which rules out luck.

        Each round also runs the build without the patch, which must keep its verdict.
        """
        turn = [(edit.control, base), (edit.variant, self._other(base))]
        surprises: list[NoAnswerError | None] = []

        def check(point: Point, expected: int) -> None:
            try:
                if not surprises and self._side(point, base) != expected:
                    surprises.append(None)
            except NoAnswerError as error:  # Raising it in this thread would stop the runner.
                surprises.append(error)

        checks = [partial(check, *one) for one in (turn * self._search.rounds_of_proof)[:-1]]
        self._search.runner.in_parallel(checks, self._search.width)
        if error := next(filter(None, surprises), None):
            raise error
        return not surprises

    def _check_control(self, edit: _Edit, base: int) -> None:
        if base not in self._passed_control and self._side(edit.control, base) != base:
            raise NoAnswerError(f"in a private view, {edit.point.label} acts otherwise even with no patch")
        self._passed_control.add(base)

    def _patch(self, edit: _Edit) -> tuple[str, bytes]:
        name = f"{'revert' if edit.reverts else 'fix'}-{edit.sha[:10]}-for-{edit.point.folder_name}.patch"
        what = "the reverse of" if edit.reverts else "the Python of"
        header = _HEADER.format(label=edit.point.version, what=what, sha=edit.sha, name=name)
        return name, header.encode() + as_diff(self._repository, edit.own, edit.files)

    def _side(self, point: Point, base: int) -> int | None:
        return self._search.side_of(self._answer, point, base, self._other(base))

    def _other(self, side: int) -> int:
        return sum(self._edge) - side

    def _verdict(self, side: int) -> str:
        return self._answer.findings.judgements[side].verdict


def _verb(reverts: bool) -> str:
    return "reverted on" if reverts else "applied to"


SUSPECTS_LISTED = 5


def with_suspects(search: Search, result: BisectResult, repo: Path, prover: Prover | None) -> BisectResult:
    """Adds to the result the commits most likely to have made each change that torch itself caused.

    A `prover` also tests them by runs. If the git clone lacks a change's releases, a note says so instead.
    """
    suspects, notes = {}, list(result.notes)
    target, progress, budget = search.target, search.runner.progress, search.runner.budget

    def add_suspects(change: Change) -> None:
        before, after = sides_of(result, change)
        start, end = (side.git_ref or side.version for side in (before, after))
        error = after.error or before.error or ""
        try:
            with progress.task("Ranking commits"):
                ranked = rank_suspects(
                    repo, start, end, target, error=error, limit=SUSPECTS_LISTED, progress=progress
                )
        except ReproError as failure:
            notes.append(f"No suspects between {before.label} and {after.label}: {failure}")
            return
        suspects[change.after_id] = tuple(ranked)
        if prover:
            suspects[change.after_id] = prover.prove(search, change, ranked)

    # Tests may change in several ways at one release, but each release gets one list of suspects.
    changes = {one.after_id: one for one in filter(result.is_of_torch, result.changes)}.values()
    if not all(budget.attempt(partial(add_suspects, change)) for change in changes):
        notes.append(f"Incomplete: {budget.stopped} before all suspects were ranked and tried.")
    found = replace(result, suspects=suspects, notes=tuple(notes), complete=not budget.stopped)
    return search.with_cost_so_far(found)
