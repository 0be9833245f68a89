"""Chooses a guard: the tool that keeps a run from changing real files, such as bubblewrap or Landlock.

A guard is used only after a test in which it allows one write and blocks another.
"""

import atexit
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from repro.errors import NoAnswerError
from repro.progress import Progress
from repro.running.scratch import scratch_folder

SHARED_MEMORY = Path("/dev/shm").resolve()
APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")

_FIRST_WITH_LAYERS = (0, 11)
_TRIAL_SECONDS = 20
_TWO_WRITES = '(echo changed > "$1") 2> /dev/null; echo changed > "$2"'


@dataclass(frozen=True)
class Bubblewrap:
    """Protects files by mounting the whole machine read-only. Overlay mounts and the sandbox need it."""

    program: str
    has_layers: bool
    name = "bubblewrap"

    def command(
        self, writable: Sequence[Path], mounts: Sequence[str] = (), on_top: Sequence[str] = ()
    ) -> list[str]:
        """Returns the command prefix. `mounts` are mounted first, then `writable`, then `on_top`."""
        words = [self.program, "--ro-bind", "/", "/", "--dev-bind", "/dev", "/dev"]
        words += ["--bind", "/proc", "/proc", "--tmpfs", str(SHARED_MEMORY), *mounts]
        return [*words, *binds("--bind", writable), *on_top, "--"]


@dataclass(frozen=True)
class Landlock:
    name = "Landlock"

    def command(self, writable: Sequence[Path]) -> list[str]:
        launcher = Path(__file__).with_name("landlock.py")
        return [sys.executable, "-ISB", *map(str, (launcher, SHARED_MEMORY, *writable)), "--"]


@dataclass(frozen=True)
class SandboxExec:
    name = "sandbox-exec"

    def command(self, writable: Sequence[Path]) -> list[str]:
        # Paths go in as parameters, so that no character of theirs is read as part of the profile.
        paths = {f"P{number}": path for number, path in enumerate((Path("/dev"), *writable))}
        allowed = " ".join(f'(subpath (param "{name}"))' for name in paths)
        profile = f"(version 1) (allow default) (deny file-write*) (allow file-write* {allowed})"
        parameters = [word for name, path in paths.items() for word in ("-D", f"{name}={path}")]
        return ["sandbox-exec", *parameters, "-p", profile]


Guard = Bubblewrap | Landlock | SandboxExec


@dataclass(frozen=True)
class Choice:
    """The tool chosen to block a run's writes on this machine. `guard` is None if no tool works."""

    guard: Guard | None
    problems: tuple[str, ...]
    """Why each of the tools that would have been preferred cannot be used."""

    def required(self) -> Guard:
        if self.guard is None:
            raise NoAnswerError(
                f"Nothing was run, as no run could be kept from changing your files: "
                f"{'; '.join(self.problems)}. To protect them, {guard_remedy()}. "
                "To run with real writes, pass `--writable /`."
            )
        return self.guard


_choice: list[Choice] = []
_choosing = threading.Lock()
_held = ExitStack()
atexit.register(_held.close)


def choose_guard(progress: Progress | None = None) -> Choice:
    """Returns the best tool that works here for blocking a run's writes. It is chosen once in a process.

    `progress` shows the download of bubblewrap, if one is needed.
    """
    with _choosing:
        if not _choice:
            _choice.append(_first_that_works(progress or Progress()))
        return _choice[0]


def guard_remedy() -> str:
    """Returns advice on how to get bubblewrap working on this machine."""
    if sys.platform != "linux":
        return "run repro in a Linux virtual machine"
    with suppress(OSError):
        if APPARMOR_SWITCH.read_text().strip() == "1":
            return (
                "install your system's bubblewrap with an AppArmor profile that allows `userns`, or on a "
                "throwaway machine run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`"
            )
    if _namespaces_are_refused():
        return "allow user namespaces, which many containers forbid, or use a virtual machine"
    return "install bubblewrap 0.11 or later"


def binds(option: str, paths: Sequence[Path]) -> list[str]:
    """Returns bubblewrap's arguments that mount each path onto itself with `option`."""
    return [word for path in sorted(map(str, paths)) for word in (option, path, path)]


def self_test_problem(command: Callable[[Sequence[Path]], list[str]]) -> str | None:
    """Tests that a tool blocks one write and allows another. Returns what went wrong, or None.

    `command` takes the folders that must stay writable, and returns the tool's command prefix.
    """
    # Landlock must leave shared memory writable, so a write there would prove nothing.
    is_shared_memory = Path(tempfile.gettempdir()).resolve().is_relative_to(SHARED_MEMORY)
    with scratch_folder("/tmp" if is_shared_memory else None) as folder:
        protected, allowed = folder / "protected", folder / "writable/allowed"
        protected.touch()
        allowed.parent.mkdir()
        words = [*command([allowed.parent]), "/bin/sh", "-c", _TWO_WRITES, "sh", str(protected), str(allowed)]
        try:
            trial = subprocess.run(
                words, capture_output=True, timeout=_TRIAL_SECONDS, stdin=subprocess.DEVNULL, cwd="/"
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return str(error)
        if trial.returncode or not allowed.exists():
            return trial.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "it ran nothing"
        return "it let a write through" if protected.stat().st_size else None


def _first_that_works(progress: Progress) -> Choice:
    problems = []
    for guard in _linux_guards(progress) if sys.platform == "linux" else [SandboxExec()]:
        if isinstance(guard, str):
            problems.append(guard)
        elif problem := self_test_problem(guard.command):
            problems.append(f"{guard.name} does not work here ({problem})")
        else:
            return Choice(guard, tuple(problems))
    return Choice(None, tuple(problems))


def _linux_guards(progress: Progress) -> Iterator[Guard | str]:
    """Yields the write-blocking tools to try, best first. For an unavailable one it yields the reason."""
    program = shutil.which("bwrap")
    if program and _version_of(program) >= _FIRST_WITH_LAYERS:
        yield Bubblewrap(program, has_layers=True)
    else:
        yield "user namespaces are refused" if _namespaces_are_refused() else _fetched(progress)
        if program:
            yield Bubblewrap(program, has_layers=False)
    yield Landlock()


def _fetched(progress: Progress) -> Bubblewrap | str:
    from repro.builds.bubblewrap import fetched_bubblewrap
    from repro.builds.cache.entries import Cache
    from repro.builds.cache.location import cache_root
    from repro.builds.net.session import InstallSession

    try:
        program = _held.enter_context(fetched_bubblewrap(Cache(InstallSession(progress), cache_root())))
    except NoAnswerError as error:
        return f"bubblewrap 0.11 is not installed, and could not be fetched ({error})"
    return Bubblewrap(str(program), has_layers=True)


def _version_of(program: str) -> tuple[int, ...]:
    with suppress(OSError):
        said = subprocess.run([program, "--version"], capture_output=True, stdin=subprocess.DEVNULL).stdout
        return tuple(map(int, re.findall(rb"\d+", said)))
    return ()


def _namespaces_are_refused() -> bool:
    """Returns whether user namespaces are refused, in which case downloading bubblewrap is pointless."""
    command = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"]), "true"]
    return bool(shutil.which("unshare") and subprocess.run(command, capture_output=True).returncode)
