"""Provides a build of torch for any commit between two git refs, so that commits can be bisected."""

import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from repro.builds.cache.location import cache_root
from repro.builds.model import BuildOptions, Environment
from repro.builds.provider import Provider
from repro.builds.sources import installed
from repro.errors import InstallError, UnusableBuildError, UsageError
from repro.history.building import Builder
from repro.history.repository import Repository
from repro.model.point import Build
from repro.progress import Progress

# The cost of building a commit, where installing the CPU part of a release costs 1. The value only has to be
# the same for every commit.
_BUILD_COST = 100.0
_NO_HOOKS = ("-c", "core.hooksPath=/dev/null")


class CommitSource:
    """Builds the commits from `start` to `end` on demand, each at most once, in a temporary git worktree.

    Leaving the `with` block removes the worktree and the builds.
    """

    def __init__(self, repo: Path, start: str, end: str, command: str, progress: Progress) -> None:
        if not command.strip():
            raise UsageError("--build is empty. Give a command, such as 'pip install --no-build-isolation .'")
        self._command, self._progress = command, progress
        self._packages = Provider(BuildOptions(), progress)
        self._repository = Repository(repo)
        older, newer = self._repository.resolve_range(start, end)
        first = self._repository.merge_base(older, newer)
        for guess in self._repository.guesses:
            progress.notice(guess)
        if first != older:
            progress.notice(
                f"The two ends are on different branches, so starting where they part: {first[:10]}"
            )
        later = self._repository.run("rev-list", "--first-parent", "--reverse", f"{first}..{newer}", "--")
        self._builds = {
            sha: Build(f"commit-{sha}", sha, "commit", sha[:10]) for sha in [first, *later.split()]
        }
        self._ends = {self._repository.resolve(name) for name in (start, end)} - {newer}
        self._results: dict[str, Environment | UnusableBuildError] = {}
        self._builder: Builder | None = None
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._cleanup = ExitStack()

    def __enter__(self) -> "CommitSource":
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()
        with self._lock:
            self._cleanup.close()

    def builds(self) -> list[Build]:
        return list(self._builds.values())

    def find(self, ref: str) -> Build:
        sha = self._repository.resolve(ref)
        if sha in self._builds:
            return self._builds[sha]
        if sha in self._ends:
            return self.builds()[0]
        raise UsageError(f"{ref} is not on the first-parent line from --from to --to. Name a commit that is.")

    def install_cost(self, build: Build) -> float:
        return 0 if build.version in self._results else _BUILD_COST

    @contextmanager
    def environment(
        self, build: Build, *, full: bool = False, requirements: Sequence[str] = (), gpu: bool = False
    ) -> Iterator[Environment]:
        with self._lock:
            if build.version not in self._results:
                self._results[build.version] = self._build(build)
        result = self._results[build.version]
        if isinstance(result, UnusableBuildError):
            raise result
        if gpu:
            self._packages.check_gpu(result)
        present = installed.distributions(list(result.roots))
        if all(requirement in present for requirement in requirements):
            yield result
            return
        base = installed.named(str(result.interpreter))
        with self._packages.environment(base, requirements=requirements) as extended:
            yield replace(extended, build=build)

    def spent(self) -> tuple[int, int]:
        return len(self._results), self._packages.spent()[1]

    def cancel(self) -> None:
        self._stop.set()
        self._packages.cancel()

    def _build(self, build: Build) -> Environment | UnusableBuildError:
        if self._stop.is_set():
            raise InstallError("the build was cancelled")
        try:
            builder = self._builder = self._builder or self._set_up(build)
            # The builder checks out submodules itself, whatever the user's git settings say.
            switch = ("checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", build.version)
            Repository(builder.tree).run(*_NO_HOOKS, *switch)
            subject = self._repository.run("log", "-1", "--format=%s", build.version, "--")
            self._progress.notice(f"Building {build.label} {subject}")
            with self._progress.task(f"Building {build.label}"):
                return builder.build(build)
        except UnusableBuildError as error:
            return error
        except OSError as error:
            raise InstallError(
                f"Cannot build {build.label} in {cache_root()}: {error.strerror or error}. "
                "Set REPRO_CACHE_DIR to a writable folder with room."
            ) from error

    def _set_up(self, build: Build) -> Builder:
        parent = cache_root() / "commits"
        parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix="search-", dir=parent, ignore_cleanup_errors=True)
        folder = Path(self._cleanup.enter_context(scratch))
        tree = str(folder / "tree")
        self._repository.run(*_NO_HOOKS, "worktree", "add", "--detach", "--no-checkout", tree, build.version)
        self._cleanup.callback(self._repository.ask, "worktree", "remove", "--force", "--force", tree)
        users_git = self._repository.path / self._repository.run("rev-parse", "--git-common-dir")
        builder = Builder(folder, Path(tree), users_git.resolve(), self._command, self._stop)
        self._progress.notice(f"The current build's output goes to {builder.log}")
        return builder
