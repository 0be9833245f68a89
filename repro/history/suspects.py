"""Ranks the commits that may have changed a script's behaviour by the words they share with it."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from repro.history.changes import Commit, changed_lines, commits_between
from repro.history.clues import Clue, find_clues
from repro.history.repository import Repository
from repro.history.words import Matcher
from repro.model.results import Suspect
from repro.progress import Progress
from repro.targets.model import Script, Target

# How much a match counts in each part of a commit. A clue is a word from the script or its traceback.
_PART_WEIGHTS = {"subject": 3.0, "paths": 1.5, "message": 1.0, "diff": 1.5}
# Diffs are ten times as slow to read as messages, so only the likelier commits get theirs read.
_DIFFS_READ = 200
_LARGEST_DIFF = 60

_NOT_SHIPPED = re.compile(
    r"^(?:test|docs|benchmarks|scripts|binaries|android|ios|\.\w+|caffe2/(?!perfkernels)|torch/testing"
    r"|torch/csrc/api)|/test/|_docs\.py$|\.(?:md|rst|pyi|in)$"
)
# Optional parts of PyTorch, such as CUDA or ONNX. The key matches the paths and subjects of commits to that
# part, and the value matches a script that uses it.
_AREAS = {
    r"cuda|cudnn|\.cuh?$|\bTHC|\bgpu|rocm|\bhip\b": r"cuda",
    r"quantiz|qnnpack|/ao/|fbgemm": r"quantiz|qint|\.ao\b",
    r"onnx": r"onnx",
    r"\bjit\b|tensorexpr|\bnnc\b|nvfuser|static.runtime|torchscript": r"\bjit\b",
    r"dynamo|inductor|_decomp|\b_?refs\b|\b_?prims?\b|\bfx\b": r"compile|dynamo|inductor|export|\bfx\b",
    r"distributed|c10d|\brpc\b|fsdp|\bddp\b": r"distributed",
    r"sparse": r"sparse",
    r"\bmps\b": r"\bmps\b",
    r"vulkan|metal|mobile|xnnpack|\bxla\b|\blazy\b|\bxpu\b": r"vulkan|mobile|xla|xpu",
    r"functorch|vmap|batching": r"functorch|vmap|\.func\b",
    r"nested": r"nested",
}


@dataclass
class _Candidate:
    commit: Commit
    relevance: float
    """How likely it is, from 0 to 1, that the commit changes code that the target can reach."""
    found: dict[str, set[str]] = field(default_factory=dict)
    """The clues found in each part of the commit, such as {"subject": {"batchnorm"}}."""

    def evidence(self, worth: dict[str, float]) -> dict[str, float]:
        """Maps each clue (a word from the script or traceback) found in the commit to the score it adds.

        `worth` is each clue's weight. Matches outside the subject count less if the commit changes many
        files.
        """
        focus = 1 / math.sqrt(1 + len(self.commit.paths) / 10)
        strength: defaultdict[str, float] = defaultdict(float)
        for place, keys in self.found.items():
            for key in keys:
                strength[key] += _PART_WEIGHTS[place] * (1 if place == "subject" else focus)
        return {key: value * worth[key] * self.relevance for key, value in strength.items()}


def rank_suspects(
    repo: Path,
    start: str,
    end: str,
    target: Target,
    *,
    error: str = "",
    limit: int = 10,
    progress: Progress | None = None,
) -> list[Suspect]:
    """Returns the commits most likely to have changed the target's behaviour, best first. It builds nothing.

    `start` and `end` are refs, releases or nightlies. If the commit for one of them has to be estimated,
    `progress` shows a notice. `error` is the target's traceback.
    """
    repository = Repository(repo)
    commits = commits_between(repository, *repository.resolve_range(start, end))
    for guess in repository.guesses:
        (progress or Progress()).notice(guess)
    clues = find_clues(target, error)
    matcher = Matcher(clues)
    elsewhere = _unused_areas(target)
    candidates = [_examine(commit, matcher, elsewhere) for commit in commits]
    for candidate in candidates:
        if candidate.commit.sha in repository.doubtful:
            candidate.relevance /= 2
    worth = _weights_with_rarity(clues, candidates)

    def score(candidate: _Candidate) -> tuple[float, float]:
        return sum(candidate.evidence(worth).values()), candidate.relevance

    candidates.sort(key=score, reverse=True)
    readable = [candidate for candidate in candidates if len(candidate.commit.paths) <= _LARGEST_DIFF]
    diffs = changed_lines(repository, [candidate.commit for candidate in readable[:_DIFFS_READ]])
    for candidate in readable[:_DIFFS_READ]:
        files = diffs.get(candidate.commit.sha, {})
        reachable = (lines for path, lines in files.items() if not elsewhere.search(path))
        candidate.found["diff"] = matcher.in_code("\n".join(reachable))
    candidates.sort(key=score, reverse=True)
    return [_suspect(candidate, clues, worth) for candidate in candidates[:limit] if score(candidate)[0] > 0]


def _unused_areas(target: Target) -> re.Pattern[str]:
    # A reproducer's source names every device that it can run on, so only its title is read.
    text = target.source if isinstance(target, Script) else target.title
    unused = [area for area, sign in _AREAS.items() if not re.search(sign, text, re.IGNORECASE)]
    return re.compile("|".join(unused) or "$^", re.IGNORECASE)


def _examine(commit: Commit, matcher: Matcher, elsewhere: re.Pattern[str]) -> _Candidate:
    shipped = [path for path in commit.paths if not _NOT_SHIPPED.search(path)]
    reachable = [path for path in shipped if not elsewhere.search(path)]
    relevance = 0.4 + 0.6 * len(reachable) / len(shipped) if reachable else 0.25 if shipped else 0.1
    if elsewhere.search(commit.subject) and "cpu" not in commit.subject.lower():
        relevance /= 2
    found = {
        "subject": matcher.in_prose(commit.subject),
        "paths": matcher.in_code(" ".join(reachable)),
        "message": matcher.in_prose(commit.body[:3000]),
    }
    return _Candidate(commit, relevance, found)


def _weights_with_rarity(clues: dict[str, Clue], candidates: list[_Candidate]) -> dict[str, float]:
    """Returns each clue's weight, scaled so that a word which few of these commits mention counts more."""
    seen = Counter(key for candidate in candidates for key in set().union(*candidate.found.values()))
    return {key: clue.weight * math.log(1 + len(candidates) / (3 + seen[key])) for key, clue in clues.items()}


def _suspect(candidate: _Candidate, clues: dict[str, Clue], worth: dict[str, float]) -> Suspect:
    evidence = candidate.evidence(worth)
    best = sorted(evidence, key=lambda key: (-evidence[key], key))[:3]
    reasons = [
        f"{clues[key].name} in {', '.join(place for place, keys in candidate.found.items() if key in keys)}"
        for key in best
        if evidence[key] >= evidence[best[0]] / 8
    ]
    commit = candidate.commit
    if commit.only_in_older:
        reasons.append("only the older side has this commit")
    return Suspect(
        sha=commit.sha,
        subject=commit.subject,
        why="; ".join(reasons),
        pull_request=commit.pull_request,
        only_in_older=commit.only_in_older or None,
    )
