"""The sandbox: no network, no home folder, and nothing writable but private folders."""

import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from repro.home import is_broad
from repro.running.workspace.folders import is_within
from repro.running.workspace.guards import Bubblewrap, binds, choose_guard

# Only these system folders are visible. Showing all of `/` would let code escape by sockets in /run and /tmp.
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/sys", "/nix/store")
_SETTINGS = ("alternatives", "group", "hosts", "ld.so.cache", "localtime", "nsswitch.conf", "passwd")
# WSL2 reaches the GPU through /dev/dxg.
_GPUS = ("nvidia*", "dxg")

DEVICES = Path("/dev")


def sandbox_command(
    guard: Bubblewrap,
    readable: Sequence[Path] = (),
    writable: Sequence[Path] = (),
    mounts: Sequence[str] = (),
    *,
    gpu: bool = False,
) -> list[str]:
    """Returns the command prefix that runs a command in the sandbox.

    The GPU is visible only with `gpu`, since its driver is a way into the kernel.
    """
    words = [guard.program, "--unshare-all", "--new-session", "--cap-drop", "ALL"]
    words += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    system = [*map(Path, _SYSTEM), *(Path("/etc", name) for name in _SETTINGS)]
    # An environment may have the home folder on its path, which must stay hidden all the same.
    shown = [*system, *(path for path in readable if not is_broad(path.resolve()))]
    # Python finds its library by following links to itself, so those must remain links.
    links = [path for path in readable if path.is_symlink() and path.is_file()]
    mounted = [path for path in shown if path not in links]
    words += binds("--ro-bind-try", mounted)
    for link in links:
        words += [] if is_within(link, mounted) else ["--symlink", str(link.readlink()), str(link)]
    if gpu:
        words += binds("--dev-bind", [path for pattern in _GPUS for path in DEVICES.glob(pattern)])
    return [*words, *binds("--bind", writable), *mounts, "--remount-ro", "/", "--"]


def sandbox_problem() -> str | None:
    """Returns why this machine cannot have a sandbox, or None if it can."""
    if sys.platform != "linux":
        return "only Linux has one"
    choice = choose_guard()
    return _start_problem(choice.guard) if isinstance(choice.guard, Bubblewrap) else choice.problems[0]


@cache
def _start_problem(guard: Bubblewrap) -> str | None:
    command = [*sandbox_command(guard), "/bin/sh", "-c", ":"]
    try:
        trial = subprocess.run(command, capture_output=True, text=True, timeout=20, stdin=subprocess.DEVNULL)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"bubblewrap does not start here ({error})"
    return f"bubblewrap does not work here ({trial.stderr.strip()})" if trial.returncode else None
