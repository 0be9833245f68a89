"""A worktree's submodules, taken from the user's clone or our mirrors. git would clone them all afresh."""

import shlex
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from repro.builds.cache.layout import Layout
from repro.builds.cache.listings import fingerprint
from repro.builds.cache.location import cache_root
from repro.credentials import redact
from repro.history.repository import Repository

Run = Callable[[str], None]


def update_submodules(tree: Path, users_git: Path, run: Run) -> None:
    """`users_git` is the same repository's git folder in their clone. `run` takes a shell command."""
    if not (tree / ".gitmodules").exists():
        return
    checkout, git = Repository(tree), ["git", "-C", str(tree), "--literal-pathspecs"]
    run(shlex.join([*git, "submodule", "--quiet", "init"]))
    paths = checkout.ask(
        "config", "--null", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$"
    )
    for entry in filter(None, (paths or "").split("\0")):
        key, _, path = entry.partition("\n")
        name = key.removeprefix("submodule.").removesuffix(".path")
        url, sha = checkout.ask("config", f"submodule.{name}.url"), checkout.ask("rev-parse", f"HEAD:{path}")
        if not url or not sha or checkout.ask("config", f"submodule.{name}.update") == "none":
            continue
        theirs = users_git / "modules" / name
        source = theirs if _has(theirs, sha) else _mirror(url, sha, run)
        redirect = ["-c", "protocol.file.allow=always", "-c", f"url.{source.as_uri()}.insteadOf={url}"]
        run(shlex.join([*git, *redirect, "submodule", "update", "--checkout", "--force", "--", path]))
        update_submodules(tree / path, theirs, run)


def _has(folder: Path, sha: str) -> bool:
    """A partial clone cannot pass on what it lacks."""
    if not (folder / "HEAD").exists():
        return False
    repository = Repository(folder)
    return not repository.ask("config", "--get-regexp", r"^remote\..*\.promisor$") and bool(
        repository.commit(sha)
    )


def _mirror(url: str, sha: str, run: Run) -> Path:
    """A bare repository for each URL, with a branch for each commit that was needed."""
    mirror = Layout(cache_root()).submodules / f"{fingerprint(redact(url))}.git"
    mirror.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(mirror.with_suffix(".lock")):
        if not _has(mirror, sha):
            run(shlex.join(["git", "init", "--quiet", "--bare", str(mirror)]))
            # The URL is the repository's word and not the user's, so git's limits on submodules still apply.
            fetch = ["env", "GIT_PROTOCOL_FROM_USER=0", "git", "--git-dir", str(mirror), "fetch", "--no-tags"]
            run(shlex.join([*fetch, "--", url, f"{sha}:refs/heads/at-{sha}"]))
    return mirror
