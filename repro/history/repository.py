"""Runs git in a clone of PyTorch, and resolves refs, releases and nightlies to commits."""

import os
import re
import shutil
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from repro.errors import NoAnswerError, UsageError

Series = tuple[int, int]

_RELEASE = re.compile(r"v?(\d+)\.(\d+)(?:\.(\d+))?(?:\.post\d+)?(?:\+[\w.]+)?")
_NIGHTLY = re.compile(r"[\d.]+\.dev(\d{4})(\d\d)(\d\d)(?:\+[\w.]+)?")
_SOURCE_BUILD = re.compile(r"[\d.]+(?:a|rc)\d+\+(?:git)?([0-9a-f]{7,40})")
_NIGHTLY_SUBJECT = re.compile(r"(?i).*\bnightly release\b.*[(\[]([0-9a-f]{7,40})[)\]]")
_DECLARED_VERSION = re.compile(r"""(?m)^(?:version = ['"])?(\d+)\.(\d+)\.\d""")
_MAIN_BRANCHES = (
    "upstream/main",
    "origin/main",
    "main",
    "upstream/master",
    "origin/master",
    "master",
    "HEAD",
)
# How many seconds after a release's branch is cut the version number on main may still be the old one.
_BUMP_LAG = 21 * 24 * 3600
# Inside a git hook these are set, and would point our git commands at the hook's checkout and index.
CHECKOUT_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


class Repository:
    def __init__(self, path: Path) -> None:
        # GitPython cannot even be imported without git.
        if shutil.which("git") is None:
            raise UsageError("Reading PyTorch's history needs git. Install it.")
        from git import Git

        self.path = path
        self.guesses: list[str] = []
        """Messages that tell the user where a version could only be matched roughly to a commit."""
        self.doubtful: set[str] = set()
        """Commits that the older release may or may not have, since its tag is missing from the clone."""
        self._version_bumps: set[str] = set()
        self._git = Git(path.absolute())
        if not path.is_dir() or self.ask("rev-parse", "--git-dir") is None:
            raise UsageError(f"{path} is not a git repository of yours. Give --repo a clone of PyTorch.")

    def run(self, *arguments: str) -> str:
        status, output, error = self.execute(*arguments)
        if status:
            cause = error.strip().rpartition("\n")[2].rstrip(".")
            raise NoAnswerError(f"git failed in {self.path}: {cause}. Check the clone.")
        return output

    def ask(self, *arguments: str) -> str | None:
        """Runs git and returns its output, or None if it exits with an error."""
        status, output, _ = self.execute(*arguments)
        return None if status else output

    def execute(self, *arguments: str, offline: bool = False) -> tuple[int, str, str]:
        """Runs git and returns its status, output and error output.

        With `offline`, a partial clone fails rather than download what it lacks.
        """
        status, output, error = self._execute(arguments, offline)
        return status, output.decode(errors="replace").removesuffix("\n"), error

    def blob(self, name: str) -> bytes:
        status, contents, _ = self._execute(["cat-file", "blob", name], offline=False)
        if status:
            raise NoAnswerError(f"{self.path} lacks the contents of a file, and could not fetch them")
        return contents

    def _execute(self, arguments: Sequence[str], offline: bool) -> tuple[int, bytes, str]:
        unset = [word for name in CHECKOUT_VARIABLES if name in os.environ for word in ("-u", name)]
        settings = ["-c", "log.showSignature=false", "-c", "core.quotePath=false", "-c", "color.ui=never"]
        status, output, error = self._git.execute(
            [*(["env", *unset] if unset else []), "git", *settings, *arguments],
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
            env={"GIT_ALLOW_PROTOCOL": "none"} if offline else None,
        )
        return status, output, error

    def commit(self, ref: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def resolve(self, name: str) -> str:
        """Returns the commit for a ref, a release number, or the version of a nightly or a source build."""
        source_build, nightly = _SOURCE_BUILD.fullmatch(name), _NIGHTLY.fullmatch(name)
        sha = self.commit(source_build[1] if source_build else name)
        if sha is None and nightly:
            sha = self._nightly("-".join(nightly.groups()), name)
        elif sha is None and (release := _RELEASE.fullmatch(name)):
            sha = self._tag(release) or self._branch_point((int(release[1]), int(release[2])))
        if sha is None:
            raise UsageError(
                f"{self.path} has no commit for {name}. Check it, or run `git fetch --tags` there."
            )
        # A nightly's commit is a bot's copy of one on main, and its subject names the original. Use that.
        copy = _NIGHTLY_SUBJECT.fullmatch(self.run("log", "-1", "--format=%s", sha, "--"))
        return (self.commit(copy[1]) if copy else None) or sha

    def resolve_range(self, start: str, end: str) -> tuple[str, str]:
        """Returns the commits for both ends of a range, the older first."""
        older, newer = self.resolve(start), self.resolve(end)
        first, second = _RELEASE.fullmatch(start), _RELEASE.fullmatch(end)
        if first and second and _numbers(second) < _numbers(first):
            older, newer, first, second = newer, older, second, first
        if first and start != end and older in self._version_bumps:
            if older == newer:
                major, minor = _numbers(first)[:2]
                newer = self._branch_point((major, minor + 1)) or newer
                self._guess("A patch release is picked from the next release's commits, so those are used.")
            bumped = int(self.run("log", "-1", "--format=%ct", older, "--"))
            line = self.run(
                "rev-list", "--first-parent", f"--since=@{bumped - _BUMP_LAG}", older, "--"
            ).split()
            self.doubtful = set(line)
            older = self.commit(f"{line[-1]}^") or line[-1]
        if older == newer:
            raise UsageError(f"{start} and {end} are one commit in {self.path}. Give two different ones.")
        return (newer, older) if self.merge_base(older, newer) == newer else (older, newer)

    def merge_base(self, one: str, other: str) -> str:
        base = self.ask("merge-base", one, other)
        if base is None:
            raise UsageError(
                f"{one[:10]} and {other[:10]} share no history in {self.path}. "
                "If the clone is shallow, run `git fetch --unshallow` there."
            )
        return base

    def _guess(self, message: str) -> None:
        if message not in self.guesses:
            self.guesses.append(message)

    def _tag(self, release: re.Match[str]) -> str | None:
        """Returns the commit of a release's tag, or None. `2.5` means the newest 2.5.x that has a tag."""
        series = f"v{release[1]}.{release[2]}"
        patches = re.findall(r"(?m)\.(\d+)$", self.run("tag", "--list", "--no-column", f"{series}.*"))
        patch = release[3] or max(patches, key=int, default="0")
        return self.commit(f"refs/tags/{series}.{patch}")

    def _branch_point(self, series: Series) -> str | None:
        """Returns a commit to use for a release whose tag is missing, or None.

        For 1.6, it is the commit that raised the version on the main branch to 1.7. That is roughly where the
        1.6 release branch began. If the clone's main branch is still at 1.6, it is the newest commit.
        """
        commits = self._main_line
        index = bisect_left(commits, True, key=lambda sha: self._declared_series(sha) > series)
        if index == 0 or (index == len(commits) and self._declared_series(commits[-1]) < series):
            return None
        guess = "Release tags are missing, so version bumps stand in for them. `git fetch --tags` is exact."
        if index == len(commits):
            guess = (
                f"The clone ends before {series[0]}.{series[1]} was released. Run `git fetch --tags` there."
            )
        self._guess(guess)
        bump = commits[min(index, len(commits) - 1)]
        self._version_bumps.add(bump)
        return bump

    def _nightly(self, day: str, name: str) -> str | None:
        branches = ("--branches=*nightly", "--remotes=*/nightly")
        if self.ask("rev-parse", *branches):
            copy = self.run("rev-list", "-1", f"--grep=^{day} nightly release", *branches, "--")
            if copy:
                return copy
        sha = self.ask("rev-list", "-1", "--first-parent", f"--before={day} 00:00 +0000", self._main, "--")
        if not sha or sha == self.commit(self._main):
            return None
        self._guess(f"{name} is placed by its date. Fetch the nightly branch for its exact commit.")
        return sha

    def _declared_series(self, sha: str) -> Series:
        text = self.ask("cat-file", "blob", f"{sha}:version.txt") or self.ask(
            "cat-file", "blob", f"{sha}:setup.py"
        )
        declared = _DECLARED_VERSION.search(text or "")
        return (int(declared[1]), int(declared[2])) if declared else (0, 0)

    @cached_property
    def _main(self) -> str:
        return next((branch for branch in _MAIN_BRANCHES if self.commit(branch)), "HEAD")

    @cached_property
    def _main_line(self) -> list[str]:
        return (self.ask("rev-list", "--first-parent", "--reverse", self._main, "--") or "").split()


def _numbers(version: re.Match[str]) -> tuple[int, ...]:
    return tuple(int(number) for number in version.groups() if number)
