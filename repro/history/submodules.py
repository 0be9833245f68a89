"""Checks out a worktree's submodules from the user's clone or cached mirrors, to avoid cloning them anew."""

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
    """Checks out the submodules of `tree`, recursively.

    `users_git` is the `.git` folder of the user's clone, whose submodules are reused if they have the right
    commit. `run` runs a shell command.
    """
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
    """Returns whether a repository has the commit and is not a partial clone, which may lack its files."""
    if not (folder / "HEAD").exists():
        return False
    repository = Repository(folder)
    return not repository.ask("config", "--get-regexp", r"^remote\..*\.promisor$") and bool(
        repository.commit(sha)
    )


def _mirror(url: str, sha: str, run: Run) -> Path:
    """Returns the path of a cached bare clone of `url`, after fetching commit `sha` into it if needed."""
    mirror = Layout(cache_root()).submodules / f"{fingerprint(redact(url))}.git"
    mirror.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(mirror.with_suffix(".lock")):
        if not _has(mirror, sha):
            run(shlex.join(["git", "init", "--quiet", "--bare", str(mirror)]))
            # The URL comes from the repository, not the user, so git's limits on submodule URLs must apply.
            fetch = ["env", "GIT_PROTOCOL_FROM_USER=0", "git", "--git-dir", str(mirror), "fetch", "--no-tags"]
            run(shlex.join([*fetch, "--", url, f"{sha}:refs/heads/at-{sha}"]))
    return mirror
