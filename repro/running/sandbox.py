"""bubblewrap: no network, no home directory, and nothing writable but private folders."""

import shutil
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

# Listed, rather than hiding parts of `/`, as sockets under /run and /tmp are a way out.
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/sys", "/nix/store")
_SETTINGS = ("alternatives", "group", "hosts", "ld.so.cache", "localtime", "nsswitch.conf", "passwd")
# WSL2 reaches the GPU through the second.
_GPUS = ("nvidia*", "dxg")

DEVICES = Path("/dev")
APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


def sandbox_command(
    *, readable: Iterable[Path], writable: Iterable[Path], mounts: Iterable[str] = ()
) -> list[str]:
    """The words to put before a command."""
    words = ["bwrap", "--unshare-all", "--new-session", "--cap-drop", "ALL"]
    words += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    for path in (*_SYSTEM, *(f"/etc/{name}" for name in _SETTINGS), *sorted(map(str, readable))):
        words += ["--ro-bind-try", path, path]
    for device in (str(path) for pattern in _GPUS for path in DEVICES.glob(pattern)):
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


def sandbox_remedy() -> str:
    """For a machine that has a `sandbox_problem`."""
    if sys.platform != "linux":
        return "only Linux has one, so run repro in a Linux virtual machine"
    if shutil.which("bwrap") is None:
        return "install your system's bubblewrap package"
    with suppress(OSError):
        if APPARMOR_SWITCH.read_text().strip() == "1":
            return (
                "AppArmor refuses it, so give bwrap a profile that allows `userns`, or on a throwaway "
                "machine run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`"
            )
    return "it needs user namespaces, which many containers forbid"
