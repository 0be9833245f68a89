"""Lists the commits between two releases or git refs, and the lines that they change."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from repro.history.repository import Repository

_PULL_REQUESTS = re.compile(r"\s*\(#(\d+)\)")
_RESOLVED = re.compile(r"Pull Request resolved: \S+/pull/(\d+)")
_TRAILER = re.compile(
    r"(?m)^(?:[\w-]+-id|Differential Revision|(?:Reviewed|Pulled|Approved) [Bb]y|cc)[: ].*$"
)
_CHANGED_LINE = re.compile(r"(?m)^(?:[-+](?![-+]{2} )|@@ .*? @@)(.*)$")
_CODE = ("*.py", "*.cpp", "*.cc", "*.c", "*.h", "*.cu", "*.cuh", "*.mm", "*.yaml", "*.cwrap")
# Tests and docs are the longest files in PyTorch, and reading them would take most of the time.
_TESTS_AND_DOCS = ("test", "torch/testing", "benchmarks", "torch/*_docs.py")
_BATCH = 50


@dataclass(frozen=True)
class Commit:
    sha: str
    subject: str
    body: str
    paths: tuple[str, ...]
    only_in_older: bool
    """True if only the older release has the commit, and False if only the newer one has it."""

    @property
    def pull_request(self) -> int | None:
        numbers = _PULL_REQUESTS.findall(self.subject) or _RESOLVED.findall(self.body)
        return int(numbers[0]) if numbers else None


def commits_between(repository: Repository, older: str, newer: str) -> list[Commit]:
    """Returns the commits that only one of the two refs has, newest first.

    A commit and its cherry-picked copy on the other ref are both left out, as both refs have that change.
    """
    log = repository.run(
        "log",
        "--left-right",
        "--no-merges",
        "--no-renames",
        "--name-only",
        "--format=%x00%m%H%x00%s%x00%b%x00",
        f"{older}...{newer}",
        "--",
    )
    fields = log.split("\0")[1:]
    commits = [
        Commit(
            mark[1:], subject, _TRAILER.sub("", body), tuple(filter(None, paths.split("\n"))), mark[0] == "<"
        )
        for mark, subject, body, paths in (fields[start : start + 4] for start in range(0, len(fields), 4))
    ]
    marks = {(commit.only_in_older, mark) for commit in commits for mark in _identities(commit)}
    return [
        commit
        for commit in commits
        if not any((not commit.only_in_older, mark) in marks for mark in _identities(commit))
    ]


def changed_lines(repository: Repository, commits: Sequence[Commit]) -> dict[str, dict[str, str]]:
    """Returns the lines of code that each commit changes, as {sha: {path: lines}}.

    It downloads nothing, so in a partial clone some commits may be missing.
    """

    def read(batch: Sequence[Commit]) -> str:
        options = ["--unified=0", "--no-renames", "--no-ext-diff", "--no-textconv", "--format=%x00%H"]
        paths = [f":(top){pattern}" for pattern in _CODE]
        paths += [f":(top,exclude){pattern}" for pattern in _TESTS_AND_DOCS]
        shas = [commit.sha for commit in batch]
        return repository.execute("log", "--no-walk", "--patch", *options, *shas, "--", *paths, offline=True)[
            1
        ]

    with ThreadPoolExecutor(4) as pool:
        logs = pool.map(read, [commits[start : start + _BATCH] for start in range(0, len(commits), _BATCH)])
    changes = {}
    for patch in "".join(logs).split("\0")[1:]:
        head, *files = patch.split("\ndiff --git ")
        changes[head.strip()] = {
            file.partition(" ")[0].removeprefix("a/"): "\n".join(_CHANGED_LINE.findall(file))
            for file in files
        }
    return changes


def _identities(commit: Commit) -> list[str]:
    """Returns the texts by which to match a commit with its cherry-pick: its subject and PR numbers.

    A revert quotes the number of the PR that it undoes, so it is matched by its subject alone.
    """
    if commit.subject.lower().startswith("revert"):
        return [_PULL_REQUESTS.sub("", commit.subject)]
    return [_PULL_REQUESTS.sub("", commit.subject), *_PULL_REQUESTS.findall(commit.subject)]
