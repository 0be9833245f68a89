"""bubblewrap: no network, no home directory, and nothing writable but private folders."""

import shutil
import subprocess
from collections.abc import Iterable
from functools import cache
from pathlib import Path

# Listed, rather than hiding parts of `/`, as sockets under /run and /tmp are a way out.
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/sys", "/nix/store")
_SETTINGS = ("alternatives", "group", "hosts", "ld.so.cache", "localtime", "nsswitch.conf", "passwd")


def sandbox_command(
    *, readable: Iterable[Path], writable: Iterable[Path], mounts: Iterable[str] = ()
) -> list[str]:
    """The words to put before a command."""
    words = ["bwrap", "--unshare-all", "--new-session", "--cap-drop", "ALL"]
    words += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    for path in (*_SYSTEM, *(f"/etc/{name}" for name in _SETTINGS), *sorted(map(str, readable))):
        words += ["--ro-bind-try", path, path]
    for device in map(str, Path("/dev").glob("nvidia*")):
        words += ["--dev-bind", device, device]
    for path in map(str, writable):
        words += ["--bind", path, path]
    return [*words, *mounts, "--remount-ro", "/", "--"]


@cache
def sandbox_problem() -> str | None:
    """Why there can be no sandbox on this machine, if so."""
    if shutil.which("bwrap") is None:
        return "bubblewrap (bwrap) is not installed"
    command = [*sandbox_command(readable=(), writable=()), "/bin/sh", "-c", ":"]
    try:
        trial = subprocess.run(command, capture_output=True, text=True, timeout=20, stdin=subprocess.DEVNULL)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"bubblewrap does not start here: {error}"
    return f"bubblewrap does not work here: {trial.stderr.strip()}" if trial.returncode else None
